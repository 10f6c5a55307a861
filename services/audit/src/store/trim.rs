//! Trimming. Only a stream's oldest events go, so what is left has no gaps and every action keeps its latest.
//! Each trim is recorded in the same commit and the same stream, so trimming reads adds nothing to the changes.

use std::time::SystemTime;

use toolgate_clock::{from_unix_ms, unix_ms};
use toolgate_ids::ActionId;
use toolgate_proof::{Checkpoint, TRIM_TOOL, TRIM_USER, TileKey, Tiles, Trim, record_hash};
use toolgate_proto::{Action, ActionStatus, Event, Named, Source, Stream};

use super::{
    Store, StoreError,
    append::append_own,
    counts::UNCOUNTED,
    ranges::remove_ranges,
    read::latest_events,
    retention::{COUNTED, DEFAULT_KEEP, DEFAULT_KEEP_FOR_MS, EVENTS_PER_STEP, KEEP, KEEP_FOR},
    session::Session,
    spans::fold_trimmed,
    stored_key,
    terms::{UNSEARCHABLE, remove_terms},
    tree::{SIGNED, read_run, read_tiles},
};
use crate::{
    entry::{Entry, Step},
    keys::{ActionKey, FilterKeys},
    record,
};

/// A stream, as far as trimming needs it.
struct Locked {
    workspace: String,
    stream: Stream,
    first: i64,
    /// The first event that cannot go in this step.
    end: i64,
    /// How many actions should go.
    excess: i64,
    /// No event from after this time may go.
    newest_ms: i64,
}

/// An event's sequence, its action's key, last event and `by_both`, and the deadline of its hold if it has one. A
/// plain read is its own last event, and has no `by_both`.
type OldEvent = (i64, Vec<u8>, i64, Option<i64>, Option<i64>);

impl Store {
    /// Removes a few of the oldest events, once they are counted, indexed, signed and found unchanged, and says whether
    /// a full step's worth went, so that more may be due.
    pub async fn trim_step(&self, stream_key: i64, now_ms: i64) -> Result<bool, StoreError> {
        self.write(async move |mut session| {
            let Locked { workspace, stream, first, end, excess, newest_ms } =
                lock(&mut session, stream_key, now_ms).await?;
            let mut oldest = read_oldest(&mut session, stream_key, first, end).await?;
            // An event is no older than its action, so this spares reading the bodies of a stream that is all young.
            let is_young = |(_, key, ..): &OldEvent| stored_key(key).is_ok_and(|key| key.unix_ms() > newest_ms);
            oldest.truncate(oldest.iter().position(is_young).unwrap_or(usize::MAX));
            let due = prefix_to_remove(&oldest, first, excess)?.events;
            if due == 0 {
                return session.commit().await.map(|()| false);
            }

            // Only checked events are removed, and a run is bounded in bytes, so large events make for shorter steps.
            let run = read_run(&mut session, stream_key, first.unsigned_abs(), (first + due).unsigned_abs()).await?;
            let old_enough =
                run.bodies().take_while(|body| newest_ms == i64::MAX || time_of(body) <= newest_ms).count();
            let is_cut_by_age = old_enough < run.bodies().count();
            let to = if is_cut_by_age { first.unsigned_abs() + old_enough as u64 } else { run.to };
            let trim = Trim { from: first.unsigned_abs(), to };
            if trim.from == trim.to {
                return session.commit().await.map(|()| false);
            }
            let tiles =
                read_tiles(&mut session, stream_key, TileKey::path(trim.from).chain(TileKey::path(trim.to))).await?;
            check_unchanged(
                run.bodies().take(old_enough),
                &tiles,
                &trim,
                Checkpoint::origin(&workspace, stream.name()),
            )?;
            oldest.retain(|(sequence, ..)| sequence.unsigned_abs() < trim.to);
            let prefix = prefix_to_remove(&oldest, first, excess)?;

            let held = latest_events(&mut session, &prefix.held).await?;
            let mut own = held.into_values().map(carried).collect::<Result<Vec<_>, _>>()?;
            own.push(record_of(&trim, workspace, stream, now_ms)?);
            remove(&mut session, stream_key, first, &prefix).await?;
            let events = oldest.iter().zip(run.bodies()).take(prefix.events as usize);
            let gone =
                events.filter(|((sequence, _, last_event, _, hold), _)| sequence == last_event && hold.is_none());
            // Most of the other stream are reads, which have no terms and need not be parsed.
            let is_read = |body: &[u8]| stream == Stream::Others && is_auto_run(body);
            let gone: Vec<_> = gone.map(|((_, key, ..), body)| (&**key, body)).filter(|it| !is_read(it.1)).collect();
            remove_terms(&mut session, gone).await?;
            fold_trimmed(&mut session, stream_key, &tiles, trim.from, trim.to).await?;
            append_own(&mut session, &own, now_ms).await?;
            session.commit().await?;
            Ok(!is_cut_by_age && (prefix.events == EVENTS_PER_STEP || prefix.events < due))
        })
        .await
    }
}

