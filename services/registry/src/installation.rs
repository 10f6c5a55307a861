//! The one row that says whether the installation is paused, and which revision its database has reached.

use std::time::SystemTime;

use serde_json::Value;
use sqlx::AnyConnection;
use toolgate_proto::Stream;

use crate::{
    actor::Actor,
    db::Columns,
    outbox::{OutboxMessage, admin_record},
};

/// Each completes "paused, because …".
pub(crate) const RESTORED: &str = "it was restored from a backup";
pub(crate) const BY_OPERATOR: &str = "an operator has run `toolgate pause`";
pub(crate) const LOST_CHANGES: &str = "the registry's database has lost changes, or could not store a stop";
pub(crate) const LOST_RECORDS: &str = "the audit log's database has lost records";

pub(crate) const SELECT: &str = "SELECT revision, pause_cause FROM installation";

pub(crate) struct Installation {
    pub revision: i64,
    pub pause_cause: Option<String>,
}

impl Installation {
    pub(crate) fn from_row(row: &impl Columns) -> sqlx::Result<Self> {
        let pause_cause = Some(row.text("pause_cause")?).filter(|cause| !cause.is_empty()).map(String::from);
        Ok(Self { revision: row.column("revision")?, pause_cause })
    }
}

/// Pauses, and returns the records to store with that. There are none if it was paused already.
pub(crate) async fn pause(
    connection: &mut AnyConnection,
    actor: &Actor,
    cause: &str,
    now: SystemTime,
) -> sqlx::Result<Vec<OutboxMessage>> {
    let update = sqlx::query("UPDATE installation SET pause_cause = $1 WHERE pause_cause = ''");
    if update.bind(cause).execute(&mut *connection).await?.rows_affected() == 0 {
        return Ok(Vec::new());
    }
    record_everywhere(connection, actor, "data.pause", serde_json::json!({ "cause": cause }), now).await
}

/// One record for each workspace.
pub(crate) async fn record_everywhere(
    connection: &mut AnyConnection,
    actor: &Actor,
    kind: &str,
    details: Value,
    now: SystemTime,
) -> sqlx::Result<Vec<OutboxMessage>> {
    let workspaces: Vec<String> = sqlx::query_scalar("SELECT name FROM workspaces").fetch_all(connection).await?;
    let record =
        |workspace: &String| admin_record(now, Stream::Changes, workspace, actor.name(), kind, details.clone());
    Ok(workspaces.iter().map(|workspace| OutboxMessage::new(now, record(workspace))).collect())
}
