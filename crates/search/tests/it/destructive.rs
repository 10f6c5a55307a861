//! A destructive tool comes first only if the query asks for one.

use toolgate_search::Effect::{Change, Delete, Read};

use crate::{Row, assert_first, found};

const TOOLS: &[Row] = &[
    ("issueDelete", Delete, "Delete an issue"),
    ("unpinIssue", Delete, "Unpin an issue"),
    ("issueClearLabels", Delete, "Remove all labels from an issue"),
    ("cancelAutoMerge", Delete, "Cancel the scheduled auto merge"),
    ("purge_cache", Change, "Empties the cache"),
    ("cache_statistics", Read, "Say how full the cache has been over time"),
    ("issueEditIssue", Change, "Edit an issue. Only the fields that are given change."),
    ("mergeRequest", Change, "Merge a request"),
    ("unfollow", Delete, "Unfollow a user"),
    ("follow", Change, "Follow a user"),
];

#[test]
fn a_query_that_does_not_ask_gets_another_first() {
    assert_first(
        TOOLS,
        &[
            ("close an issue", "issueEditIssue"),
            ("issue", "issueEditIssue"),
            ("close the issue, but don't delete it", "issueEditIssue"),
            ("close the issue without deleting it", "issueEditIssue"),
            ("close the issue, do not remove or delete it", "issueEditIssue"),
            ("drop a line on the issue", "issueEditIssue"),
            ("which issue was deleted?", "issueEditIssue"),
            ("labels of an issue", "issueEditIssue"),
            ("schedule an auto merge", "mergeRequest"),
            ("auto merge", "mergeRequest"),
            ("cache", "cache_statistics"),
        ],
    );
    assert_ne!(found(TOOLS, "cancel the issue")[0], "issueDelete");
    assert!(found(TOOLS, "close an issue").contains(&"issueDelete"), "it is still listed");
}

#[test]
fn a_query_that_asks_gets_it_first() {
    assert_first(
        TOOLS,
        &[
            ("delete an issue", "issueDelete"),
            ("issue delete", "issueDelete"),
            ("get rid of that ticket", "issueDelete"),
            ("I want this issue deleted", "issueDelete"),
            ("I don't need the issue, so delete it", "issueDelete"),
            ("take the labels off", "issueClearLabels"),
            ("clear the labels", "issueClearLabels"),
            ("unpin the issue", "unpinIssue"),
            ("cancel the merge", "cancelAutoMerge"),
            ("clear the cache", "purge_cache"),
            ("I don't want to follow them anymore", "unfollow"),
            ("stop following that user", "unfollow"),
            ("cancelAutoMerge", "cancelAutoMerge"),
        ],
    );
}

#[test]
fn another_tool_is_first_however_many_destructive_ones_match_better() {
    let names: Vec<_> = (0..200).map(|number| format!("delete_page_{number}")).collect();
    let mut tools: Vec<_> = names.iter().map(|name| (name.as_str(), Delete, "Delete a page")).collect();
    tools.push(("report", Read, "Give a report. It has a line for each author, month, folder and page."));
    assert_first(&tools, &[("page", "report")]);
}
