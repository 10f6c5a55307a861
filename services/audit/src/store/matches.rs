//! Counts the actions that a search matches, up to a limit, by the indexes that find them.

use toolgate_proto::MatchCount;

use toolgate_store::Statement;

use super::{
    Store, StoreError,
    find::{MOST_SIFTED, by_term, has_few_in_ranges, in_range, start_of_newest, under_path},
    find_reads::count_reads,
    session::Session,
};
use crate::search::Search;

const MOST_COUNTED: i64 = 10_000;
const COUNT: &str = "SELECT COUNT(*) FROM (";

impl Store {
    /// Call it after `list`, which brings the terms up to date.
    pub async fn count_matches(&self, search: Search) -> Result<MatchCount, StoreError> {
        self.read(async move |mut session| {
            let search = Search { page_size: MOST_COUNTED as usize, ..search };
            let mut found = count(&mut session, &search).await?;
            if let Some(reads) = &search.reads {
                found += count_reads(&mut session, reads, MOST_COUNTED - found).await?;
            }
            session.commit().await?;
            Ok(MatchCount { actions: found.min(MOST_COUNTED).unsigned_abs(), more: found > MOST_COUNTED })
        })
        .await
    }
}

async fn count(session: &mut Session, search: &Search) -> Result<i64, StoreError> {
    match (search.wanted, &search.paths) {
        (Some(wanted), Some(paths)) => {
            let (from, is_whole) = start_of_newest(session, search, wanted, MOST_SIFTED).await?;
            let found = total(by_term(session.statement(COUNT), search, wanted, from), search, session).await?;
            if is_whole || found > MOST_COUNTED {
                return Ok(found);
            }
            total(under_path(session.statement(COUNT), search, paths, MOST_COUNTED + 1), search, session).await
        }
        (Some(wanted), None) if !has_few_in_ranges(session, search).await? => {
            total(by_term(session.statement(COUNT), search, wanted, search.from.to_bytes()), search, session).await
        }
        _ => in_ranges(session, search).await,
    }
}

async fn in_ranges(session: &mut Session, search: &Search) -> Result<i64, StoreError> {
    let mut found = 0;
    for range in &search.ranges {
        let select = session.statement(COUNT).sql("SELECT action_key");
        found += total(in_range(select, range, search, MOST_COUNTED + 1 - found), search, session).await?;
        if found > MOST_COUNTED {
            break;
        }
    }
    Ok(found)
}

/// Ends and runs a statement that begins with [`COUNT`].
async fn total(select: Statement, search: &Search, session: &mut Session) -> Result<i64, StoreError> {
    let select = select.sql(") AS matches WHERE action_key >= ").bind(search.from.to_bytes());
    Ok(select.fetch(session).await?.pop().map_or(0, |(count,): (i64,)| count))
}
