//! Puts a restore from a backup on record.

use std::time::SystemTime;

use serde_json::json;
use toolgate_ids::OutboxId;
use toolgate_proto::Stream;
use toolgate_store::{Database, Location};

use crate::{MIGRATIONS, actor::Actor, change::admin_record, outbox::Letter};

/// Leaves a record for each workspace in the outbox, which delivers it at the next start.
pub async fn record_restore(location: &Location, backup_time: &str, now: SystemTime) -> anyhow::Result<()> {
    let database = Database::open(location, "registry", MIGRATIONS).await?;
    let mut change = database.begin().await?;
    let workspaces: Vec<String> = sqlx::query_scalar("SELECT name FROM workspaces").fetch_all(&mut *change).await?;
    for workspace in workspaces {
        let details = json!({ "backupTime": backup_time });
        let message = admin_record(now, Stream::Changes, &workspace, Actor::Operator.name(), "data.restore", details);
        Letter { id: OutboxId::new(now).to_string(), message }.store(&mut change).await?;
    }
    change.commit().await?;
    database.close().await;
    Ok(())
}
