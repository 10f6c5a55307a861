//! How much each workspace keeps, and which streams have more.

use toolgate_proto::SetRetentionRequest;

use super::{Store, StoreError};

pub(super) const DEFAULT_KEEP: i64 = 1_000_000;
pub(super) const DEFAULT_KEEP_FOR_MS: i64 = 90 * 24 * 60 * 60 * 1000;
/// Appends to the stream wait while this many events are removed.
pub(super) const EVENTS_PER_STEP: i64 = 256;

/// In a statement on `streams`, the `keep` of that stream's workspace, if it has set one.
pub(super) const KEEP: &str = "(SELECT keep FROM retention WHERE retention.workspace = streams.workspace)";
pub(super) const KEEP_FOR: &str = "(SELECT keep_for_ms FROM retention WHERE retention.workspace = streams.workspace)";
/// The stream's actions that count towards `keep`. Held ones do not, since they cannot go.
pub(super) const COUNTED: &str =
    "action_count - (SELECT COUNT(*) FROM holds WHERE holds.stream_key = streams.stream_key)";

impl Store {
    pub async fn set_retention(&self, retention: SetRetentionRequest) -> Result<(), StoreError> {
        self.write(async move |mut session| {
            let stored = |number| i64::try_from(number).unwrap_or(i64::MAX);
            let statement = session
                .statement("INSERT INTO retention (workspace, keep, revision, keep_for_ms)")
                .values([&retention], |row, it| {
                    let row = row.bind(it.workspace.as_str()).bind(stored(it.keep));
                    row.bind(stored(it.revision)).bind(it.keep_for_ms.map(stored))
                })
                .sql(
                    " ON CONFLICT (workspace) DO UPDATE SET keep = excluded.keep, revision = excluded.revision, \
                     keep_for_ms = excluded.keep_for_ms WHERE retention.revision <= excluded.revision",
                );
            statement.execute(&mut session).await?;
            session.commit().await
        })
        .await
    }

    /// The keys of the streams that are due for trimming. One may run over by 1%, and by a step's worth at most, so
    /// that a full log does not get a record of trimming for every call.
    pub async fn overfull_streams(&self) -> Result<Vec<i64>, StoreError> {
        self.read(async move |mut session| {
            let select = session.statement("SELECT stream_key, ").sql(COUNTED).sql(", ").sql(KEEP);
            let select = select.sql(" FROM streams WHERE action_count > COALESCE(").sql(KEEP).sql(", ");
            let rows: Vec<(i64, i64, Option<i64>)> = select.bind(DEFAULT_KEEP).sql(")").fetch(&mut session).await?;
            session.commit().await?;
            let is_due = |count: i64, keep: i64| count - keep >= (keep / 100).clamp(1, EVENTS_PER_STEP);
            let due = rows.into_iter().filter(|&(_, count, keep)| is_due(count, keep.unwrap_or(DEFAULT_KEEP)));
            Ok(due.map(|(stream_key, ..)| stream_key).collect())
        })
        .await
    }
}