async fn lock(session: &mut Session, stream_key: i64, now_ms: i64) -> Result<Locked, StoreError> {
    // An update that changes nothing is the row lock that both databases understand.
    let lock = session.statement("UPDATE streams SET first_event = first_event WHERE stream_key = ");
    lock.bind(stream_key).execute(session).await?;
    let columns = [COUNTED, KEEP, KEEP_FOR, UNCOUNTED, UNSEARCHABLE, SIGNED].join(", ");
    let select = session.statement("SELECT workspace, name, first_event, ").sql(&columns);
    let head = select.sql(" FROM streams WHERE stream_key = ").bind(stream_key).fetch(session).await?.pop();
    type Head = (String, String, i64, i64, Option<i64>, Option<i64>, i64, i64, i64);
    let (workspace, name, first, counted, keep, keep_for_ms, uncounted, unsearchable, signed): Head =
        head.ok_or(StoreError::Damaged("stream key"))?;
    let stream = Stream::from_name(&name).ok_or(StoreError::Damaged("stream name"))?;
    let newest_ms = match (stream, keep_for_ms.unwrap_or(DEFAULT_KEEP_FOR_MS)) {
        (Stream::Changes, keep_for_ms @ 1..) => now_ms.saturating_sub(keep_for_ms),
        _ => i64::MAX,
    };
    let needed = first_needed(session, stream_key, now_ms).await?.unwrap_or(i64::MAX);
    let end = needed.min(uncounted).min(unsearchable).min(signed).min(first + EVENTS_PER_STEP);
    Ok(Locked { workspace, stream, first, end, excess: counted - keep.unwrap_or(DEFAULT_KEEP), newest_ms })
}

async fn read_oldest(
    session: &mut Session,
    stream_key: i64,
    first: i64,
    end: i64,
) -> Result<Vec<OldEvent>, StoreError> {
    let select = session.statement(
        "SELECT sequence, action_key, CASE WHEN user_key IS NULL \
         THEN (SELECT last_event FROM actions a WHERE a.action_key = e.action_key) ELSE sequence END AS last_event, \
         CASE WHEN user_key IS NULL THEN (SELECT by_both FROM actions a WHERE a.action_key = e.action_key) END, \
         CASE WHEN user_key IS NULL THEN (SELECT deadline_ms FROM holds h WHERE h.action_key = e.action_key) END \
         FROM events e WHERE stream_key = ",
    );
    let select = select.bind(stream_key).sql(" AND sequence >= ").bind(first).sql(" AND sequence < ").bind(end);
    select.sql(" ORDER BY sequence").fetch(session).await
}

