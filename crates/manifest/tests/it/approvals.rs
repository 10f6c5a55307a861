//! `target`, `ask` and `notify`.

use crate::{HEAD, parsed, problems};

fn with(keys: &str, request: &str, rest: &str) -> String {
    let tool = format!(
        "  t: {{ description: d, effect: write, input: {{ properties: {{ id: {{ type: string }} }}, required: [id] }}, \
         {keys} request: {{ method: PUT, path: '/p/{{id}}', {request} }} }}"
    );
    format!("{HEAD}{tool}\ngroups: {{ reviewers: {{ scope: full }} }}\n{rest}")
}

#[test]
fn each_mistake_is_named() {
    for (keys, request, rest, words) in [
        ("target: { name: title },", "", "", "`get`"),
        ("target: { get: '/p/{key}' },", "", "", "is not an argument"),
        ("target: { get: /p, query: { a: $key } },", "", "", "is not an argument"),
        ("target: { get: /p, headers: { X-Api-Key: a } },", "", "", "identity"),
        ("target: { get: /p, credential: { body: key } },", "", "", "body"),
        ("target: { get: /p, show: ['items.*'] },", "", "", "one by one"),
        ("target: { get: /p, name: $target.title },", "", "", "write `title`"),
        ("target: { get: /p, link: 'https://{id}.example.com/' },", "", "", "after its host"),
        ("target: { get: /p, link: 'javascript:alert(1)' },", "", "", "full URL"),
        ("target: { get: /p, absent: yes },", "", "", "refuse, ok"),
        ("", "body: { at: $target.revision }", "", "with a `target`"),
        ("ask: [{ when: target.site == 'live' }],", "", "", "target"),
        ("ask: [{ approvers: reveiwers }],", "", "", "`reviewers`"),
        ("ask: [{ count: 2 }],", "", "", "approvers"),
        ("ask: [{ approvers: reviewers, count: 0 }],", "", "", "count"),
        ("", "", "notify: [{ webhook: { env: URL } }]", "secret"),
        ("", "", "notify: [{ slack: 'https://hooks.example.com/a' }]", "env"),
        ("", "", "notify: [{ slack: { env: TOOLGATE_MASTER_KEY } }]", "TOOLGATE_"),
        ("", "", "notify: [{ slack: { env: URL }, on: [parked] }]", "pending, decided"),
    ] {
        let found = problems(&with(keys, request, rest));
        assert!(found.contains(words), "{keys} {request} {rest}: {found}");
    }
}

/// A held call is bound to a digest of its tool's stored form.
#[test]
fn a_tool_with_neither_key_is_stored_without_them() {
    let stored = serde_json::to_value(&parsed(&with("", "", "")).tools["t"]).unwrap();
    assert_eq!([stored.get("target"), stored.get("ask")], [None, None]);
}
