//! A request for a page of actions, checked and put in the store's terms.

use tonic::Status;
use toolgate_proto::{ActionStatus, ListActionsRequest, Named};

use crate::{
    entry::{check_workspace, invalid, named},
    keys::{ActionKey, FilterKeys, parse_action_id},
};

const DEFAULT_PAGE_SIZE: u32 = 100;
const MAX_PAGE_SIZE: u32 = 1000;

/// A column, and the value that a match has there.
type Condition = (&'static str, i64);

pub struct Range {
    pub indexed: Condition,
    /// Checked on each row of the index's range.
    pub sifted: Option<Condition>,
}

pub struct Search {
    /// One for each status that is wanted.
    pub ranges: Vec<Range>,
    pub from: ActionKey,
    /// A page token is the id of the last action given, so later appends cannot shift a page.
    pub before: ActionKey,
    pub page_size: usize,
}

impl TryFrom<ListActionsRequest> for Search {
    type Error = Status;

    fn try_from(request: ListActionsRequest) -> Result<Self, Status> {
        check_workspace(&request.workspace)?;
        let statuses = match request.status {
            0 => ActionStatus::ALL,
            number => &[named("status", number)?],
        };
        let ranges = statuses.iter().map(|&status| range(&request, status as i64)).collect();
        let since = request.since.unwrap_or_default();
        let since_ms = since.seconds.saturating_mul(1000).saturating_add(i64::from(since.nanos) / 1_000_000);
        let before = match request.page_token.as_str() {
            "" => u128::MAX,
            token => parse_action_id(token).ok_or_else(|| invalid("page_token", "must come from the page before"))?,
        };
        let page_size = if request.page_size == 0 { DEFAULT_PAGE_SIZE } else { request.page_size.min(MAX_PAGE_SIZE) };
        Ok(Self {
            ranges,
            from: ActionKey::first_at(&request.workspace, u64::try_from(since_ms).unwrap_or(0)),
            before: ActionKey::new(&request.workspace, before),
            page_size: page_size as usize,
        })
    }
}

fn range(request: &ListActionsRequest, status: i64) -> Range {
    let (user, tool) = (request.user.as_str(), request.tool.as_str());
    let keys = FilterKeys::new(user, tool, &request.session_id, status);
    let others = match (user, tool) {
        ("", "") => ("status", status),
        (_, "") => ("by_user", keys.by_user),
        ("", _) => ("by_tool", keys.by_tool),
        (_, _) => ("by_both", keys.by_both),
    };
    match keys.by_session {
        Some(session) => Range { indexed: ("by_session", session), sifted: Some(others) },
        None => Range { indexed: others, sifted: None },
    }
}
