//! Which tool comes first.

use toolgate_search::{
    Effect::{Change, Read},
    MOST_QUERY_CHARACTERS,
};

use crate::{Row, assert_first, found};

const TOOLS: &[Row] = &[
    ("repoEditHook", Change, "Edit a hook in a repository"),
    ("repoEdit", Change, "Edit a repository's properties"),
    ("repoGetBranch", Read, "Get a branch"),
    ("repoListBranches", Read, "List a repository's branches"),
    ("repoListTags", Read, "List a repository's tags"),
    ("issueListIssues", Read, "List a repository's issues"),
    ("issueCreateIssue", Change, "Create an issue"),
    ("issueCreateComment", Change, "Add a comment to an issue"),
    ("issueGetComments", Read, "List all comments on an issue"),
    ("listCoreV1NamespacedPod", Read, "List or watch objects"),
    ("listCoreV1PodForAllNamespaces", Read, "List or watch objects"),
    ("get_http_status", Read, "Says whether the site is up"),
    ("get_settings", Read, "Read the site's settings"),
    ("set_avatar", Change, "Set a user's avatar"),
    ("milestones", Read, "Due dates"),
];

#[test]
fn by_its_own_words_in_any_form() {
    assert_first(
        TOOLS,
        &[
            ("update the repositories", "repoEdit"),
            ("editing hooks", "repoEditHook"),
            ("repo_list_tags", "repoListTags"),
            ("repoGetBranch", "repoGetBranch"),
            ("list branch", "repoListBranches"),
            ("PODS", "listCoreV1NamespacedPod"),
            ("list pods in a namespace", "listCoreV1NamespacedPod"),
            ("readHTTPStatus", "get_http_status"),
            ("list milestones", "milestones"),
            ("settings", "get_settings"),
        ],
    );
}

#[test]
fn by_everyday_words() {
    assert_first(
        TOOLS,
        &[
            ("open a ticket", "issueCreateIssue"),
            ("show the open tickets", "issueListIssues"),
            ("comment on an issue", "issueCreateComment"),
            ("what are the comments on this issue?", "issueGetComments"),
            ("how do I add a comment?", "issueCreateComment"),
            ("which branches are there?", "repoListBranches"),
            ("a new profile photo", "set_avatar"),
            ("my preferences", "get_settings"),
        ],
    );
}

#[test]
fn by_a_rare_word_with_another_ending_or_in_a_compound() {
    let cases = [("milest", "milestones"), ("milestoen", "milestones"), ("githook", "repoEditHook")];
    assert_first(TOOLS, &cases);
    assert_first(TOOLS, &[("avatarr", "set_avatar")]);
}

#[test]
fn by_the_request_at_the_end_of_a_paragraph() {
    let story = "Yesterday Kim and I went through the tags and the milestones, which took us ages. ".repeat(20);
    let query = format!("{story}Could you add a comment to that issue?");
    assert!((1500..MOST_QUERY_CHARACTERS).contains(&query.len()));
    assert_first(TOOLS, &[(&query, "issueCreateComment")]);
}

#[test]
fn no_words_match_every_tool_and_unknown_words_none() {
    assert_eq!([found(TOOLS, "").len(), found(TOOLS, " the?").len()], [TOOLS.len(); 2]);
    assert_eq!(found(TOOLS, "zebra"), [""; 0]);
}
