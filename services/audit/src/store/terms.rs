//! Follows each stream, adding its actions to `search_terms` and `search_paths`. It runs off the path of a call, and
//! before each search that needs it, so it also covers events from before those tables and from older replicas.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;
use toolgate_proto::{ActionStatus, Event, Named, Stream};

use super::{
    Store, StoreError,
    session::{Session, advance},
};
use crate::{
    counts::STATUS_OF_MARK,
    keys::{FilterKeys, stream_key},
    record,
    terms::{Summary, summary},
};

/// The most events that one step looks at, and the most of those whose bodies it reads.
const EVENTS_PER_STEP: i64 = 16_384;
const BODIES_PER_STEP: usize = 256;
/// Leaves a search time within its caller's deadline.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(3);

/// In a statement on `streams`, that stream's first event that has not been looked at.
pub const UNSEARCHABLE: &str =
    "COALESCE((SELECT next_event FROM searchable WHERE searchable.stream_key = streams.stream_key), 0)";

/// Some of a stream's events that have not been looked at.
struct Tail {
    from: i64,
    to: i64,
    head: i64,
    /// By the action's key, as it stands after the last of them.
    actions: BTreeMap<Vec<u8>, Summary>,
}

impl Store {
    pub async fn unsearchable_streams(&self, lag: i64) -> Result<Vec<i64>, StoreError> {
        self.streams_past(UNSEARCHABLE, lag).await
    }

    /// Adds the terms of some events, and says whether more are due.
    pub async fn add_terms_step(&self, stream_key: i64) -> Result<bool, StoreError> {
        let tail = self.unsearchable_tail(stream_key).await?;
        let is_behind = tail.to < tail.head;
        self.add_terms(stream_key, tail).await.map(|won| is_behind || !won)
    }

    /// Adds the terms of all that a workspace's log holds now. It writes nothing if there are none.
    pub(super) async fn catch_up(&self, workspace: &str) -> Result<(), StoreError> {
        let deadline = Instant::now() + CATCH_UP_TIMEOUT;
        for stream_key in Stream::ALL.iter().map(|&stream| stream_key(workspace, stream)) {
            let mut goal = None;
            loop {
                let tail = self.unsearchable_tail(stream_key).await?;
                let (goal, reached) = (*goal.get_or_insert(tail.head), tail.to);
                let is_stored =
                    (tail.actions.is_empty() && reached >= goal) || self.add_terms(stream_key, tail).await?;
                if is_stored && reached >= goal {
                    break;
                }
                if Instant::now() > deadline {
                    return Err(StoreError::NotYetSearchable((goal - reached).max(1)));
                }
            }
        }
        Ok(())
    }

    async fn unsearchable_tail(&self, stream_key: i64) -> Result<Tail, StoreError> {
        self.read(async move |mut session| {
            let tail = read_tail(&mut session, stream_key).await?;
            session.commit().await.map(|()| tail)
        })
        .await
    }

    /// Of the replicas that have read the same events, only one gets `true` and adds them.
    async fn add_terms(&self, stream_key: i64, Tail { from, to, actions, .. }: Tail) -> Result<bool, StoreError> {
        self.write(async move |mut session| {
            let won = advance(&mut session, "searchable", stream_key, from, to).await?;
            if won {
                insert(&mut session, &Vec::from_iter(actions)).await?;
            }
            session.commit().await.map(|()| won)
        })
        .await
    }
}

