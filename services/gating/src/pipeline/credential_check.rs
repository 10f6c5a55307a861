//! Asks an app's `privileges` route whether it accepts a credential: before a call if it has not said so
//! lately, and after one whose answer may be a visitor's.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout_at};
use toolgate_clock::SharedClock;
use toolgate_manifest::Identity;
use toolgate_policy::{PrivilegesRoute, Refusal, Reply, Tool, Upstream};

use super::Call;
use crate::{
    callers::CallerContext,
    identity::{Acceptance, Credential, Holder, Standing, account_name},
    results::Outcome,
    upstream::http::{NoReply, Slot},
};

const TIMEOUT: Duration = Duration::from_secs(4);

/// One call's check of its user's credential.
pub(super) struct CredentialCheck<'a> {
    context: &'a CallerContext,
    clock: &'a SharedClock,
    route: PrivilegesRoute<'a>,
    holder: Holder<'a>,
    credential: Credential,
    standing: Arc<Standing>,
    began: Instant,
}

/// Which of the route's earlier answers spare a request. Either way, a call asks at most once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reuse {
    Recent,
    SinceCallBegan,
}

impl<'a> CredentialCheck<'a> {
    /// `None` unless the upstream has the route, and the credential is one that the app has issued.
    pub(super) fn new(call: &Call<'a>, upstream: &Upstream, credential: &Credential) -> Option<Self> {
        match upstream.settings.identity {
            Identity::Credential { .. } | Identity::Oauth(_) | Identity::Impersonate(_) | Identity::Shared { .. } => {}
            Identity::Assertion { .. } | Identity::None => return None,
        }
        let (context, clock) = (call.context, &call.pipeline.clock);
        let route = PrivilegesRoute::of(upstream, context.catalog())?;
        let standing = context.acceptances().standing(upstream, credential)?;
        let (holder, credential) = (call.holder(), credential.clone());
        Some(Self { context, clock, route, holder, credential, standing, began: Instant::now() })
    }

    pub(super) fn is_due(&self) -> bool {
        self.standing.recent(self.clock.now()).is_none()
    }

    /// Refuses a call that has not been sent yet, if the app rejects the credential.
    pub(super) async fn admit(&self, slot: &Slot<'_>, reuse: Reuse) -> Result<(), Refusal> {
        match self.ask(slot, reuse).await? {
            Acceptance::Rejected(cause) => Err(self.rejection(cause, false)),
            Acceptance::Accepted | Acceptance::Unconfirmed(_) => Ok(()),
        }
    }

    /// Replaces a visitor's answer with `no_identity`, and adds a note to one that may be a visitor's.
    pub(super) async fn review(&self, tool: &Tool, mut outcome: Outcome, slot: &Slot<'_>) -> Outcome {
        let read_bytes = match (&outcome.failure, &outcome.answer) {
            (Some(Refusal::UpstreamRefused(_)), _) => None,
            (None, Ok(output)) if !tool.effect.changes_state() => Some(output.body().len()),
            // A change that was made, or may have been, is reported as that whatever the route says.
            _ => return outcome,
        };
        let is_usual = read_bytes.is_some_and(|bytes| self.standing.is_usual_size(&tool.name, bytes));
        let acceptance = match self.standing.recent(self.clock.now()) {
            Some(recent) if is_usual || recent != Acceptance::Accepted => recent,
            _ => match self.ask(slot, Reuse::SinceCallBegan).await {
                Ok(acceptance) => acceptance,
                Err(refusal) => return Outcome::failed(refusal.after_sending(), outcome.summary),
            },
        };
        match (acceptance, &mut outcome.answer) {
            (Acceptance::Rejected(cause), _) => {
                return Outcome::failed(self.rejection(cause, true), outcome.summary);
            }
            (Acceptance::Unconfirmed(cause), Ok(output)) => output.notes.push(format!(
                "toolgate could not check that the app accepts this user's credential, because its `privileges` route \
                 {cause}. If it does not, this answer holds only what a visitor may see."
            )),
            _ => {}
        }
        if let Some(bytes) = read_bytes.filter(|_| !is_usual) {
            self.standing.note_size(&tool.name, bytes);
        }
        outcome
    }

    /// The slot is always taken before the turn to ask, so that no two calls wait for each other. It fails if the
    /// app refuses an access token that cannot be renewed.
    async fn ask(&self, slot: &Slot<'_>, reuse: Reuse) -> Result<Acceptance, Refusal> {
        let timeout = self.route.upstream().settings.timeout.min(TIMEOUT);
        let deadline = Instant::now() + timeout;
        let unanswered = || Acceptance::Unconfirmed("did not answer".into());
        let turn = timeout_at(deadline, self.standing.asking.lock()).await;
        let recent = || self.standing.recent(self.clock.now()).filter(|_| reuse == Reuse::Recent);
        if let Some(known) = self.standing.asked_since(self.began).or_else(recent) {
            return Ok(known);
        }
        if turn.is_err() {
            return Ok(unanswered());
        }
        let asked = Instant::now();
        let acceptance = match (self.context.upstreams().app(self.route.upstream()), self.route.lookup()) {
            (Ok(app), Ok(lookup)) => match app.look_up(lookup, &self.credential, slot, deadline - asked).await {
                Err(NoReply::Unauthorized(refusal)) => return Err(refusal),
                reply => reply.map_or_else(|_| unanswered(), |reply| self.judge(reply)),
            },
            _ => unanswered(),
        };
        // A renewal has shown that the access token which the standing is for is dead, whatever the new one is worth.
        if !self.credential.was_renewed() {
            self.standing.set(acceptance.clone(), asked, self.clock.now());
        }
        Ok(acceptance)
    }

    /// If the header with the user's name is misspelt, or a proxy drops it, the app sees its administrator.
    fn judge(&self, reply: Reply) -> Acceptance {
        match &self.route.upstream().settings.identity {
            Identity::Impersonate(it) if account_name(&reply).is_some_and(|account| it.forbids(&account)) => {
                Acceptance::Rejected(format!("describes an account under `never`, so `{}` has no effect", it.header))
            }
            _ => reply.into(),
        }
    }

    fn rejection(&self, cause: String, was_sent: bool) -> Refusal {
        self.holder.is_rejected_by(self.route.upstream(), &cause, was_sent)
    }
}
