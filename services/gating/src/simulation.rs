//! Answers the questions of `decide` for a call that is not made, as in `explain` and `toolgate test`.

use std::time::SystemTime;

use toolgate_ids::ActionId;
use toolgate_manifest::Identity;
use toolgate_policy::{Database, Facts, Lookup, Previewed, Refusal, Reply, Tool, Upstream, target::Pins};
use toolgate_sql_guard::Dialect;

use crate::{
    callers::{CallerContext, Directory},
    identity::{Holder, Identities, operator::name_header},
    peers::service_deadline,
    upstream::sql,
};

/// A simulated call repeats no parked call, and a confirmation is taken to follow its preview.
pub(crate) struct Simulation<'a, R> {
    pub now: SystemTime,
    /// Stands in for the app. A rule whose read it does not answer is left unchecked.
    pub replies: R,
    pub holder: Holder<'a>,
    /// Given for a real user, whose identity is then checked. Otherwise only their name is.
    pub identities: Option<&'a Identities>,
    /// What that preview pinned. `None` leaves the target unchecked.
    pub shown: Option<Pins>,
    pub history: &'a History<'a>,
}

/// What the caller has read and written before.
#[derive(Default)]
pub(crate) struct History<'a> {
    /// The latest first.
    pub untrusted_tools: Vec<String>,
    pub is_exposed: bool,
    pub typed: Vec<String>,
    /// The keys of known destinations. Those of a real `user` are looked up instead.
    pub known: Vec<String>,
    pub user: Option<(&'a Directory, &'a CallerContext<()>)>,
}

impl<R: FnMut(&Lookup) -> Option<Reply> + Send> Facts for Simulation<'_, R> {
    /// `execute` takes only a permit with a real credential, so a simulated call cannot be sent.
    type Credential = ();
    type Parked = std::convert::Infallible;

    fn now(&self) -> SystemTime {
        self.now
    }

    async fn read(&mut self, lookup: Lookup) -> Result<Option<Reply>, Refusal> {
        Ok((self.replies)(&lookup))
    }

    fn sql_dialect(&self, database: &Database) -> Result<Option<Dialect>, Refusal> {
        Ok(sql::dialect(database).ok())
    }

    async fn credential(&mut self, upstream: &Upstream) -> Result<(), Refusal> {
        match (self.identities, &upstream.settings.identity) {
            (Some(identities), _) => identities.as_it_stands(self.holder, upstream).map(drop),
            (None, Identity::Impersonate(it)) => name_header(it, &self.holder.caller.user, upstream).map(drop),
            (None, _) => Ok(()),
        }
    }

    fn is_exposed(&self) -> bool {
        self.history.is_exposed
    }

    fn typed(&self) -> &[String] {
        &self.history.typed
    }

    async fn known(&mut self, keys: Vec<String>) -> Result<Vec<String>, Refusal> {
        match self.history.user {
            Some((directory, user)) => directory.known(user, keys, (self.now, service_deadline())).await,
            None => Ok(self.history.known.clone()),
        }
    }

    async fn preview(&mut self, _: &Tool) -> Result<Option<Previewed>, Refusal> {
        Ok(Some(Previewed { action: ActionId::new(self.now), pins: self.shown.clone() }))
    }

    async fn parked(&mut self, _: &Tool, _: Option<http::Uri>) -> Result<Option<Self::Parked>, Refusal> {
        Ok(None)
    }
}
