//! Commits a batch of entries in a few statements, however many it holds.

use std::{
    collections::{BTreeMap, HashMap, hash_map},
    sync::Arc,
};

use toolgate_clock::{SharedClock, from_unix_ms};
use toolgate_proto::{self as pb, Named, Stream, Timestamp};
use toolgate_store::Dialect;

use super::{
    Store, StoreError,
    body::pack,
    bounded,
    holds::{read_holds, store_holds},
    notifications::queue_notifications,
    read::latest_events,
    recovery::{self, LastCommit},
    session::Session,
    stored_key,
};
use crate::{
    batch::{ActionState, Batch, Changed, Head, NewEvent, Phase, Verdict},
    counts::Mark,
    entry::{Entry, Step},
    keys::{ActionKey, name_key, status_number, stream_key},
    metrics, record,
};

/// How far each stream's head moves, with its workspace and name. Heads are locked in this map's order, the
/// same on every replica, so that two commits never wait for each other.
type Moves<'a> = BTreeMap<i64, (&'a str, Stream, Head)>;

type Verdicts = Vec<Verdict>;

impl Store {
    /// Gives each entry's verdict once all are durable.
    pub async fn append(&self, entries: Vec<Entry>, clock: &SharedClock) -> Result<Verdicts, StoreError> {
        let entries = Arc::new(entries);
        // An attempt's outer error comes before the commit; its inner result is the commit's.
        let attempt = |look_up: fn(&Entry) -> bool| {
            let (entries, clock, last_commit) = (entries.clone(), clock.clone(), self.last_commit.clone());
            self.write(async move |mut session| {
                let last = *last_commit.lock();
                // A file cannot fail over while this process has it open.
                let recovery = match session.dialect() {
                    Dialect::Postgres => Some(recovery::check(&mut session, last).await?),
                    Dialect::Sqlite => None,
                };
                let (verdicts, events) = stage(&mut session, &entries, &clock, look_up).await?;
                let newest = events.last().zip(recovery).map(|(event, recovery)| LastCommit::of(event, recovery));
                Ok(session.commit().await.map(|()| {
                    *last_commit.lock() = newest.or(last);
                    metrics::committed(&events);
                    verdicts
                }))
            })
        };
        bounded(async {
            // The first attempt assumes that new actions are not in the log, to save a look-up. If it fails before its
            // commit, a retry is safe. The retry also gets past a connection that the store has cut.
            let committed = match attempt(|entry| !entry.is_usually_new()).await {
                Ok(committed) => committed,
                Err(StoreError::Timeout) => Err(StoreError::Timeout),
                Err(_) => attempt(|_| true).await?,
            };
            committed.inspect_err(|error| self.note_failure(error))
        })
        .await
    }
}

/// Writes the entries without committing.
async fn stage<'a>(
    session: &mut Session,
    entries: &'a [Entry],
    clock: &SharedClock,
    look_up: fn(&Entry) -> bool,
) -> Result<(Verdicts, Vec<NewEvent<'a>>), StoreError> {
    let keys = |wanted: fn(&Entry) -> bool| entries.iter().filter(move |entry| wanted(entry)).map(|entry| entry.key);
    let (mut known, tallied): (Vec<_>, Vec<_>) =
        (keys(look_up).collect(), keys(|entry| entry.step == Step::Tally).collect());
    known.extend(entries.iter().filter_map(|entry| entry.claims));
    let contested: Vec<_> = entries.iter().filter_map(Entry::contests).collect();
    let expected = expected_moves(entries);

    let starts = move_heads(session, &expected).await?;
    let mut batch = Batch::default();
    batch.heads = starts.clone();
    batch.states = states(session, &known).await?;
    batch.holds = read_holds(session, &contested).await?;
    batch.pending = count_pending(session, entries).await?;
    let stored = latest_events(session, &tallied).await?;
    batch.tallied = stored.into_iter().filter_map(|(key, event)| Some((key, event.action?))).collect();

    // Read under the locks, so that a claim which waited for them past its deadline loses.
    let now_ms = clock.now_ms();
    let verdicts = entries.iter().map(|entry| batch.apply(entry, now_ms)).collect();

    let changed = batch.changed();
    store_states(session, &changed).await?;
    let time = Timestamp::from(from_unix_ms(now_ms)).to_string();
    store_events(session, &batch.events, &time).await?;
    queue_notifications(session, &batch.events, &time, now_ms).await?;
    store_open_actions(session, &changed, &batch.closed).await?;
    store_holds(session, &batch).await?;
    move_heads(session, &corrections(expected, &starts, &batch.heads)).await?;
    Ok((verdicts, batch.events))
}

