//! `toolgate test`, which needs no server, data folder or network.

use serde_json::json;

use crate::harness::{Output, toolgate};

const MANIFEST: &str = "workspace: acme
upstreams:
  cms: { url: 'https://cms.example.com/api', identity: { type: credential } }
tools:
  edit:
    description: Edit a draft.
    effect: write
    input: { properties: { id: { type: integer }, title: { type: string } }, required: [id] }
    require:
      - { that: now.getDayOfWeek() != 0, else: Not on Sundays. }
      - { get: '/pages/{id}?view=edit', that: response.status == 'draft', else: It is not a draft. }
    request: { method: PUT, path: '/pages/{id}', body: { title: $title } }
    result: { drop: [salary], mask: [email], failed_when: has(response.error) }
";

/// A case that passes, on line 3, from which others are merged.
const BASE: &str = "manifest: acme.yaml
cases:
  - &base { user: editor, scope: content, tool: edit, args: { id: 7, title: A }, now: '2030-01-01T00:00:00Z', \
responses: { '/pages/7?view=edit': { body: { status: draft } } }, expect: runs }
";

async fn test(cases: &str, flags: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let [file, data] = ["cases.yaml", "data"].map(|name| folder.path().join(name));
    std::fs::write(folder.path().join("acme.yaml"), MANIFEST).unwrap();
    std::fs::write(&file, cases).unwrap();
    let output = toolgate(&["test"]).args(&[file]).args(flags).env("TOOLGATE_DATA", &data).run().await;
    assert!(!data.exists());
    output
}

fn varied<'a>(changes: impl IntoIterator<Item = &'a str>) -> String {
    changes.into_iter().fold(BASE.into(), |file, change| format!("{file}  - {{ <<: *base, {change} }}\n"))
}

#[tokio::test]
async fn the_demos_cases_pass() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/demo-cms/manifest.test.yaml");
    let results = toolgate(&["test", cases, "--json"]).ok().await.json_lines();
    assert!(results.len() > 10 && results.iter().all(|result| result["passed"] == true), "{results:?}");
}

#[tokio::test]
async fn rules_are_judged_on_canned_responses_and_a_given_time() {
    let cases = varied([
        "request: { method: put, path: /pages/7, body: { title: A } }",
        "now: '2030-01-06T12:00:00+02:00', expect: rule, message: Sundays",
        "responses: { '/pages/7?view=edit': { body: { status: live } } }, expect: rule, message: not a draft",
        "responses: { '/pages/7?view=edit': { status: 404 } }, expect: rule",
        "responses: { '/pages/7?view=edit': { status: 401 } }, expect: upstream_refused",
        "switches: off, expect: disabled",
        "tool: wipe, absent: true, expect: unknown_tool",
        "tool: call_change_tool, args: { name: edit, arguments: { id: 7 } }",
        "answer: { body: { by: a@b.io, page: { salary: 5, token: t0 } } }, shows: [page], omits: [salary, t0, a@b.io]",
        "answer: { body: { error: locked } }, expect: upstream_failed, shows: [locked]",
        "answer: { status: 409, body: { salary: 5 } }, expect: upstream_refused, omits: [salary]",
    ]);
    let output = test(&format!("\u{feff}{}", cases.replace('\n', "\r\n")), &[]).await;
    assert!(output.code == 0 && output.stderr.contains("12 of 12 cases passed"), "{output:?}");
}

#[tokio::test]
async fn each_failed_case_says_where_and_how() {
    let failures = [
        ("expect: preview", "cases.yaml:4: expected preview, got runs"),
        ("read_only: true", "cases.yaml:5: expected runs, got read_only: edit changes things"),
        ("request: { body: { title: B } }", r#"cases.yaml:6: expected the body {"title":"B"}, got {"title":"A"}"#),
        ("args: { id: 8 }, expect: rule", "cases.yaml:7: a rule reads /pages/8?view=edit; add"),
        ("switches: off, expect: disabled, message: Sundays", "cases.yaml:8: expected the words \"Sundays\""),
        ("tool: edti, expect: unknown_tool", "cases.yaml:9: the manifest has no tool `edti` (did you mean `edit`?)"),
        ("tool: call_read_tool, args: { name: wipe }, expect: unknown_tool", ":10: the manifest has no tool `wipe`;"),
        ("scope: read, absent: true, expect: unknown_tool", "cases.yaml:11: the case says `absent: true`, but"),
        ("answer: { body: { pay: 5 } }, omits: [pay]", r#"cases.yaml:12: expected no "pay" in: {"pay":5}"#),
    ];
    let cases = varied(failures.map(|(change, _)| change));
    let output = test(&cases, &[]).await;
    assert!(output.code == 1 && output.stderr.contains("9 of 10 cases failed"), "{output:?}");
    failures.iter().for_each(|(_, words)| assert!(output.stdout.contains(words), "{words}: {output:?}"));

    let output = test(&cases, &["--json"]).await;
    let second = json!({
        "name": "editor calls edit", "line": 4, "passed": false, "expected": "preview", "verdict": "runs",
        "message": null, "failures": ["expected preview, got runs"],
    });
    assert_eq!((output.code, &output.json_lines()[1]), (1, &second));
}

#[tokio::test]
async fn a_file_with_mistakes_or_without_cases_runs_nothing() {
    let mistakes = "cases:\n  - user: editor\n    scope: ful\n    tool: edit\n    expect: run\n    readonly: true\n  - { user: editor, scope: full, expect: runs, now: soon }";
    let all = [":3:12: `scope` cannot be `ful`", ":5:13: `expect` cannot be `run`", ":6:5: unknown key `readonly`"];
    for (cases, words) in [
        (mistakes, all.as_slice()),
        (mistakes, &[":7:5: `tool` is missing", "`now` must be a time"]),
        ("manifest: acme.yaml\ncases: []", &[":2:8: `cases` must be a list of at least one case"]),
        (MANIFEST, &["cases.yaml is a manifest; give a file of cases"]),
        ("# To do.", &["a test file is a mapping"]),
        (BASE.split_once('\n').unwrap().1, &["names no manifest"]),
    ] {
        let output = test(cases, &[]).await;
        assert!(output.code == 1 && output.stdout.is_empty(), "{output:?}");
        words.iter().for_each(|words| assert!(output.stderr.contains(words), "{words}: {output:?}"));
    }
}
