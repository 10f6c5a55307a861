//! Retention. Only a stream's oldest events go, so what is left has no gaps and every action keeps its latest.

use toolgate_proto::SetRetentionRequest;

use super::{Store, StoreError, bounded, counts::UNCOUNTED, stored_key};
use crate::keys::ActionKey;

const DEFAULT_KEEP: i64 = 1_000_000;
/// Appends to the stream wait while this many events are removed.
const EVENTS_PER_STEP: i64 = 256;

/// In a statement on `streams`, the `keep` of that stream's workspace, if it has set one.
const KEEP: &str = "(SELECT keep FROM retention WHERE retention.workspace = streams.workspace)";

impl Store {
    pub async fn set_retention(&self, retention: &SetRetentionRequest) -> Result<(), StoreError> {
        bounded(async {
            let [keep, revision] = [retention.keep, retention.revision].map(|n| i64::try_from(n).unwrap_or(i64::MAX));
            let mut session = self.writing().await?;
            let statement = session
                .statement("INSERT INTO retention (workspace, keep, revision)")
                .values([retention.workspace.as_str()], |row, workspace| row.bind(workspace).bind(keep).bind(revision))
                .sql(
                    " ON CONFLICT (workspace) DO UPDATE SET keep = excluded.keep, revision = excluded.revision \
                     WHERE retention.revision <= excluded.revision",
                );
            statement.execute(&mut session).await?;
            session.commit().await
        })
        .await
    }

    /// The keys of the streams that hold more actions than they keep.
    pub async fn overfull_streams(&self) -> Result<Vec<i64>, StoreError> {
        bounded(async {
            let mut session = self.reading().await?;
            let select = session.statement("SELECT stream_key FROM streams WHERE action_count > COALESCE(").sql(KEEP);
            let rows: Vec<(i64,)> = select.sql(", ").bind(DEFAULT_KEEP).sql(")").fetch(&mut session).await?;
            session.commit().await?;
            Ok(rows.into_iter().map(|(stream_key,)| stream_key).collect())
        })
        .await
    }

    /// Removes a few of the oldest events, once they are counted, and says whether a full step's worth went,
    /// so that more may be due.
    pub async fn trim_step(&self, stream_key: i64) -> Result<bool, StoreError> {
        bounded(async {
            let mut session = self.writing().await?;
            // An update that changes nothing is the row lock that both databases understand.
            let lock = session.statement("UPDATE streams SET first_event = first_event WHERE stream_key = ");
            let lock = lock.bind(stream_key).sql(" RETURNING first_event, action_count, ").sql(KEEP);
            let head: Option<(i64, i64, Option<i64>, i64)> =
                lock.sql(", ").sql(UNCOUNTED).fetch(&mut session).await?.pop();
            let (first, action_count, keep, uncounted) = head.ok_or(StoreError::Damaged("stream key"))?;

            let open = session.statement("SELECT MIN(first_event) FROM open_actions WHERE stream_key = ");
            let open = open.bind(stream_key).sql(" UNION ALL SELECT MIN(first_event) FROM holds WHERE stream_key = ");
            let oldest_open: Vec<(Option<i64>,)> = open.bind(stream_key).fetch(&mut session).await?;
            let furthest = uncounted.min(first + EVENTS_PER_STEP);
            let end = oldest_open.into_iter().filter_map(|(event,)| event).fold(furthest, i64::min);

            let select = session.statement(
                "SELECT sequence, action_key, (SELECT last_event FROM actions a WHERE a.action_key = e.action_key) \
                 FROM events e WHERE stream_key = ",
            );
            let select = select.bind(stream_key).sql(" AND sequence >= ").bind(first).sql(" AND sequence < ").bind(end);
            let oldest = select.sql(" ORDER BY sequence").fetch(&mut session).await?;
            let (events, actions) = prefix_to_remove(&oldest, action_count - keep.unwrap_or(DEFAULT_KEEP))?;

            if !actions.is_empty() {
                session.statement("DELETE FROM actions WHERE action_key").among(&actions).execute(&mut session).await?;
            }
            let cut = first + events;
            let delete = session.statement("DELETE FROM events WHERE stream_key = ").bind(stream_key);
            delete.sql(" AND sequence >= ").bind(first).sql(" AND sequence < ").bind(cut).execute(&mut session).await?;
            let update = session.statement("UPDATE streams SET first_event = ").bind(cut);
            let update = update.sql(", action_count = action_count - ").bind(actions.len() as i64);
            update.sql(" WHERE stream_key = ").bind(stream_key).execute(&mut session).await?;
            session.commit().await?;
            Ok(events == EVENTS_PER_STEP)
        })
        .await
    }
}

/// How many of the `oldest` events go, and the actions, at most `excess`, whose last event is among them.
fn prefix_to_remove(oldest: &[(i64, Vec<u8>, i64)], excess: i64) -> Result<(i64, Vec<ActionKey>), StoreError> {
    let (mut events, mut actions) = (0, Vec::new());
    for (sequence, key, last_event) in oldest {
        if actions.len() as i64 >= excess {
            break;
        }
        events += 1;
        if sequence == last_event {
            actions.push(stored_key(key)?);
        }
    }
    Ok((events, actions))
}