/// Appends events of audit's own to one stream, which the session has locked. They do not count towards `keep`.
pub async fn append_own(session: &mut Session, entries: &[Entry], now_ms: i64) -> Result<(), StoreError> {
    let delta = Head { next_event: entries.len() as i64, action_count: 0 };
    let moves = entries.iter().map(|entry| (entry.stream_key, (&*entry.action.workspace, entry.stream, delta)));
    let moves: Moves = moves.collect();
    let carried: Vec<_> = entries.iter().filter(|entry| entry.step == Step::Carry).map(|entry| entry.key).collect();
    let mut batch = Batch::default();
    batch.heads = move_heads(session, &moves).await?;
    batch.states = states(session, &carried).await?;
    for entry in entries {
        batch.apply(entry, now_ms).map_err(|_| StoreError::NotNew)?;
    }
    if batch.events.len() != entries.len() {
        return Err(StoreError::Damaged("hold"));
    }
    store_states(session, &batch.changed()).await?;
    store_events(session, &batch.events, &Timestamp::from(from_unix_ms(now_ms)).to_string()).await
}

/// Predicts how far each head moves, so that one statement both locks and moves it. `corrections` fixes a wrong guess.
fn expected_moves(entries: &[Entry]) -> Moves<'_> {
    let mut moves = Moves::new();
    for entry in entries {
        let workspace = entry.action.workspace.as_str();
        // What a claim consumes, or a limit counts, may be in either stream.
        for &stream in Stream::ALL.iter().filter(|_| entry.claims.is_some() || entry.most_pending.is_some()) {
            moves.entry(stream_key(workspace, stream)).or_insert((workspace, stream, Head::default()));
        }
        let (.., delta) = moves.entry(entry.stream_key).or_insert((workspace, entry.stream, Head::default()));
        delta.next_event += 1;
        delta.action_count += i64::from(entry.is_usually_new());
    }
    moves
}

fn corrections<'a>(mut moves: Moves<'a>, starts: &HashMap<i64, Head>, ends: &HashMap<i64, Head>) -> Moves<'a> {
    moves.retain(|stream_key, (.., delta)| {
        let [start, end] = [starts, ends].map(|heads| heads.get(stream_key).copied().unwrap_or_default());
        delta.next_event = end.next_event - start.next_event - delta.next_event;
        delta.action_count = end.action_count - start.action_count - delta.action_count;
        *delta != Head::default()
    });
    moves
}

/// Locks the heads, creating those that are new, and gives where each stood before.
async fn move_heads(session: &mut Session, moves: &Moves<'_>) -> Result<HashMap<i64, Head>, StoreError> {
    if moves.is_empty() {
        return Ok(HashMap::new());
    }
    let statement = session
        .statement("INSERT INTO streams (stream_key, workspace, name, next_event, action_count)")
        .values(moves, |row, (&stream_key, &(workspace, stream, delta))| {
            let row = row.bind(stream_key).bind(workspace).bind(stream.name());
            row.bind(delta.next_event).bind(delta.action_count)
        })
        .sql(
            " ON CONFLICT (stream_key) DO UPDATE SET next_event = streams.next_event + excluded.next_event, \
             action_count = streams.action_count + excluded.action_count \
             RETURNING stream_key, next_event, action_count",
        );
    let rows: Vec<(i64, i64, i64)> = statement.fetch(session).await?;
    let starts = rows.into_iter().map(|(stream_key, next_event, action_count)| {
        let (.., delta) = moves.get(&stream_key).ok_or(StoreError::Damaged("stream key"))?;
        Ok((
            stream_key,
            Head { next_event: next_event - delta.next_event, action_count: action_count - delta.action_count },
        ))
    });
    starts.collect()
}

async fn states(session: &mut Session, keys: &[ActionKey]) -> Result<HashMap<ActionKey, ActionState>, StoreError> {
    if keys.is_empty() {
        return Ok(HashMap::new());
    }
    let select = "SELECT action_key, stream_key, first_event, last_event, phase, status FROM actions WHERE action_key";
    let rows: Vec<(Vec<u8>, i64, i64, i64, i64, i64)> = session.statement(select).among(keys).fetch(session).await?;
    let states = rows.into_iter().map(|(key, stream_key, first_event, last_event, phase, status)| {
        let phase =
            [Phase::Ended, Phase::Open, Phase::Lapsed, Phase::Held].into_iter().find(|&known| known as i64 == phase);
        let phase = phase.ok_or(StoreError::Damaged("phase"))?;
        let status = i32::try_from(status).ok().and_then(|number| pb::ActionStatus::decode(number).ok());
        let status = status.ok_or(StoreError::Damaged("status"))?;
        Ok((stored_key(&key)?, ActionState { stream_key, first_event, last_event, phase, status }))
    });
    states.collect()
}

