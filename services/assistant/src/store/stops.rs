//! Carries a person's request to stop to the replica that has their run.

use super::{ChatName, Store, StoreError};

impl Store {
    /// Returns whether the chat has a run. A later run is not affected, as it has another lease.
    pub(crate) async fn request_stop(&self, name: ChatName<'_>) -> Result<bool, StoreError> {
        let now = self.clock.now_ms();
        let mark = "UPDATE chats SET stopped_lease = lease WHERE workspace = $1 AND session_id = $2 AND owner = $3 \
                    AND (expires_ms > $4 OR lease_ends_ms > $4) RETURNING lease, lease_ends_ms";
        let mark = self.database.statement(mark).with(name.workspace).with(name.session_id).with(name.owner).with(now);
        let marking = self.database.change::<_, StoreError>(|change| Box::pin(mark.fetch(change)));
        let marked: Vec<(i64, i64)> = marking.await?;
        let &(lease, lease_ends_ms) = marked.first().ok_or(StoreError::NoSuchChat)?;
        self.stop_runs(&[lease]);
        Ok(lease_ends_ms > now)
    }

    /// Stops this process's runs for which another replica has taken a request.
    pub(crate) async fn look_for_stops(&self) -> Result<(), StoreError> {
        if !self.leases.lock().is_empty() {
            let find = "SELECT lease FROM chats WHERE lease > 0 AND stopped_lease = lease AND lease_ends_ms > $1";
            let found = self.database.fetch(self.database.statement(find).with(self.clock.now_ms())).await?;
            self.stop_runs(&found.into_iter().map(|(lease,)| lease).collect::<Vec<_>>());
        }
        Ok(())
    }

    fn stop_runs(&self, leases: &[i64]) {
        let own = self.leases.lock();
        leases.iter().filter_map(|lease| own.get(lease)).for_each(|stopped| stopped.cancel());
    }
}
