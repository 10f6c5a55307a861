//! The stream of events. A page is read only when the follower is ready for it, and nothing of the store is held in
//! between. A follower polls the store, so it sees appends on every replica and adds no cost to them.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tonic::{Status, codegen::BoxStream};
use toolgate_proto::{FollowEventsRequest, FollowEventsResponse};

use crate::{
    cursor::{Cursor, fingerprint},
    entry::{check_workspace, invalid},
    store::Store,
};

const MAX_FOLLOWERS: usize = 32;
const PAUSE: Duration = Duration::from_millis(200);

pub struct Followers {
    store: Store,
    slots: Arc<Semaphore>,
    shutdown: CancellationToken,
}

struct Follower {
    store: Store,
    workspace: String,
    cursor: Cursor,
    _permit: OwnedSemaphorePermit,
}

impl Followers {
    pub fn new(store: Store, shutdown: CancellationToken) -> Self {
        Self { store, slots: Arc::new(Semaphore::new(MAX_FOLLOWERS)), shutdown }
    }

    pub async fn follow(&self, request: FollowEventsRequest) -> Result<BoxStream<FollowEventsResponse>, Status> {
        let FollowEventsRequest { workspace, cursor, from_oldest } = request;
        check_workspace(&workspace)?;
        let _permit = self.slots.clone().try_acquire_owned().map_err(|_| {
            Status::resource_exhausted(format!("the log has {MAX_FOLLOWERS} followers already; stop one of them"))
        })?;
        let cursor: Cursor = match cursor.as_str() {
            "" => self.store.start_cursor(&workspace, from_oldest).await?,
            text => text.parse().map_err(|why: &str| invalid("cursor", why))?,
        };
        if cursor.workspace != fingerprint(workspace.as_bytes()) {
            return Err(Status::failed_precondition(format!("the cursor is of another workspace than {workspace}")));
        }

        let mut follower = Follower { store: self.store.clone(), workspace, cursor, _permit };
        let first = follower.page().await?;
        let rest = stream::try_unfold((follower, self.shutdown.clone()), async |(mut follower, shutdown)| {
            let stopping = || Err(Status::unavailable("the audit service is stopping"));
            let page = shutdown.run_until_cancelled(follower.next_events()).await.unwrap_or_else(stopping)?;
            Ok(Some((page, (follower, shutdown))))
        });
        Ok(Box::pin(stream::iter([Ok(first)]).chain(rest)))
    }
}

impl Follower {
    async fn page(&mut self) -> Result<FollowEventsResponse, Status> {
        let (page, cursor) = self.store.events_after(&self.workspace, self.cursor).await?.ok_or_else(|| {
            Status::failed_precondition(
                "the cursor is not a place in this log, which is another one or was restored from a backup; \
                 follow it anew without the cursor",
            )
        })?;
        self.cursor = cursor;
        Ok(page)
    }

    async fn next_events(&mut self) -> Result<FollowEventsResponse, Status> {
        loop {
            let page = self.page().await?;
            if !page.events.is_empty() || !page.trimmed.is_empty() {
                return Ok(page);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