async fn count_pending(session: &mut Session, entries: &[Entry]) -> Result<HashMap<(ActionKey, i64), i64>, StoreError> {
    let mut counts = HashMap::new();
    for entry in entries.iter().filter(|entry| entry.most_pending.is_some()) {
        let group @ (first, by_user) = entry.pending_group();
        if let hash_map::Entry::Vacant(count) = counts.entry(group) {
            // Given the workspace's range of keys, PostgreSQL might walk the primary key instead of the users' index.
            let select = session.statement("SELECT action_key FROM actions WHERE by_user = ").bind(by_user);
            let keys: Vec<(Vec<u8>,)> = select.fetch(session).await?;
            let workspace = first.to_bytes()..ActionKey::end_of(&entry.action.workspace).to_bytes();
            count.insert(keys.iter().filter(|(key,)| workspace.contains(key)).count() as i64);
        }
    }
    Ok(counts)
}

async fn store_states(session: &mut Session, changed: &[Changed]) -> Result<(), StoreError> {
    for run in session.runs(changed) {
        // An action that was wrongly taken for new has another first event than the stored one, and is left alone.
        let statement = session
            .statement(
                "INSERT INTO actions (action_key, stream_key, first_event, last_event, phase, status, \
                 by_user, by_tool, by_both, by_session)",
            )
            .values(run, |row, Changed { key, state, filters, .. }| {
                let row = row.bind(key.to_bytes()).bind(state.stream_key).bind(state.first_event);
                let row = row.bind(state.last_event).bind(state.phase as i64).bind(status_number(state.status));
                row.bind(filters.by_user).bind(filters.by_tool).bind(filters.by_both).bind(filters.by_session)
            })
            .sql(
                " ON CONFLICT (action_key) DO UPDATE SET last_event = excluded.last_event, phase = excluded.phase, \
                 status = excluded.status, by_user = excluded.by_user, by_tool = excluded.by_tool, \
                 by_both = excluded.by_both, by_session = excluded.by_session \
                 WHERE actions.stream_key = excluded.stream_key AND actions.first_event = excluded.first_event",
            );
        if statement.execute(session).await? != run.len() as u64 {
            return Err(StoreError::NotNew);
        }
    }
    Ok(())
}

async fn store_events(session: &mut Session, events: &[NewEvent<'_>], time: &str) -> Result<(), StoreError> {
    for run in session.runs(events) {
        let encode =
            |event: &NewEvent| record::encode(event.stream, event.sequence.unsigned_abs(), time, &event.action);
        let bodies = run.iter().map(encode).collect::<Result<Vec<_>, _>>()?;
        let statement = session
            .statement(
                "INSERT INTO events (stream_key, sequence, action_key, previous, mark, \
                 user_key, tool_key, body, packed)",
            )
            .values(run.iter().zip(bodies), |row, (event, body)| {
                let row = row.bind(event.stream_key).bind(event.sequence).bind(event.key.to_bytes());
                let row = row.bind(event.previous).bind(event.mark.map(Mark::pack));
                let key = |name: &str| event.is_plain_read.then(|| name_key(name));
                let (body, packed) = if event.is_plain_read { (Vec::new(), pack(&body)) } else { (body, Vec::new()) };
                row.bind(key(&event.action.user)).bind(key(&event.action.tool)).bind(body).bind(packed)
            });
        statement.execute(session).await?;
    }
    Ok(())
}

async fn store_open_actions(
    session: &mut Session,
    changed: &[Changed],
    closed: &[ActionKey],
) -> Result<(), StoreError> {
    if !closed.is_empty() {
        session.statement("DELETE FROM open_actions WHERE action_key").among(closed).execute(session).await?;
    }
    let opened: Vec<_> = changed.iter().filter_map(|action| Some((action, action.deadline_ms?))).collect();
    for run in session.runs(&opened) {
        let statement = session
            .statement("INSERT INTO open_actions (action_key, stream_key, first_event, deadline_ms)")
            .values(run, |row, &(Changed { key, state, .. }, deadline_ms)| {
                row.bind(key.to_bytes()).bind(state.stream_key).bind(state.first_event).bind(deadline_ms)
            });
        statement.execute(session).await?;
    }
    Ok(())
}
