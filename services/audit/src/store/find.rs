//! Finds the actions that a search matches, by whichever index has the fewest rows to sift.

use std::cmp::Reverse;

use toolgate_store::Statement;

use super::{StoreError, read::LATEST_EVENT, session::Session};
use crate::{
    keys::ActionKey,
    search::{Paths, Range, Search},
    terms::{Wanted, end_of_path},
};

/// Up to this many actions are each looked up among the terms. Sifting a term's own rows is cheaper, row for row.
const MOST_LOOK_UPS: i64 = 5_000;
/// How many of a term's rows are sifted for each place on a page, and in all. Matches that are rarer than that are few
/// enough to be read by their paths and sorted.
const SIFTED_PER_MATCH: i64 = 50;
pub const MOST_SIFTED: i64 = 16_000;

/// An action's key, and the size of its latest event.
pub type Found = (Vec<u8>, Option<i64>);
type Key = (Vec<u8>,);

/// Newest first, with one more than a page holds.
pub async fn find(session: &mut Session, search: &Search) -> Result<Vec<Found>, StoreError> {
    let keys = match (search.wanted, &search.paths) {
        (Some(wanted), Some(paths)) => by_term_or_path(session, search, wanted, paths).await?,
        (Some(wanted), None) if !has_few_in_ranges(session, search).await? => {
            by_term(session.statement(""), search, wanted, search.from.to_bytes()).fetch(session).await?
        }
        _ => return in_ranges(session, search).fetch(session).await,
    };
    with_sizes(session, keys).await
}

async fn by_term_or_path(
    session: &mut Session,
    search: &Search,
    wanted: Wanted,
    paths: &Paths,
) -> Result<Vec<Key>, StoreError> {
    let sifted = (SIFTED_PER_MATCH * search.page_size as i64).min(MOST_SIFTED);
    let (from, is_whole) = start_of_newest(session, search, wanted, sifted).await?;
    let keys = by_term(session.statement(""), search, wanted, from).fetch(session).await?;
    if is_whole || keys.len() > search.page_size {
        return Ok(keys);
    }
    by_path(session, search, paths).fetch(session).await
}

/// The key from which a term has its newest `rows` within the search, and whether those are all that it has.
pub async fn start_of_newest(
    session: &mut Session,
    search: &Search,
    wanted: Wanted,
    rows: i64,
) -> Result<(Vec<u8>, bool), StoreError> {
    let select = under_term(session.statement(""), search, wanted, search.from.to_bytes());
    let select = select.sql(" ORDER BY action_key DESC LIMIT 1 OFFSET ").bind(rows);
    let oldest: Option<Key> = select.fetch(session).await?.pop();
    Ok(oldest.map_or_else(|| (search.from.to_bytes(), true), |(key,)| (key, false)))
}

pub async fn has_few_in_ranges(session: &mut Session, search: &Search) -> Result<bool, StoreError> {
    let mut left = MOST_LOOK_UPS;
    for range in search.ranges.iter().filter(|_| search.is_narrowed) {
        // Only these ranges know of chats.
        if range.residual.is_some() {
            return Ok(true);
        }
        let select = newest(session.statement("SELECT COUNT(*) FROM (SELECT action_key"), range.indexed, search.before);
        let counted = in_order(select, range, left + 1).sql(") AS counted").fetch(session).await?.pop();
        left -= counted.map_or(0, |(count,): (i64,)| count);
        if left < 0 {
            return Ok(false);
        }
    }
    Ok(search.is_narrowed)
}

/// Given `column = value`, PostgreSQL may walk the primary key in the hope of early matches. A range of pairs, in their
/// order, leaves it only the column's index. It would not stop at a lower bound that is a pair, so there is none.
pub fn newest(select: Statement, (column, value): (&str, i64), before: ActionKey) -> Statement {
    let select = select.sql(&format!(" FROM actions WHERE {column} >= ")).bind(value);
    select.sql(&format!(" AND ({column}, action_key) < (")).bind(value).bind(before.to_bytes()).sql(")")
}

fn in_order(select: Statement, Range { indexed: (column, _), .. }: &Range, limit: i64) -> Statement {
    select.sql(&format!(" ORDER BY {column} DESC, action_key DESC LIMIT ")).bind(limit)
}

