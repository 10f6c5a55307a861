//! Deletes a chat at its person's request. Its open cards are skipped first, so that none outlives what explains it.

use tokio::time::Instant;
use tonic::Status;

use crate::{
    context::Context,
    limits::{CHAT_LOCK_INTERVAL, CHAT_LOCK_TIMEOUT},
    person::Person,
};

/// Returns how many cards it skipped.
pub(crate) async fn delete(context: &Context, person: &Person, session_id: &str) -> Result<u32, Status> {
    let (name, deadline) = (person.chat(session_id), Instant::now() + CHAT_LOCK_TIMEOUT);
    while context.store.request_stop(name).await? {
        if Instant::now() >= deadline {
            return Err(Status::aborted("this chat is still stopping, so it was not deleted; try again shortly"));
        }
        tokio::time::sleep(CHAT_LOCK_INTERVAL).await;
    }
    let skipped = context.gate.skip_open_cards(person, session_id).await?;
    context.store.delete(name).await?;
    Ok(skipped)
}
