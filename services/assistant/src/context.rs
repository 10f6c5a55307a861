//! What the runs of one process share.

use tokio_util::sync::CancellationToken;
use toolgate_clock::SharedClock;
use toolgate_models::Models;

use crate::{
    peers::{Gate, MessageLimiter},
    preamble::Preambles,
    store::Store,
};

pub(crate) struct Context {
    pub store: Store,
    pub preambles: Preambles,
    pub models: Models,
    pub gate: Gate,
    pub limiter: MessageLimiter,
    pub clock: SharedClock,
    /// Cancelled when the process drains.
    pub stopping: CancellationToken,
}
