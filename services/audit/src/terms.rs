//! The terms under which an action is found by its target, its approvers and the groups that were asked.
//!
//! Each combination of an approver and a path has a term, so that a search for both reads one range. An action's later
//! events have all the terms of its earlier ones.

use percent_encoding::percent_decode_str;
use toolgate_proto::{Action, ActionStatus, Effect, ListActionsRequest, Named, Source, Stream};

use crate::keys::{FilterKeys, name_key};

/// Of a deeper path, only this many leading segments can be searched for.
pub const MOST_SEGMENTS: usize = 12;
/// Bit 0 is free, as no status has that number.
const IS_CHANGE: i64 = 1;
const IS_APPROVED: i64 = 1 << ActionStatus::Approved as i64;

/// All that an action is found by.
pub struct Summary {
    pub terms: Vec<i64>,
    pub user_key: i64,
    pub tool_key: i64,
    pub flags: i64,
    pub path: Vec<u8>,
    pub filter_keys: FilterKeys,
}

/// The rows that a search wants.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub term: i64,
    pub user_key: Option<i64>,
    pub tool_key: Option<i64>,
    /// A match has all of these.
    pub flags: i64,
}

/// Many apps ignore the case of letters in a path, its escapes and its empty segments, so a search does too.
pub fn segments(path: &str) -> Vec<String> {
    let path = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
    path.split('/').filter(|segment| !segment.is_empty()).map(String::from).collect()
}

fn path_of(action: &Action) -> Option<Vec<String>> {
    action.target.split_once(' ').map(|(_, path)| segments(path))
}

/// The key of a path begins with that of each path above it, and all of them with the key of no path.
pub fn path_key(workspace: &str, segments: Option<&[String]>) -> Vec<u8> {
    let names = segments.into_iter().flat_map(|it| ["/"].into_iter().chain(it.iter().map(String::as_str)));
    let names = [workspace].into_iter().chain(names.take(1 + MOST_SEGMENTS));
    names.flat_map(|name| name_key(name).to_be_bytes()).collect()
}

/// A key greater than that of a path and of all below it.
pub fn end_of_path(key: &[u8]) -> Vec<u8> {
    [key, &[u8::MAX; size_of::<i64>() + 1]].concat()
}

fn term(approver: &str, place: &str) -> i64 {
    name_key(&[approver, place].join("\n"))
}

fn of_path(segments: &[String]) -> String {
    format!("/{}", segments.join("/"))
}

/// Records from before `effect` have none, and only a change could be in this stream then.
fn is_of_change(stream: Stream, action: &Action) -> bool {
    stream == Stream::Changes && action.source() != Source::Admin && action.effect() != Effect::Read
}

fn terms(stream: Stream, action: &Action) -> Vec<i64> {
    let mut places = Vec::new();
    if let Some(path) = path_of(action) {
        places.extend((0..=MOST_SEGMENTS).filter_map(|length| path.get(..length)).map(of_path));
    }
    let mut terms: Vec<_> = places.iter().map(|place| term("", place)).collect();
    for approver in action.all_approvers() {
        terms.extend(places.iter().map(|place| term(approver, place)).chain([term(approver, "")]));
    }
    terms.extend(action.asked_groups.iter().map(|group| term(group, "asked")));
    terms.extend(is_of_change(stream, action).then(|| term("", "changes")));
    let is_approved = action.status() == ActionStatus::Approved || !action.all_approvers().is_empty();
    terms.extend(is_approved.then(|| term("", "approved")));
    terms.sort_unstable();
    terms.dedup();
    terms
}

pub fn summary(stream: Stream, action: &Action) -> Summary {
    use ActionStatus::{Errored, Previewed, Unknown};
    let was_approved = matches!(action.status(), Errored | Unknown) && !action.approved_by.is_empty();
    let is_change = is_of_change(stream, action) && action.status() != Previewed;
    let flags = (1 << action.status() as i64) | (i64::from(was_approved) * IS_APPROVED) | i64::from(is_change);
    Summary {
        terms: terms(stream, action),
        user_key: name_key(&action.user),
        tool_key: name_key(&action.tool),
        flags,
        path: path_key(&action.workspace, path_of(action).as_deref()),
        filter_keys: FilterKeys::new(&action.user, &action.tool, "", flags),
    }
}

impl Wanted {
    /// `None` if the indexes of `actions` can answer the request alone.
    pub fn by(request: &ListActionsRequest) -> Option<Self> {
        let ListActionsRequest { user, tool, target, changes, approved_by, asked_group, .. } = request;
        let term = match request.status() {
            _ if !asked_group.is_empty() => term(asked_group, "asked"),
            _ if !target.is_empty() => term(approved_by, &of_path(&segments(target))),
            _ if !approved_by.is_empty() => term(approved_by, ""),
            ActionStatus::Approved => term("", "approved"),
            _ if *changes => term("", "changes"),
            _ => return None,
        };
        let key = |name: &str| (!name.is_empty()).then(|| name_key(name));
        let flags = ((1 << request.status() as i64) & !IS_CHANGE) | i64::from(*changes);
        Some(Self { term, user_key: key(user), tool_key: key(tool), flags })
    }

    /// Every value that a match's flags can have.
    pub fn possible_flags(self) -> impl Iterator<Item = i64> {
        let statuses = ActionStatus::ALL.iter().map(|status| 1 << *status as i64);
        let after_approval = [ActionStatus::Errored, ActionStatus::Unknown].map(|it| (1 << it as i64) | IS_APPROVED);
        let all = statuses.chain(after_approval).flat_map(|flags| [flags, flags | IS_CHANGE]);
        all.filter(move |flags| flags & self.flags == self.flags)
    }
}

/// Whether a list would find an action that stands as in this event, whatever its time and chat.
pub fn matches(request: &ListActionsRequest, stream: Stream, action: &Action) -> bool {
    let is_met = |wanted: &str, value: &str| wanted.is_empty() || wanted == value;
    let has_status = match Wanted::by(request) {
        Some(Wanted { term, flags, .. }) => {
            let summary = summary(stream, action);
            summary.terms.contains(&term) && summary.flags & flags == flags
        }
        None => request.status() == ActionStatus::Unspecified || request.status == action.status,
    };
    has_status && is_met(&request.user, &action.user) && is_met(&request.tool, &action.tool)
}
