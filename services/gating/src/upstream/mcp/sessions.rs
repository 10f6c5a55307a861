//! What is kept of each user's dealings with one server. Nothing here serves two users, or two of a user's accounts.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::Instant;
use toolgate_ids::sha256;
use toolgate_manifest::Identity;
use toolgate_policy::{Caller, Definitions, Refusal};

use super::{Freshness, pins::Standing, protocol::Dialect};
use crate::identity::Credential;

const RECENT: Duration = Duration::from_secs(45);
const MINUTE: Duration = Duration::from_secs(60);
/// A session that has not been used for this long is forgotten.
const IDLE: Duration = Duration::from_mins(30);

pub(super) struct Sessions {
    /// An assertion is new every few seconds, and always names the same account.
    is_asserted: bool,
    table: Mutex<Table>,
}

struct Table {
    by_user: HashMap<String, Entry>,
    swept: SystemTime,
}

struct Entry {
    /// A digest of the credential with which the session was opened.
    account: Option<[u8; 32]>,
    used: SystemTime,
    session: Arc<Session>,
}

#[derive(Default)]
pub(super) struct Session {
    state: Mutex<State>,
    /// Locked by the call that asks for the tools.
    pub last_failure: tokio::sync::Mutex<Option<(Instant, Refusal)>>,
}

#[derive(Default)]
struct State {
    dialect: Option<Arc<Dialect>>,
    listed: Option<Arc<Listed>>,
}

/// How the pinned tools stood in one listing.
pub(super) struct Listed {
    pub dialect: Arc<Dialect>,
    pub standings: Vec<Standing>,
    began: (SystemTime, Instant),
    is_outdated: AtomicBool,
}

impl Sessions {
    pub fn new(definitions: &Definitions, upstream: &str) -> Self {
        let identity = definitions.upstreams.get(upstream).map(|upstream| &upstream.settings.identity);
        let table = Mutex::new(Table { by_user: HashMap::new(), swept: SystemTime::UNIX_EPOCH });
        Self { is_asserted: matches!(identity, Some(Identity::Assertion { .. })), table }
    }

    pub fn of(&self, caller: &Caller, credential: &Credential, now: SystemTime) -> Arc<Session> {
        let secret = if self.is_asserted { None } else { credential.secret() };
        let account = secret.map(|secret| sha256(secret.expose_secret().as_bytes()));
        let mut table = self.table.lock();
        if !is_within(MINUTE, table.swept, now) {
            table.by_user.retain(|_, entry| now.duration_since(entry.used).unwrap_or_default() < IDLE);
            table.swept = now;
        }
        if let Some(entry) = table.by_user.get_mut(&caller.user).filter(|entry| entry.account == account) {
            entry.used = now;
            return entry.session.clone();
        }
        let session = Arc::<Session>::default();
        table.by_user.insert(caller.user.clone(), Entry { account, used: now, session: session.clone() });
        session
    }
}

impl Session {
    pub fn dialect(&self) -> Option<Arc<Dialect>> {
        self.state.lock().dialect.clone()
    }

    pub fn listed(&self, freshness: Freshness, now: SystemTime) -> Option<Arc<Listed>> {
        let is_fresh = |listed: &&Arc<Listed>| match freshness {
            _ if listed.is_outdated.load(Relaxed) => false,
            Freshness::Recent => is_within(RECENT, listed.began.0, now),
            Freshness::WithinAMinute => is_within(MINUTE, listed.began.0, now),
            Freshness::Since(instant) => listed.began.1 >= instant,
        };
        self.state.lock().listed.as_ref().filter(is_fresh).cloned()
    }

    /// A new session may be with another version of the server, so no earlier listing holds.
    pub fn begin(&self, dialect: Dialect) -> Arc<Dialect> {
        let dialect = Arc::new(dialect);
        *self.state.lock() = State { dialect: Some(dialect.clone()), listed: None };
        dialect
    }

    pub fn keep(&self, listed: Listed) -> Arc<Listed> {
        self.state.lock().listed.insert(Arc::new(listed)).clone()
    }

    /// Ends the session of `listed`, unless another call has begun a new one already.
    pub fn end(&self, listed: &Listed) {
        let mut state = self.state.lock();
        if state.dialect.as_ref().is_some_and(|dialect| Arc::ptr_eq(dialect, &listed.dialect)) {
            *state = State::default();
        }
    }
}

impl Listed {
    pub fn new(dialect: Arc<Dialect>, standings: Vec<Standing>, began: (SystemTime, Instant)) -> Self {
        Self { dialect, standings, began, is_outdated: AtomicBool::new(false) }
    }

    pub fn outdate(&self) {
        self.is_outdated.store(true, Relaxed);
    }
}

/// A clock that has gone back a little is taken for another thread's reading. Further back, it proves nothing.
fn is_within(period: Duration, then: SystemTime, now: SystemTime) -> bool {
    now.duration_since(then).map_or_else(|back| back.duration() < Duration::from_secs(1), |age| age < period)
}