async fn insert(session: &mut Session, actions: &[(Vec<u8>, Summary)]) -> Result<(), StoreError> {
    let mut rows = Vec::new();
    for (key, summary) in actions {
        rows.extend(summary.terms.iter().map(|term| (*term, key, summary)));
    }
    rows.sort_by_key(|(term, ..)| *term);
    for run in session.runs(&rows) {
        let statement = session
            .statement("INSERT INTO search_terms (term, action_key, user_key, tool_key, flags)")
            .values(run, |row, &(term, key, it)| {
                row.bind(term).bind(key.clone()).bind(it.user_key).bind(it.tool_key).bind(it.flags)
            })
            .sql(" ON CONFLICT (term, action_key, user_key, tool_key) DO UPDATE SET flags = excluded.flags");
        statement.execute(session).await?;
    }
    for run in session.runs(actions) {
        let statement = session
            .statement("INSERT INTO search_paths (action_key, path, status, by_user, by_tool, by_both)")
            .values(run, |row, (key, it)| {
                let FilterKeys { by_user, by_tool, by_both, .. } = it.filter_keys;
                row.bind(key.clone()).bind(it.path.clone()).bind(it.flags).bind(by_user).bind(by_tool).bind(by_both)
            })
            .sql(" ON CONFLICT (action_key) DO UPDATE SET path = excluded.path, status = excluded.status,")
            .sql(" by_user = excluded.by_user, by_tool = excluded.by_tool, by_both = excluded.by_both");
        statement.execute(session).await?;
    }
    Ok(())
}

async fn read_tail(session: &mut Session, stream_key: i64) -> Result<Tail, StoreError> {
    let select = session.statement("SELECT name, first_event, next_event, ").sql(UNSEARCHABLE);
    let stream = select.sql(" FROM streams WHERE stream_key = ").bind(stream_key).fetch(session).await?.pop();
    let (name, first, head, from): (String, i64, i64, i64) = stream.unwrap_or_default();
    let mut to = head.min(from.max(first) + EVENTS_PER_STEP);

    // An administrator's change has no mark, and of the other stream only a preview or a refusal can have terms.
    let select =
        session.statement("SELECT sequence, action_key, body FROM events WHERE stream_key = ").bind(stream_key);
    let mut select = select.sql(" AND sequence >= ").bind(from).sql(" AND sequence < ").bind(to).sql(" AND ");
    select = match Stream::from_name(&name) {
        Some(Stream::Changes) => select.sql("mark IS NOT NULL"),
        _ => {
            let statuses = [ActionStatus::Previewed as i64, ActionStatus::Refused as i64];
            select.sql(STATUS_OF_MARK).among(statuses)
        }
    };
    let select = select.sql(" ORDER BY sequence LIMIT ").bind(BODIES_PER_STEP as i64);
    let events: Vec<(i64, Vec<u8>, Vec<u8>)> = select.fetch(session).await?;
    if let Some((last, ..)) = events.get(BODIES_PER_STEP - 1) {
        to = last + 1;
    }
    let actions = events.into_iter().filter_map(|(_, key, body)| Some((key, summary_in(&body)?))).collect();
    Ok(Tail { from, to, head, actions })
}

/// `None` for an event with no terms, and for a damaged one, so that it holds up no other.
fn summary_in(body: &[u8]) -> Option<Summary> {
    let event: Event = record::decode(body).ok()?;
    Some(summary(event.stream(), &event.action?)).filter(|summary| !summary.terms.is_empty())
}

/// Removes the rows of actions that are trimmed. Each is given as its key and the body of its last event.
pub async fn remove_terms(session: &mut Session, actions: Vec<(&[u8], &[u8])>) -> Result<(), StoreError> {
    let (mut by_term, mut all) = (BTreeMap::<i64, Vec<Vec<u8>>>::new(), Vec::new());
    for (key, summary) in actions.into_iter().filter_map(|(key, body)| Some((key, summary_in(body)?))) {
        for term in summary.terms {
            by_term.entry(term).or_default().push(key.into());
        }
        all.push(key.to_vec());
    }
    for (term, keys) in by_term {
        let delete = session.statement("DELETE FROM search_terms WHERE term = ").bind(term);
        delete.sql(" AND action_key").among(keys).execute(session).await?;
    }
    if !all.is_empty() {
        let delete = session.statement("DELETE FROM search_paths WHERE action_key");
        delete.among(all).execute(session).await?;
    }
    Ok(())
}
