//! A request for a page of actions, checked and put in the store's terms.

use tonic::Status;
use toolgate_domain::ActionStatus::{self, Approved, Errored, Unknown};
use toolgate_proto::{self as pb, ListActionsRequest, Timestamp};

use crate::{
    entry::{check_workspace, invalid, unknown_value},
    keys::{ActionKey, FilterKeys, name_key, status_number, stream_key},
    terms::{MOST_SEGMENTS, Wanted, path_key, segments},
};

const DEFAULT_PAGE_SIZE: u32 = 100;
pub const MAX_PAGE_SIZE: u32 = 1000;

/// A column, and the value that a match has there.
type Condition = (&'static str, i64);

pub struct Range {
    pub indexed: Condition,
    /// Checked on each row of the index's range.
    pub residual: Option<Condition>,
}

/// The rows of `search_paths` that match.
pub struct Paths {
    pub column: &'static str,
    pub values: Vec<i64>,
    pub start: Vec<u8>,
}

/// The plain reads that match.
pub struct Reads {
    pub stream_key: i64,
    pub user_key: Option<i64>,
    pub tool_key: Option<i64>,
    /// Action keys.
    pub from: Vec<u8>,
    pub before: Vec<u8>,
}

pub struct Search {
    pub workspace: String,
    /// One for each status that is wanted.
    pub ranges: Vec<Range>,
    /// Whether they leave out any action.
    pub is_narrowed: bool,
    /// Set if a match must also be among the terms.
    pub wanted: Option<Wanted>,
    /// Set beside `wanted`, unless the search is for an approver, a group or a chat.
    pub paths: Option<Paths>,
    /// `None` if no plain read can match.
    pub reads: Option<Reads>,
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
        check_terms(&request)?;
        let may_match = |status: &ActionStatus| match wanted {
            Some(Approved) => matches!(status, Approved | Errored | Unknown),
            wanted => wanted.is_none_or(|wanted| wanted == *status),
        };
        let statuses = ActionStatus::ALL.into_iter().filter(may_match);
        let ranges = statuses.map(|status| range(&request, status_number(status))).collect();
        let before = match request.page_token.as_str() {
            "" => ActionKey::end_of(&request.workspace),
            token => {
                let id = token.parse().map_err(|_| invalid("page_token", "must come from the page before"))?;
                ActionKey::new(&request.workspace, id)
            }
        };
        let page_size = if request.page_size == 0 { DEFAULT_PAGE_SIZE } else { request.page_size.min(MAX_PAGE_SIZE) };
        let terms = Wanted::by(&request);
        let from = first_at(&request.workspace, request.since.unwrap_or_default());
        let before = request.until.map_or(before, |until| before.min(first_at(&request.workspace, until)));
        let key = |name: &str| (!name.is_empty()).then(|| name_key(name));
        let has_reads = terms.is_none() && request.session_id.is_empty() && may_match(&ActionStatus::AutoRun);
        Ok(Self {
            reads: has_reads.then(|| Reads {
                stream_key: stream_key(&request.workspace, pb::Stream::Others),
                user_key: key(&request.user),
                tool_key: key(&request.tool),
                from: from.to_bytes(),
                before: before.to_bytes(),
            }),
            ranges,
            is_narrowed: wanted.is_some()
                || [&request.user, &request.tool, &request.session_id].iter().any(|name| !name.is_empty()),
            wanted: terms,
            paths: terms.and_then(|terms| paths(&request, terms)),
            from,
            before,
            page_size: page_size as usize,
            workspace: request.workspace,
        })
    }
}

fn first_at(workspace: &str, time: Timestamp) -> ActionKey {
    let unix_ms = time.seconds.saturating_mul(1000).saturating_add(i64::from(time.nanos) / 1_000_000);
    ActionKey::first_at(workspace, u64::try_from(unix_ms).unwrap_or(0))
}

/// Refuses a search that the terms cannot answer, since it would wrongly find nothing.
pub fn check_terms(
    ListActionsRequest { target, approved_by, asked_group, .. }: &ListActionsRequest,
) -> Result<(), Status> {
    if !target.is_empty() && (!target.starts_with('/') || target.contains('?')) {
        return Err(invalid("target", "must be a path with no method, host or query, such as /repos/acme/api"));
    }
    if target.ends_with("/*") {
        return Err(invalid("target", "matches all below a path already; leave out the `*`"));
    }
    if segments(target).len() > MOST_SEGMENTS {
        return Err(invalid("target", &format!("must have at most {MOST_SEGMENTS} segments; give the path's start")));
    }
    match asked_group.is_empty() || (target.is_empty() && approved_by.is_empty()) {
        true => Ok(()),
        false => Err(invalid("asked_group", "cannot be combined with target or approved_by")),
    }
}

fn paths(request: &ListActionsRequest, wanted: Wanted) -> Option<Paths> {
    let ListActionsRequest { workspace, target, approved_by, asked_group, session_id, .. } = request;
    if [approved_by, asked_group, session_id].iter().any(|name| !name.is_empty()) {
        return None;
    }
    let conditions: Vec<_> = wanted.possible_flags().map(|flags| range(request, flags).indexed).collect();
    Some(Paths {
        column: conditions.first()?.0,
        values: conditions.iter().map(|(_, value)| *value).collect(),
        start: path_key(workspace, (!target.is_empty()).then(|| segments(target)).as_deref()),
    })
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
