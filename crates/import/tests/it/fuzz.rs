//! Mutated lists of tools, and mutated manifests to add an app to.

use serde_json::Value;
use toolgate_domain::is_unprintable;
use toolgate_fuzz::Fuzzer;
use toolgate_import::{Selection, Source, Which};
use toolgate_manifest::{Manifest, mcp::pin};

use crate::Checked;
use crate::servers::{server, target};

const LISTS: [&str; 2] = [
    r##"[{"name":"get_note","description":"Returns a note.","annotations":{"readOnlyHint":true},"inputSchema":
      {"type":"object","properties":{"url":{"type":"string"},"n":{"$ref":"#/$defs/N"}},"$defs":{"N":{"enum":[1]}}}}]"##,
    r#"[{"name":"a.b","inputSchema":{"type":"object","properties":{"confirm":{"anyOf":[{"type":"null"},{}]}},
      "required":["confirm"]}},{"name":"list","title":"L","inputSchema":{},"outputSchema":{"properties":{"dsn":{}}}}]"#,
];

#[test]
fn a_list_of_tools_is_refused_or_gives_a_cautious_manifest_with_nothing_unseen() {
    let dictionary = r##""\u001b[2J" "\u202e" "\udb40\udc41" "\u3164" "a\nb" "$x" "#" "search_tools"
        ".." true null {} []
        "readOnlyHint" "properties" "items" "allOf" "not" "pattern" "default" "const" "$ref" \u200b \u0007"##;
    Fuzzer { seeds: &LISTS, dictionary, rounds: 600 }.text(|text, _| {
        let Ok(tools) = serde_json::from_str::<Vec<Value>>(text) else { return false };
        let (server, all) = (server(&tools), Selection::default());
        let is_plain = |text: &str| !text.contains(|c| c != '\n' && is_unprintable(c));
        let imported = match toolgate_import::import(Source::Mcp(&server), &target(), &all) {
            Ok(imported) => Checked::from(imported),
            Err(error) => {
                assert!(error.to_string().starts_with("no tool is left") && is_plain(&error.to_string()), "{error}");
                return false;
            }
        };
        assert!(is_plain(&imported.text) && is_plain(&imported.summary.to_string()));
        for tool in imported.value["tools"].as_object().unwrap().values() {
            let listed = tools.iter().find(|it| it["name"] == tool["call"]["name"]).unwrap();
            assert_eq!(tool["call"]["pin"], pin(listed));
            assert!(tool["confirm"] == "human" || listed["annotations"]["readOnlyHint"] == true);
        }
        let again = toolgate_import::update(Source::Mcp(&server), &imported.text, &Which::default(), &all);
        assert_eq!(again.unwrap().manifest, imported.text);
        true
    });
}

const MANIFEST: &str = "workspace: w # Ours.
upstreams:
  cms: { url: 'http://cms', identity: { type: credential } }
tools:
  a: { description: A., effect: read, request: { method: GET, path: /a } }
  # Above.
  b: &b
    description: |
      Two
      lines
    effect: write
    request:
      method: POST
      path: /b
      body: { n: 1, t: x }
  c: { <<: *b, description: C. }
";

#[test]
fn adding_an_app_changes_no_tool_that_was_there() {
    let server = server(&serde_json::from_str::<Vec<Value>>(LISTS[0]).unwrap());
    let dictionary = "# { } &x *b |+ >- --- ~ yes 010 0x1f 1_000 1e3 upstream: get_note imported: schemas:";
    Fuzzer { seeds: &[MANIFEST], dictionary, rounds: 1_000 }.text(|text, _| {
        let Ok(before) = Manifest::parse(text) else { return false };
        let added = toolgate_import::add(Source::Mcp(&server), text, &target(), &Selection::default());
        let Ok(after) = added.map(|it| Manifest::parse(&it.manifest).unwrap()) else { return false };
        assert_eq!(after.tools.len(), before.tools.len() + 1);
        before.tools.iter().for_each(|(name, tool)| assert_eq!(&after.tools[name], tool));
        before.upstreams.iter().for_each(|(name, upstream)| assert_eq!(&after.upstreams[name], upstream));
        true
    });
}
