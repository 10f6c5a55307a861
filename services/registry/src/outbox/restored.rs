//! Puts a restore from a backup on record.

use std::time::SystemTime;

use serde_json::json;
use toolgate_proto::Stream;
use toolgate_store::Location;

use super::message::{OutboxMessage, admin_record};
use crate::{actor::Actor, db};

/// Leaves a record for each workspace in the outbox, which delivers it at the next start.
pub async fn record_restore(location: &Location, backup_time: &str, now: SystemTime) -> anyhow::Result<()> {
    let database = db::open(location).await?;
    let mut change = database.begin().await?;
    let workspaces: Vec<String> = sqlx::query_scalar("SELECT name FROM workspaces").fetch_all(&mut *change).await?;
    for workspace in workspaces {
        let details = json!({ "backupTime": backup_time });
        let record = admin_record(now, Stream::Changes, &workspace, Actor::Operator.name(), "data.restore", details);
        OutboxMessage::new(now, record).store(&mut change).await?;
    }
    change.commit().await?;
    database.close().await;
    Ok(())
}
