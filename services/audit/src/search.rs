//! A request for a page of actions, checked and put in the store's terms.

use tonic::Status;
use toolgate_domain::ActionStatus;
use toolgate_proto::{self as pb, ListActionsRequest};

use crate::{
    entry::{check_workspace, invalid, unknown_value},
    keys::{ActionKey, FilterKeys, status_number},
};

const DEFAULT_PAGE_SIZE: u32 = 100;
const MAX_PAGE_SIZE: u32 = 1000;

/// A column, and the value that a match has there.
type Condition = (&'static str, i64);

pub struct Range {
    pub indexed: Condition,
    /// Checked on each row of the index's range.
    pub residual: Option<Condition>,
}

pub struct Search {
    pub workspace: String,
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
        let wanted = pb::ActionStatus::decode_optional(request.status);
        let wanted = wanted.map_err(|_| unknown_value::<pb::ActionStatus>("status"))?;
        let statuses = ActionStatus::ALL.into_iter().filter(|&status| wanted.is_none_or(|wanted| wanted == status));
        let ranges = statuses.map(|status| range(&request, status_number(status))).collect();
        let since = request.since.unwrap_or_default();
        let since_ms = since.seconds.saturating_mul(1000).saturating_add(i64::from(since.nanos) / 1_000_000);
        let before = match request.page_token.as_str() {
            "" => ActionKey::end_of(&request.workspace),
            token => {
                let id = token.parse().map_err(|_| invalid("page_token", "must come from the page before"))?;
                ActionKey::new(&request.workspace, id)
            }
        };
        let page_size = if request.page_size == 0 { DEFAULT_PAGE_SIZE } else { request.page_size.min(MAX_PAGE_SIZE) };
        Ok(Self {
            ranges,
            from: ActionKey::first_at(&request.workspace, u64::try_from(since_ms).unwrap_or(0)),
            before,
            page_size: page_size as usize,
            workspace: request.workspace,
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
        Some(session) => Range { indexed: ("by_session", session), residual: Some(others) },
        None => Range { indexed: others, residual: None },
    }
}
