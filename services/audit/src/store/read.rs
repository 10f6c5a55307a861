//! Reads the log: pages of actions, and one action's history.

use std::collections::HashMap;

use toolgate_clock::from_unix_ms;
use toolgate_proof::TRIM_USER;
use toolgate_proto::{Action, ActionStatus, Event, ListActionsResponse, Source, Stream};

use super::{
    Store, StoreError,
    body::unpack,
    find::{Found, find},
    find_reads::{find_reads, stored_reads},
    session::Session,
    stored_key,
};
use crate::{
    entry::MAX_PLAIN_READ_BYTES,
    keys::{ActionKey, stream_key},
    record,
    search::{Reads, Search},
};

/// A page stays under the 4 MiB that gRPC clients take by default, unless its one action is larger.
const PAGE_BYTES: i64 = 3 << 20;

/// Follows `actions a` to its latest event. As a subquery it is one index look-up, whatever the planner thinks.
pub(super) const LATEST_EVENT: &str = " FROM events e WHERE e.stream_key = a.stream_key AND e.sequence = a.last_event)";

impl Store {
    pub async fn count_pending(&self) -> Result<i64, StoreError> {
        self.read(async move |mut session| {
            let select = session.statement("SELECT COUNT(*) FROM actions WHERE status = ");
            let rows: Vec<(i64,)> = select.bind(ActionStatus::Pending as i64).fetch(&mut session).await?;
            session.commit().await?;
            Ok(rows.first().map_or(0, |(count,)| *count))
        })
        .await
    }

    pub async fn list(&self, search: Search) -> Result<ListActionsResponse, StoreError> {
        if search.wanted.is_some() {
            self.catch_up(&search.workspace).await?;
        }
        self.read(async move |mut session| {
            let mut found = find(&mut session, &search).await?;
            let mut reads = HashMap::new();
            if let Some(wanted) = &search.reads {
                reads.extend(find_reads(&mut session, wanted, search.page_size + 1).await?);
                found.extend(reads.keys().map(|key| (key.clone(), Some(MAX_PLAIN_READ_BYTES as i64))));
                found.sort_by(|one, other| other.cmp(one));
                found.dedup_by(|one, other| one.0 == other.0);
            }
            let keys = one_page(&found, search.page_size)?;
            let sequences = keys.iter().filter_map(|key| reads.get(&key.to_bytes()).copied()).collect();
            let stream_key = stream_key(&search.workspace, Stream::Others);
            let mut bodies = by_key(stored_reads(&mut session, stream_key, sequences).await?)?;
            bodies.extend(latest_bodies(&mut session, &keys).await?);
            session.commit().await?;

            let mut decode = |key: &ActionKey| record::decode(&bodies.remove(key)?).ok()?.action;
            let actions: Vec<_> =
                keys.iter().map(|key| decode(key).unwrap_or_else(|| damaged(*key, &search.workspace))).collect();
            let last = actions.last().filter(|_| found.len() > keys.len());
            let next_page_token = last.map(|last| last.id.clone()).unwrap_or_default();
            Ok(ListActionsResponse { next_page_token, actions, count: None })
        })
        .await
    }

    /// Oldest first, less any that have been trimmed.
    pub async fn history(&self, workspace: &str, key: ActionKey) -> Result<Vec<Event>, StoreError> {
        let stream_key = stream_key(workspace, Stream::Others);
        self.look_up(async move |mut session| {
            let statement = session
                .statement("WITH RECURSIVE chain (stream_key, sequence) AS (")
                .sql("SELECT stream_key, last_event FROM actions WHERE action_key = ")
                .bind(key.to_bytes())
                .sql(
                    " UNION ALL SELECT c.stream_key, \
                     (SELECT previous FROM events e WHERE e.stream_key = c.stream_key AND e.sequence = c.sequence) \
                     FROM chain c WHERE c.sequence >= 0) \
                     SELECT (SELECT body FROM events e WHERE e.stream_key = c.stream_key AND e.sequence = c.sequence) \
                     FROM chain c",
                );
            let mut bodies: Vec<(Option<Vec<u8>>,)> = statement.fetch(&mut session).await?;
            if bodies.is_empty() {
                let (from, before) = (key.to_bytes(), [key.to_bytes(), vec![0]].concat());
                let read = Reads { stream_key, user_key: None, tool_key: None, from, before };
                let found = find_reads(&mut session, &read, 1).await?.into_iter().map(|(_, sequence)| sequence);
                let stored = stored_reads(&mut session, stream_key, found.collect()).await?;
                bodies.extend(stored.into_iter().map(|(_, stored)| (stored.map(unpack),)));
            }
            session.commit().await?;

            let bodies = bodies.into_iter().filter_map(|(body,)| body);
            let mut events = bodies.map(|body| record::decode(&body)).collect::<Result<Vec<_>, _>>()?;
            events.sort_by_key(|event| event.sequence);
            Ok(events)
        })
        .await
    }
}

pub(super) fn one_page(found: &[Found], page_size: usize) -> Result<Vec<ActionKey>, StoreError> {
    let (mut keys, mut total) = (Vec::new(), 0);
    for (key, bytes) in found.iter().take(page_size) {
        total += bytes.unwrap_or(0);
        if total > PAGE_BYTES && !keys.is_empty() {
            break;
        }
        keys.push(stored_key(key)?);
    }
    Ok(keys)
}

/// Stands in a list for an action whose latest event cannot be read, so that it hides neither itself nor the others.
fn damaged(key: ActionKey, workspace: &str) -> Action {
    Action {
        id: key.id(),
        time: Some(from_unix_ms(key.unix_ms()).into()),
        source: Source::Admin.into(),
        workspace: workspace.into(),
        user: TRIM_USER.into(),
        tool: "(damaged)".into(),
        status: ActionStatus::Unknown.into(),
        result_summary: "this action's record in the store is damaged, and cannot be read".into(),
        ..Action::default()
    }
}

pub async fn latest_events(session: &mut Session, keys: &[ActionKey]) -> Result<HashMap<ActionKey, Event>, StoreError> {
    latest_bodies(session, keys).await?.into_iter().map(|(key, body)| Ok((key, record::decode(&body)?))).collect()
}

pub(super) async fn latest_bodies(
    session: &mut Session,
    keys: &[ActionKey],
) -> Result<HashMap<ActionKey, Vec<u8>>, StoreError> {
    if keys.is_empty() {
        return Ok(HashMap::new());
    }
    let select = session.statement("SELECT action_key, (SELECT body").sql(LATEST_EVENT);
    let rows: Vec<(Vec<u8>, Option<Vec<u8>>)> =
        select.sql(" FROM actions a WHERE action_key").among(keys).fetch(session).await?;
    by_key(rows)
}

fn by_key(rows: Vec<(Vec<u8>, Option<Vec<u8>>)>) -> Result<HashMap<ActionKey, Vec<u8>>, StoreError> {
    rows.into_iter().map(|(key, body)| Ok((stored_key(&key)?, unpack(body.unwrap_or_default())))).collect()
}
