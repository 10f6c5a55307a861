//! Looks a caller up again before a request leaves, since a stop may have returned while their call waited.

use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;
use toolgate_policy::{Quorum, Refusal, admit};

use super::{CallerContext, Directory};
use crate::{peers::ask, upstream::StopCheck};

/// The least time that the registry is given, however late the call is.
const LEAST_TIMEOUT: Duration = Duration::from_millis(900);
/// How long a look-up that comes without a lease is used. A stop waits five times as long before it returns.
const WITHOUT_LEASE: Duration = Duration::from_millis(20);

pub(crate) struct Stops<'a> {
    directory: &'a Directory,
    context: &'a CallerContext,
    tool: &'a str,
    /// For a call that a group was asked about, what it needs and who has approved it.
    approval: Option<(&'a Quorum, Vec<String>)>,
    deadline: Instant,
    checked_until: Mutex<Instant>,
}

impl<'a> Stops<'a> {
    pub(crate) fn new(directory: &'a Directory, context: &'a CallerContext, tool: &'a str, deadline: Instant) -> Self {
        Self { directory, context, tool, approval: None, deadline, checked_until: Mutex::new(context.token.lease_ends) }
    }

    /// Also looks up the members of groups who have approved the call.
    pub(crate) fn watch_approvers(&mut self, quorum: &'a Quorum, approvers: &[String]) {
        self.approval = quorum.groups().next().map(|_| (quorum, approvers.into()));
    }

    pub(crate) async fn check_if_due(&self) -> Result<(), Refusal> {
        if Instant::now() < self.due() { Ok(()) } else { self.check().await }
    }
}

#[async_trait]
impl StopCheck for Stops<'_> {
    fn due(&self) -> Instant {
        *self.checked_until.lock()
    }

    async fn check(&self) -> Result<(), Refusal> {
        let deadline = self.deadline.max(Instant::now() + LEAST_TIMEOUT);
        let now = ask("registry", deadline, self.directory.look_up_again(self.context)).await?;
        let now = now.ok_or(Refusal::RequesterStopped)?;
        let tool = admit(now.catalog(), &now.caller, self.tool)?;
        if let Some((quorum, names)) = &self.approval {
            let approvers = ask("registry", deadline, self.directory.approvers(&now.caller, names)).await?;
            quorum.is_met(&tool, &approvers).then_some(()).ok_or(Refusal::ApprovalLapsed)?;
        }
        *self.checked_until.lock() = now.token.lease_ends.max(Instant::now() + WITHOUT_LEASE);
        Ok(())
    }
}