/// A refusal whose recorded arguments hold these words only leaves its terms behind, which no search then follows.
fn is_auto_run(body: &[u8]) -> bool {
    str::from_utf8(body).is_ok_and(|body| body.contains(r#","status":"auto_run","#))
}

/// When an event was recorded. One that cannot be read counts as old, so that the check of its hash names it.
fn time_of(body: &[u8]) -> i64 {
    let time = record::decode(body).ok().and_then(|event| SystemTime::try_from(event.time?).ok());
    time.map_or(0, unix_ms)
}

async fn remove(session: &mut Session, stream_key: i64, first: i64, prefix: &Prefix) -> Result<(), StoreError> {
    if !prefix.actions.is_empty() {
        session.statement("DELETE FROM actions WHERE action_key").among(&prefix.actions).execute(session).await?;
    }
    let cut = first + prefix.events;
    let delete = session.statement("DELETE FROM events WHERE stream_key = ").bind(stream_key);
    delete.sql(" AND sequence >= ").bind(first).sql(" AND sequence < ").bind(cut).execute(session).await?;
    remove_ranges(session, stream_key, cut).await?;
    let update = session.statement("UPDATE streams SET first_event = ").bind(cut);
    let update = update.sql(", action_count = action_count - ").bind(prefix.counted);
    update.sql(" WHERE stream_key = ").bind(stream_key).execute(session).await.map(drop)
}

fn carried(latest: Event) -> Result<Entry, StoreError> {
    Entry::new(latest.stream(), Step::Carry, latest.action.unwrap_or_default()).or(Err(StoreError::Damaged("hold")))
}

/// To trim an event that someone has edited would erase the evidence.
fn check_unchanged<'a>(
    bodies: impl Iterator<Item = &'a [u8]>,
    tiles: &Tiles,
    &Trim { from, to }: &Trim,
    origin: String,
) -> Result<(), StoreError> {
    match tiles.first_mismatch(from, to, bodies.map(record_hash)) {
        Some(sequence) => Err(StoreError::Edited { origin, sequence }),
        // If an event and its leaf were both edited, only the tile's parent hash shows it.
        None if !tiles.agree_above(from, to) => Err(StoreError::Damaged("hash of the tree")),
        None => Ok(()),
    }
}

/// The oldest event that an open action or an export still needs.
async fn first_needed(session: &mut Session, stream_key: i64, now_ms: i64) -> Result<Option<i64>, StoreError> {
    let lapsed = session.statement("DELETE FROM export_leases WHERE stream_key = ").bind(stream_key);
    lapsed.sql(" AND deadline_ms <= ").bind(now_ms).execute(session).await?;
    let select = session.statement("SELECT MIN(first_event) FROM open_actions WHERE stream_key = ").bind(stream_key);
    let select =
        select.sql(" UNION ALL SELECT MIN(first_event) FROM export_leases WHERE stream_key = ").bind(stream_key);
    Ok(select.fetch::<(Option<i64>,), _>(session).await?.into_iter().filter_map(|(event,)| event).min())
}

#[derive(Default)]
struct Prefix {
    events: i64,
    /// The rows of `actions` whose last event is removed.
    actions: Vec<ActionKey>,
    /// How many actions go that count towards `keep`. Records of trims do not, or each trim would cause another.
    counted: i64,
    /// The held actions whose last event is removed, and must be appended again.
    held: Vec<ActionKey>,
}

/// Chooses how many of the `oldest` events to remove so that `excess` actions go.
fn prefix_to_remove(oldest: &[OldEvent], first: i64, excess: i64) -> Result<Prefix, StoreError> {
    let of_a_trim = FilterKeys::new(TRIM_USER, TRIM_TOOL, "", ActionStatus::AutoRun as i64).by_both;
    let mut prefix = Prefix::default();
    for (sequence, key, last_event, by_both, hold) in oldest {
        if prefix.counted >= excess {
            break;
        }
        // To trim across an event that someone else removed would cover that up.
        if *sequence != first + prefix.events {
            return Err(StoreError::Damaged("sequence: the event before it is missing"));
        }
        prefix.events += 1;
        if sequence == last_event && hold.is_some() {
            prefix.held.push(stored_key(key)?);
        } else if sequence == last_event {
            prefix.actions.extend(by_both.map(|_| stored_key(key)).transpose()?);
            prefix.counted += i64::from(*by_both != Some(of_a_trim));
        }
    }
    Ok(prefix)
}

fn record_of(trim: &Trim, workspace: String, stream: Stream, now_ms: i64) -> Result<Entry, StoreError> {
    let now = from_unix_ms(now_ms);
    let action = Action {
        id: ActionId::new(now).to_string(),
        time: Some(now.into()),
        source: Source::Admin.into(),
        workspace,
        user: TRIM_USER.into(),
        tool: TRIM_TOOL.into(),
        status: ActionStatus::AutoRun.into(),
        arguments_json: serde_json::to_string(trim)?,
        result_summary: format!("removed {} of the oldest events of stream {}", trim.to - trim.from, stream.name()),
        ..Action::default()
    };
    Entry::new(stream, Step::Whole, action).or(Err(StoreError::Damaged("workspace")))
}
