//! Deletes the chats of users who have been removed. The registry keeps their names, so an outage loses none.

use std::time::Duration;

use crate::context::Context;

const INTERVAL: Duration = Duration::from_secs(2);

pub(crate) async fn follow(context: &Context) {
    // Each removal is seen in two rounds, because a run that was admitted just before it may begin a chat just after.
    let (mut done_twice, mut done_once) = (0, 0);
    loop {
        if let Some(last) = delete_after(context, done_twice).await {
            (done_twice, done_once) = (done_once, last);
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Returns the number of the last removal. A failure of gating is not logged, since runs log the same one.
async fn delete_after(context: &Context, mut last: u64) -> Option<u64> {
    loop {
        let owners;
        (owners, last) = context.gate.removals(last).await.ok()?;
        if owners.is_empty() {
            return Some(last);
        }
        context.store.delete_chats_of(&owners).await.map_err(|error| error.log()).ok()?;
    }
}
