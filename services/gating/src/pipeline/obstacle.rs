//! Finds what would refuse a parked call if it were approved now, so that its card can say so and offer no approval.
//! It asks no app, and an approval is decided afresh whatever it finds.

use std::collections::{HashMap, hash_map::Entry};

use tokio::time::Instant;
use toolgate_domain::ActionStatus;
use toolgate_policy::{Refusal, admit};

use super::Pipeline;
use crate::{
    approvals::Card,
    callers::CallerContext,
    peers::ask,
    results::{Answer, present},
};

impl Pipeline {
    pub(crate) async fn note_obstacles(
        &self,
        workspace: &str,
        cards: &mut [Card],
        deadline: Instant,
    ) -> Result<(), Refusal> {
        let (mut requesters, pages) = (HashMap::new(), self.pages(workspace, ""));
        for card in cards.iter_mut().filter(|card| card.status == ActionStatus::Pending) {
            let Some((token, fingerprint)) = &card.parked_by else { continue };
            let requester = match requesters.entry(*token) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new
                    .insert(ask("registry", deadline, self.directory.requester(workspace, &card.user, *token)).await?),
            };
            let refusal = check(requester.as_ref(), &card.tool, fingerprint).err();
            card.obstacle = refusal.and_then(|refusal| present(Answer::RefusalWithLinks(refusal, pages)).err());
        }
        Ok(())
    }
}

fn check(requester: Option<&CallerContext>, name: &str, fingerprint: &[u8]) -> Result<(), Refusal> {
    let requester = requester.ok_or(Refusal::RequesterStopped)?;
    match admit(requester.catalog(), &requester.caller, name) {
        Ok(tool) if tool.fingerprint() != fingerprint => Err(Refusal::Redefined(name.into())),
        Err(Refusal::UnknownTool(name)) => Err(Refusal::OutOfReach(name)),
        admitted => admitted.map(drop),
    }
}
