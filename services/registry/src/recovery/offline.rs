//! Pausing a registry through its database, so that it can be done before any service has started on it.

use std::time::SystemTime;

use serde_json::json;
use toolgate_store::Location;

use crate::{
    actor::Actor,
    db,
    installation::{self, BY_OPERATOR, RESTORED},
    lease::LEASE,
};

pub async fn pause_stored(location: &Location, now: SystemTime) -> anyhow::Result<()> {
    pause(location, BY_OPERATOR, None, now).await?;
    // Services may be running on it after all.
    tokio::time::sleep(LEASE).await;
    Ok(())
}

/// Pauses, and puts the restore on record.
pub async fn record_restore(location: &Location, backup_time: &str, now: SystemTime) -> anyhow::Result<()> {
    pause(location, RESTORED, Some(backup_time), now).await
}

/// The records wait in the outbox, which delivers them once the registry runs.
async fn pause(location: &Location, cause: &str, backup_time: Option<&str>, now: SystemTime) -> anyhow::Result<()> {
    let database = db::open(location).await?;
    let mut change = database.begin().await?;
    let mut records = installation::pause(&mut change, &Actor::Operator, cause, now).await?;
    if let Some(time) = backup_time {
        let details = json!({ "backupTime": time });
        records.extend(
            installation::record_everywhere(&mut change, &Actor::Operator, "data.restore", details, now).await?,
        );
    }
    for record in records {
        record.store(&mut change).await?;
    }
    change.commit().await?;
    database.close().await;
    Ok(())
}
