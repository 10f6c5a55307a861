//! A request for a page of actions, checked and put in the store's terms.

use tonic::Status;
use toolgate_proto::{ActionStatus, ListActionsRequest};

use crate::{
    entry::{check_workspace, invalid, named},
    keys::{ActionKey, name_key, parse_action_id},
};

const DEFAULT_PAGE_SIZE: u32 = 100;
const MAX_PAGE_SIZE: u32 = 1000;

pub struct Search {
    /// Columns and the values they must have. The first picks the index, which also holds the later ones.
    pub filters: Vec<(&'static str, i64)>,
    pub from: ActionKey,
    /// A page token is the id of the last action given, so later appends cannot shift a page.
    pub before: ActionKey,
    pub page_size: usize,
}

impl TryFrom<ListActionsRequest> for Search {
    type Error = Status;

    fn try_from(request: ListActionsRequest) -> Result<Self, Status> {
        check_workspace(&request.workspace)?;
        let names = [("user_key", &request.user), ("tool_key", &request.tool)];
        let names = names.into_iter().filter(|(_, name)| !name.is_empty());
        let mut filters: Vec<_> = names.map(|(column, name)| (column, name_key(name))).collect();
        if request.status != 0 {
            filters.push(("status", named::<ActionStatus>("status", request.status)? as i64));
        }
        let since = request.since.unwrap_or_default();
        let since_ms = since.seconds.saturating_mul(1000).saturating_add(i64::from(since.nanos) / 1_000_000);
        let before = match request.page_token.as_str() {
            "" => u128::MAX,
            token => parse_action_id(token).ok_or_else(|| invalid("page_token", "must come from the page before"))?,
        };
        let page_size = if request.page_size == 0 { DEFAULT_PAGE_SIZE } else { request.page_size.min(MAX_PAGE_SIZE) };
        Ok(Self {
            filters,
            from: ActionKey::first_at(&request.workspace, u64::try_from(since_ms).unwrap_or(0)),
            before: ActionKey::new(&request.workspace, before),
            page_size: page_size as usize,
        })
    }
}
