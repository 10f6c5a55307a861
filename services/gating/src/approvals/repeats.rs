//! What the repeat of a parked call finds. An ending is reported once, and not at all after a later change to the same
//! object. The call then parks anew, and its card says when an equal one last ran.

use std::time::Duration;

use http::Uri;
use percent_encoding::percent_decode_str;
use tokio::time::Instant;
use toolgate_domain::ActionStatus;
use toolgate_ids::ActionId;
use toolgate_keys::Keyring;
use toolgate_policy::{Caller, Catalog, Refusal};

use super::{
    Approvals, CallKey, KEEP_TIMEOUT,
    card::{Card, Run},
    store::{LastChange, STORE},
};
use crate::{peers::unavailable, records::Record};

/// How many equal calls are looked into, to pass over dry runs whose answer was lost.
const MOST_EQUAL_CALLS: usize = 8;

/// A parked call that its client has sent again.
pub(crate) struct Repeat {
    pub key: CallKey,
    pub card: Box<Card>,
    /// Set if it had run before this repeat came.
    pub ran: Option<Run>,
}

/// Equal for requests to one path of one app, whatever their tool, token and method.
#[derive(Clone)]
pub(crate) struct PathKey(pub(super) String);

impl PathKey {
    /// Of one user, and whatever the query.
    pub(crate) fn new(caller: &Caller, uri: &Uri, keyring: &Keyring) -> Self {
        Self::of(["path", &caller.user], &caller.workspace, uri, keyring)
    }

    /// Of any user. `query` is whatever names the object besides its path.
    pub(crate) fn of_target(workspace: &str, uri: &Uri, query: &str, keyring: &Keyring) -> Self {
        Self::of(["target", query], workspace, uri, keyring)
    }

    /// Many apps ignore the case of letters in a path, its escapes and a final slash, so this does too.
    fn of([kind, part]: [&str; 2], workspace: &str, uri: &Uri, keyring: &Keyring) -> Self {
        let path = percent_decode_str(uri.path().trim_end_matches('/')).decode_utf8_lossy().to_lowercase();
        let host = uri.authority().map_or("", |authority| authority.as_str());
        Self(keyring.digest(workspace, [kind, part, host, &path].join("\0").as_bytes()))
    }
}

impl Approvals {
    /// The parked call that has this key, if it is open or its ending is still to be reported. An ending is taken, so
    /// the caller must report it.
    pub(crate) async fn repeat(
        &self,
        caller: &Caller,
        catalog: &Catalog,
        key: CallKey,
        object: Option<&PathKey>,
        deadline: Instant,
    ) -> Result<Option<Repeat>, Refusal> {
        let Some(id) = self.store.indexed_parked(&key, deadline).await? else { return Ok(None) };
        let card = match self.find(caller, catalog, id, deadline).await? {
            Some(card) if card.is_open() => return Ok(Some(Repeat { key, card: Box::new(card), ran: None })),
            card => card.filter(|card| card.status != ActionStatus::Expired),
        };
        let ran = match &card {
            Some(card) => self.run_of(&caller.workspace, id, card.status, deadline).await?,
            None => None,
        };
        let is_outdated = match ran.and(object) {
            Some(path) => self.has_later_change(path, id, deadline).await?,
            None => false,
        };
        let taken = self.store.unindex_parked(&key, id, deadline).await;
        match card.filter(|_| !is_outdated) {
            // If the store fails, the ending may be reported again. That is harmless, as its note says when it ran.
            Some(card) => Ok(taken.unwrap_or(true).then(|| Repeat { key, card: Box::new(card), ran })),
            None => taken.map(|_| None),
        }
    }

    /// Like `repeat`, after `hold` has reported a duplicate.
    pub(crate) async fn repeat_of_duplicate(
        &self,
        caller: &Caller,
        catalog: &Catalog,
        key: CallKey,
        deadline: Instant,
    ) -> Result<Repeat, Refusal> {
        let repeat = self.repeat(caller, catalog, key, None, deadline).await?;
        repeat.ok_or_else(|| unavailable(STORE, "a parked call vanished"))
    }

    /// Lets the same call park anew, after a repeat has waited for its ending.
    pub(crate) async fn mark_reported(&self, key: &CallKey, id: ActionId) {
        // An error is ignored: reporting twice is harmless, whereas `unavailable` would say that nothing was sent.
        let _ = self.store.unindex_parked(key, id, Instant::now() + KEEP_TIMEOUT).await;
    }

    /// Notes a change to `path`. `awaited` is its id if a repeat will ask for its result; any other change costs one
    /// read, unless it is the first after such a one.
    ///
    /// A failure does not stop the change. At worst an outdated result is reported once, with the time at which it ran.
    pub(crate) async fn note_change(&self, path: &PathKey, awaited: Option<ActionId>, lifetime: Duration) {
        let deadline = Instant::now() + KEEP_TIMEOUT;
        if awaited.is_some() || matches!(self.store.last_change(path, deadline).await, Ok(LastChange::Approved(_))) {
            let _ = self.store.put_last_change(path, awaited, lifetime, deadline).await;
        }
    }

    /// When the user last sent the tool of `record` the same arguments. The log is asked, since it outlives the store.
    pub(crate) async fn last_run(&self, record: &Record, deadline: Instant) -> Result<Option<Run>, Refusal> {
        let equal = self.recorder.sent_calls(record, deadline).await?;
        // A parked call that the log no longer knows the end of is `unknown` with no approver.
        let may_have_run = |other: &&Record| other.was_released() || other.status == ActionStatus::Unknown;
        for other in equal.iter().filter(may_have_run).take(MOST_EQUAL_CALLS) {
            match self.recorder.sending(&other.workspace, other.id, deadline).await? {
                Some((time, was_parked)) if was_parked || other.was_released() => {
                    return Ok(Some(Run { time, status: other.status }));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    async fn run_of(
        &self,
        workspace: &str,
        id: ActionId,
        status: ActionStatus,
        deadline: Instant,
    ) -> Result<Option<Run>, Refusal> {
        let sending = self.recorder.sending(workspace, id, deadline).await?;
        Ok(sending.filter(|_| status != ActionStatus::Refused).map(|(time, _)| Run { time, status }))
    }

    async fn has_later_change(&self, path: &PathKey, id: ActionId, deadline: Instant) -> Result<bool, Refusal> {
        Ok(match self.store.last_change(path, deadline).await? {
            LastChange::NotWatched => false,
            LastChange::Approved(last) => last != id,
            LastChange::Other => true,
        })
    }
}
