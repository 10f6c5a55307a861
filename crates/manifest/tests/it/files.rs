//! Whole files: defaults, the ways people save them, and their limits.

use std::fmt::Write;
use std::time::Duration;

use serde_json::{Value, json};
use toolgate_manifest::{Confirm, FieldFilter, Identity, MAX_MANIFEST_BYTES, Surface};

use crate::{HEAD, parsed, problems};

pub fn documented_example() -> &'static str {
    let page = include_str!("../../../../docs/manifest.md");
    page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0
}

#[test]
fn the_documented_example_reads_with_its_defaults() {
    let manifest = parsed(documented_example());
    let (limits, cms) = (&manifest.limits, &manifest.upstreams["cms"]);
    assert_eq!((limits.calls_per_minute, limits.assistant_messages.count, manifest.audit.keep), (120, 20, 1_000_000));
    assert_eq!((limits.approval_ttl, cms.timeout), (Duration::from_hours(1), Duration::from_secs(30)));
    assert_eq!(cms.identity, Identity::Credential { header: "authorization".into(), scheme: Some("Bearer".into()) });
    let privileges = cms.privileges.as_ref().unwrap();
    assert_eq!((privileges.request.method.as_str(), privileges.request.path.as_str()), ("GET", "/me"));
    assert_eq!(privileges.result.fields, Some(FieldFilter::Keep(vec!["roles".into()])));

    let (list, publish) = (&manifest.tools["list_pages"], &manifest.tools["publish_page"]);
    let route = list.route().unwrap();
    assert_eq!((route.upstream.as_str(), route.result.forbidden_is_empty, list.admin), ("cms", true, false));
    assert_eq!(publish.surfaces, [Surface::Mcp, Surface::Assistant]);
    assert_eq!((&publish.confirm, &publish.audit_values[..]), (&Some(Confirm::Local), &["id".to_owned()][..]));
}

#[test]
fn a_named_header_has_no_scheme_and_a_tool_no_arguments_unless_given() {
    let manifest =
        parsed(&format!("{HEAD}  t: {{ description: d, effect: delete, request: {{ method: DELETE, path: / }} }}"));
    assert_eq!(manifest.upstreams["cms"].identity, Identity::Credential { header: "x-api-key".into(), scheme: None });
    assert_eq!(manifest.tools["t"].input, json!({ "type": "object", "properties": {} }));
    assert_eq!(manifest.tools["t"].surfaces, [Surface::Assistant]);
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let clean = documented_example();
    let json: Value = serde_saphyr::from_str(clean).unwrap();
    for saved in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "  # a note\n\n"),
        format!("%YAML 1.2\n---\n{clean}...\n"),
        format!("{clean}---\n"),
        json.to_string(),
        format!("\u{feff}// The CMS's \"tools\"\r\n/* a: b\n */{json:#}").replace(",\n", ", // a note: é\n  // more\n"),
        format!("\u{feff}{json:#}").replace("  ", "\t").replace('\n', "\r\n"),
    ] {
        assert_eq!(parsed(&saved), parsed(clean), "{saved}");
    }
}

#[test]
fn comments_in_json_move_no_mistake_and_take_nothing_from_a_value() {
    assert!(problems("{\n// a\n/* é */ \"workspace\": \"a\", \"tols\": {}}").starts_with("m:3:27: "));
    let refusal = problems("{\n// a: b: c\n\"workspace\": \"a\",\n}");
    assert!(refusal.starts_with("m:4:1: apart from its comments, this file must be strict JSON"), "{refusal}");
    for source in [r#"{"workspace": "a", "edition": "b // c"} // d"#, r#"{"workspace": a, edition: 'b // c'}"#] {
        assert_eq!(parsed(source).edition.unwrap(), "b // c");
    }
}

#[test]
fn json_escapes_read_as_their_characters() {
    assert_eq!(parsed(r#"{"workspace":"a","edition":"\ud83d\ude00\/"}"#).edition.unwrap(), "😀/");
}

#[test]
fn a_tools_own_keys_win_over_merged_ones_wherever_they_stand() {
    let manifest = parsed(&format!(
        "{HEAD}  a: &a {{ description: first, effect: read, request: &r {{ method: GET, path: /a }} }}
  b: {{ <<: *a, description: second }}
  c: {{ description: second, request: *r, <<: [*a, {{ effect: write }}] }}"
    ));
    assert_eq!(manifest.tools["b"].description, "second");
    assert_eq!(manifest.tools["b"], manifest.tools["c"]);
}

#[test]
fn ten_thousand_tools_are_the_limit() {
    let mut source = format!("{HEAD}  t: &t {{ description: d, effect: read, request: {{ method: GET, path: / }} }}\n");
    (1..10_000).for_each(|n| writeln!(source, "  t{n}: {{ <<: *t }}").unwrap());
    assert_eq!(parsed(&source).tools.len(), 10_000);
    assert!(problems(&(source + "  more: *t")).starts_with("m:10004:3: a workspace has at most 10,000 tools"));
}

#[test]
fn a_file_past_a_limit_is_refused_by_naming_it() {
    let bomb = |seed: &str, levels| {
        (0..levels).fold(format!("a0: &a0 {seed}\n"), |text, n| {
            format!("{text}a{0}: &a{0} [{1}]\n", n + 1, format!("*a{n},").repeat(10))
        })
    };
    for (source, limit) in [
        (bomb("x", 12), "aliases expand to more than the limit"),
        (bomb(&"x".repeat(100_000), 3), "64 MiB"),
        (format!("a: {}{}", "[".repeat(100), "]".repeat(100)), "limit of 64"),
        (" ".repeat(MAX_MANIFEST_BYTES + 1), "limit of 64 MiB"),
        ((0..2_000).map(|n| format!("k{n}: 1\n")).collect(), "stopped at 1000 mistakes"),
    ] {
        let problems = problems(&source);
        assert!(problems.contains(limit), "{problems:.300}");
    }
}