/// Ends `select` with a range's newest matches. Those from before the search's start are among them.
pub fn in_range(select: Statement, range: &Range, search: &Search, limit: i64) -> Statement {
    let mut select = newest(select, range.indexed, search.before);
    if let Some((other, value)) = range.residual {
        // Adding 0 stops the planner from using that column's index.
        select = select.sql(&format!(" AND {other} + 0 = ")).bind(value);
    }
    if let Some(Wanted { term, flags, .. }) = search.wanted {
        select = select.sql(" AND (SELECT flags & ").bind(flags);
        select = select.sql(" FROM search_terms t WHERE t.action_key = actions.action_key AND term = ");
        select = select.bind(term).sql(") = ").bind(flags);
    }
    in_order(select, range, limit)
}

fn in_ranges(session: &Session, search: &Search) -> Statement {
    let limit = search.page_size as i64 + 1;
    let select = session.statement("SELECT action_key, (SELECT CAST(length(body) AS BIGINT)");
    let mut statement = select.sql(LATEST_EVENT).sql(" FROM (SELECT * FROM (");
    for (index, range) in search.ranges.iter().enumerate() {
        statement = statement.sql(if index == 0 { "" } else { " UNION ALL " });
        statement = statement.sql("SELECT * FROM (SELECT action_key, stream_key, last_event");
        statement = in_range(statement, range, search, limit).sql(") AS newest");
    }
    let statement = statement.sql(") AS merged WHERE action_key >= ").bind(search.from.to_bytes());
    statement.sql(" ORDER BY action_key DESC LIMIT ").bind(limit).sql(") AS a ORDER BY action_key DESC")
}

fn under_term(start: Statement, search: &Search, wanted: Wanted, from: Vec<u8>) -> Statement {
    let select = start.sql("SELECT action_key FROM search_terms WHERE term = ").bind(wanted.term);
    select.sql(" AND action_key >= ").bind(from).sql(" AND action_key < ").bind(search.before.to_bytes())
}

pub fn by_term(start: Statement, search: &Search, wanted: Wanted, from: Vec<u8>) -> Statement {
    let mut select = under_term(start, search, wanted, from);
    for (column, key) in [(" AND user_key = ", wanted.user_key), (" AND tool_key = ", wanted.tool_key)] {
        if key.is_some() {
            select = select.sql(column).bind(key);
        }
    }
    select = select.sql(" AND flags & ").bind(wanted.flags).sql(" = ").bind(wanted.flags);
    select.sql(" ORDER BY action_key DESC LIMIT ").bind(search.page_size as i64 + 1)
}

/// The order and limit leave the planner only the column's index. Read backwards, it gives each path's newest action
/// first, so a sort by time can drop most rows at once.
pub fn under_path(start: Statement, search: &Search, paths: &Paths, limit: i64) -> Statement {
    let Paths { column, values, start: path } = paths;
    let select = start.sql("SELECT action_key FROM search_paths WHERE ");
    let select = select.sql(column).among(values.iter().copied());
    let select = select.sql(" AND path >= ").bind(path.clone()).sql(" AND path < ").bind(end_of_path(path));
    let select = select.sql(" AND action_key >= ").bind(search.from.to_bytes());
    let select = select.sql(" AND action_key < ").bind(search.before.to_bytes());
    select.sql(&format!(" ORDER BY {column} DESC, path DESC LIMIT ")).bind(limit)
}

fn by_path(session: &Session, search: &Search, paths: &Paths) -> Statement {
    let select = under_path(session.statement("SELECT action_key FROM ("), search, paths, i64::MAX);
    select.sql(") AS matches ORDER BY action_key DESC LIMIT ").bind(search.page_size as i64 + 1)
}

async fn with_sizes(session: &mut Session, keys: Vec<Key>) -> Result<Vec<Found>, StoreError> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let select = session.statement("SELECT action_key, (SELECT CAST(length(body) AS BIGINT)").sql(LATEST_EVENT);
    let select = select.sql(" FROM actions a WHERE action_key").among(keys.into_iter().map(|(key,)| key));
    let mut found: Vec<Found> = select.fetch(session).await?;
    found.sort_by_cached_key(|(key, _)| Reverse(key.clone()));
    Ok(found)
}
