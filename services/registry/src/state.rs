//! What every part of the registry shares. `catalog`, `people`, `keyring` and `recovery` add their operations to it.

use std::sync::atomic::AtomicBool;

use toolgate_clock::SharedClock;
use toolgate_keys::Keyring;
use toolgate_limits::FairSemaphore;
use toolgate_proto::Audit;
use toolgate_rpc::credentials::ServiceToken;
use toolgate_store::Database;

use crate::{lease::Timer, limits::Limits, outbox::Outbox, upkeep::LastUse, witness::Witness};

pub(crate) struct State {
    pub database: Database,
    pub clock: SharedClock,
    pub keyring: Keyring,
    pub outbox: Outbox,
    pub last_use: LastUse,
    pub limits: Limits,
    /// Bounds the database look-ups of secrets that unauthenticated callers present.
    pub secret_look_ups: FairSemaphore,
    pub lease_timer: Box<dyn Timer>,
    pub witness: Witness,
    /// Whether anyone has been let in since the revision last rose.
    pub has_served: AtomicBool,
    pub audit: Audit,
    pub service: ServiceToken,
}
