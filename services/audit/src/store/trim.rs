//! Retention. Only a stream's oldest events go, so what is left has no gaps and every action keeps its latest.
//! Each trim is recorded in the same commit and the same stream, so trimming reads adds nothing to the changes.

use toolgate_clock::from_unix_ms;
use toolgate_ids::ActionId;
use toolgate_proof::{Checkpoint, TRIM_TOOL, TRIM_USER, TileKey, Tiles, Trim, record_hash};
use toolgate_proto::{Action, ActionStatus, Named, SetRetentionRequest, Source, Stream};

use super::{
    Store, StoreError,
    append::append_own,
    counts::UNCOUNTED,
    session::Session,
    spans::fold_trimmed,
    stored_key,
    tree::{Run, SIGNED, read_run, read_tiles},
};
use crate::{
    entry::{Entry, Step},
    keys::{ActionKey, FilterKeys},
};

const DEFAULT_KEEP: i64 = 1_000_000;
/// Appends to the stream wait while this many events are removed.
const EVENTS_PER_STEP: i64 = 256;

/// In a statement on `streams`, the `keep` of that stream's workspace, if it has set one.
const KEEP: &str = "(SELECT keep FROM retention WHERE retention.workspace = streams.workspace)";

impl Store {
    pub async fn set_retention(&self, retention: SetRetentionRequest) -> Result<(), StoreError> {
        self.write(async move |mut session| {
            let [keep, revision] = [retention.keep, retention.revision].map(|n| i64::try_from(n).unwrap_or(i64::MAX));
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

    /// The keys of the streams that are due for trimming. One may run over by 1%, and by a step's worth at most, so that
    /// a full log does not get a record of trimming for every call.
    pub async fn overfull_streams(&self) -> Result<Vec<i64>, StoreError> {
        self.read(async move |mut session| {
            let select = session.statement("SELECT * FROM (SELECT stream_key, action_count, COALESCE(").sql(KEEP);
            let select =
                select.sql(", ").bind(DEFAULT_KEEP).sql(") AS keep FROM streams) AS s WHERE action_count > keep");
            let rows: Vec<(i64, i64, i64)> = select.fetch(&mut session).await?;
            session.commit().await?;
            let due = rows.into_iter().filter(|&(_, count, keep)| count - keep >= EVENTS_PER_STEP.min(keep / 100));
            Ok(due.map(|(stream_key, ..)| stream_key).collect())
        })
        .await
    }

    /// Removes a few of the oldest events, once they are counted, signed and found unchanged, and says whether a full
    /// step's worth went, so that more may be due.
    pub async fn trim_step(&self, stream_key: i64, now_ms: i64) -> Result<bool, StoreError> {
        self.write(async move |mut session| {
            // An update that changes nothing is the row lock that both databases understand.
            let lock = session.statement("UPDATE streams SET first_event = first_event WHERE stream_key = ");
            let lock = lock.bind(stream_key).sql(" RETURNING workspace, name, first_event, action_count, ").sql(KEEP);
            let lock = lock.sql(", ").sql(UNCOUNTED).sql(", ").sql(SIGNED);
            let head = lock.fetch::<(String, String, i64, i64, Option<i64>, i64, i64)>(&mut session).await?.pop();
            let (workspace, name, first, action_count, keep, uncounted, signed) =
                head.ok_or(StoreError::Damaged("stream key"))?;

            let furthest = uncounted.min(signed).min(first + EVENTS_PER_STEP);
            let end =
                first_needed(&mut session, stream_key, now_ms).await?.map_or(furthest, |first| first.min(furthest));
            let select = session.statement(
                "SELECT sequence, action_key, (SELECT last_event FROM actions a WHERE a.action_key = e.action_key), \
                 (SELECT by_both FROM actions a WHERE a.action_key = e.action_key) FROM events e WHERE stream_key = ",
            );
            let select = select.bind(stream_key).sql(" AND sequence >= ").bind(first).sql(" AND sequence < ").bind(end);
            let mut oldest = select.sql(" ORDER BY sequence").fetch(&mut session).await?;
            let excess = action_count - keep.unwrap_or(DEFAULT_KEEP);
            let due = prefix_to_remove(&oldest, first, excess)?.events;
            if due == 0 {
                return session.commit().await.map(|()| false);
            }

            // Only checked events are removed, and a run is bounded in bytes, so large events make for shorter steps.
            let run = read_run(&mut session, stream_key, first.unsigned_abs(), (first + due).unsigned_abs()).await?;
            let trim = Trim { from: first.unsigned_abs(), to: run.to };
            let tiles =
                read_tiles(&mut session, stream_key, TileKey::path(trim.from).chain(TileKey::path(trim.to))).await?;
            check_unchanged(&run, &tiles, &trim, Checkpoint::origin(&workspace, &name))?;
            oldest.retain(|(sequence, ..)| sequence.unsigned_abs() < trim.to);
            let Prefix { events, actions, counted } = prefix_to_remove(&oldest, first, excess)?;

            if !actions.is_empty() {
                session.statement("DELETE FROM actions WHERE action_key").among(&actions).execute(&mut session).await?;
            }
            let cut = first + events;
            let delete = session.statement("DELETE FROM events WHERE stream_key = ").bind(stream_key);
            delete.sql(" AND sequence >= ").bind(first).sql(" AND sequence < ").bind(cut).execute(&mut session).await?;
            let update = session.statement("UPDATE streams SET first_event = ").bind(cut);
            let update = update.sql(", action_count = action_count - ").bind(counted);
            update.sql(" WHERE stream_key = ").bind(stream_key).execute(&mut session).await?;
            fold_trimmed(&mut session, stream_key, &tiles, trim.from, trim.to).await?;
            let record = record_of(&trim, workspace, &name, now_ms).ok_or(StoreError::Damaged("stream name"))?;
            append_own(&mut session, &record, now_ms).await?;
            session.commit().await?;
            Ok(events == EVENTS_PER_STEP || events < due)
        })
        .await
    }
}

/// To trim an event that someone has edited would erase the evidence.
fn check_unchanged(run: &Run, tiles: &Tiles, &Trim { from, to }: &Trim, origin: String) -> Result<(), StoreError> {
    match tiles.first_mismatch(from, to, run.bodies().map(record_hash)) {
        Some(sequence) => Err(StoreError::Edited { origin, sequence }),
        // If an event and its leaf were both edited, only the tile's parent hash shows it.
        None if !tiles.agree_above(from, to) => Err(StoreError::Damaged("hash of the tree")),
        None => Ok(()),
    }
}

/// The oldest event that an open action, a hold or an export still needs.
async fn first_needed(session: &mut Session, stream_key: i64, now_ms: i64) -> Result<Option<i64>, StoreError> {
    let lapsed = session.statement("DELETE FROM export_leases WHERE stream_key = ").bind(stream_key);
    lapsed.sql(" AND deadline_ms <= ").bind(now_ms).execute(session).await?;
    let select = session.statement("SELECT MIN(first_event) FROM open_actions WHERE stream_key = ").bind(stream_key);
    let select = select.sql(" UNION ALL SELECT MIN(first_event) FROM holds WHERE stream_key = ").bind(stream_key);
    let select =
        select.sql(" UNION ALL SELECT MIN(first_event) FROM export_leases WHERE stream_key = ").bind(stream_key);
    Ok(select.fetch::<(Option<i64>,)>(session).await?.into_iter().filter_map(|(event,)| event).min())
}

#[derive(Default)]
struct Prefix {
    events: i64,
    /// The actions whose last event is removed.
    actions: Vec<ActionKey>,
    /// How many of those count towards `keep`. Records of trims do not, or each trim would cause another.
    counted: i64,
}

/// Chooses how many of the `oldest` events to remove so that `excess` actions go.
fn prefix_to_remove(oldest: &[(i64, Vec<u8>, i64, i64)], first: i64, excess: i64) -> Result<Prefix, StoreError> {
    let of_a_trim = FilterKeys::new(TRIM_USER, TRIM_TOOL, "", ActionStatus::AutoRun as i64).by_both;
    let mut prefix = Prefix::default();
    for (sequence, key, last_event, by_both) in oldest {
        if prefix.counted >= excess {
            break;
        }
        // To trim across an event that someone else removed would cover that up.
        if *sequence != first + prefix.events {
            return Err(StoreError::Damaged("sequence: the event before it is missing"));
        }
        prefix.events += 1;
        if sequence == last_event {
            prefix.actions.push(stored_key(key)?);
            prefix.counted += i64::from(*by_both != of_a_trim);
        }
    }
    Ok(prefix)
}

fn record_of(trim: &Trim, workspace: String, stream: &str, now_ms: i64) -> Option<Entry> {
    let now = from_unix_ms(now_ms);
    let action = Action {
        id: ActionId::new(now).to_string(),
        time: Some(now.into()),
        source: Source::Admin.into(),
        workspace,
        user: TRIM_USER.into(),
        tool: TRIM_TOOL.into(),
        status: ActionStatus::AutoRun.into(),
        arguments_json: serde_json::to_string(trim).ok()?,
        result_summary: format!("removed {} of the oldest events of stream {stream}", trim.to - trim.from),
        ..Action::default()
    };
    Entry::new(Stream::from_name(stream)?, Step::Whole, action).ok()
}
