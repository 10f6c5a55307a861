//! Who may call what: role × scope × surface × switches, as a table.

use std::sync::Arc;

use toolgate_manifest::{Manifest, Scope, Surface};
use toolgate_policy::{Admitted, Caller, Catalog, Definitions, Refusal, admit, callable};

const MANIFEST: &str = "
workspace: acme
edition: standard
upstreams:
  app: { url: 'https://app.test', identity: { type: assertion, audience: app } }
tools:
  get: { description: d, effect: read, request: { method: GET, path: /a } }
  draft: { description: d, effect: write, request: { method: POST, path: /a } }
  publish: { description: d, effect: publish, confirm: local, request: { method: POST, path: /a } }
  delete: { description: d, effect: delete, request: { method: DELETE, path: /a } }
  logs: { description: d, effect: read, admin: true, request: { method: GET, path: /a } }
  premium: { description: d, effect: write, editions: [premium], request: { method: POST, path: /a } }
";
const TOOLS: [&str; 8] = ["get", "draft", "publish", "delete", "logs", "premium", "search_tools", "missing"];

/// Role, scope, surface, switches; then a verdict for each of `TOOLS`. A dash is `unknown tool`.
const TABLE: &str = "
    editor read    mcp       on            | ok    -     -     -     -     -       ok    -
    editor read    mcp       off           | off   -     -     -     -     -       ok    -
    editor read    mcp       on,read-only  | ok    -     -     -     -     -       ok    -
    editor read    mcp       off,read-only | off   -     -     -     -     -       ok    -
    editor content mcp       on            | ok    ok    -     -     -     edition ok    -
    editor content mcp       off           | off   off   -     -     -     edition ok    -
    editor content mcp       on,read-only  | ok    ro    -     -     -     edition ok    -
    editor content mcp       off,read-only | off   ro    -     -     -     edition ok    -
    editor full    mcp       on            | ok    ok    ok    -     admin edition ok    -
    editor full    mcp       off           | off   off   off   -     off   edition ok    -
    editor full    mcp       on,read-only  | ok    ro    ro    -     admin edition ok    -
    editor full    mcp       off,read-only | off   ro    ro    -     off   edition ok    -
    editor *       assistant *             | admin admin admin admin admin admin   admin admin
    admin  read    *         on            | ok    -     -     -     -     -       ok    -
    admin  read    *         off           | off   -     -     -     -     -       ok    -
    admin  read    *         on,read-only  | ok    -     -     -     -     -       ok    -
    admin  read    *         off,read-only | off   -     -     -     -     -       ok    -
    admin  content *         on            | ok    ok    -     -     -     edition ok    -
    admin  content *         off           | off   off   -     -     -     edition ok    -
    admin  content *         on,read-only  | ok    ro    -     -     -     edition ok    -
    admin  content *         off,read-only | off   ro    -     -     -     edition ok    -
    admin  full    mcp       on            | ok    ok    ok    -     ok    edition ok    -
    admin  full    mcp       off           | off   off   off   -     off   edition ok    -
    admin  full    mcp       on,read-only  | ok    ro    ro    -     ok    edition ok    -
    admin  full    mcp       off,read-only | off   ro    ro    -     off   edition ok    -
    admin  full    assistant on            | ok    ok    ok    ok    ok    edition ok    -
    admin  full    assistant off           | off   off   off   off   off   edition ok    -
    admin  full    assistant on,read-only  | ok    ro    ro    ro    ok    edition ok    -
    admin  full    assistant off,read-only | off   ro    ro    ro    off   edition ok    -
";

fn catalog(switches: &str) -> Catalog {
    let definitions = Arc::new(Definitions::new(Manifest::parse(MANIFEST).unwrap()));
    let enabled = TOOLS.iter().filter(|_| switches.starts_with("on")).map(|name| name.to_string()).collect();
    Catalog { definitions, enabled, read_only: switches.ends_with("read-only") }
}

fn cell(verdict: Result<Admitted, Refusal>) -> &'static str {
    match verdict {
        Ok(_) => "ok",
        Err(Refusal::UnknownTool(_)) => "-",
        Err(Refusal::Edition(_)) => "edition",
        Err(Refusal::ReadOnly(_)) => "ro",
        Err(Refusal::Disabled(_)) => "off",
        Err(Refusal::AdminOnly(_)) => "admin",
        Err(other) => panic!("steps 2 to 6 gave {other:?}"),
    }
}

fn expected(case: [&str; 4]) -> Vec<&'static str> {
    let mut rows = TABLE.lines().filter_map(|row| row.split_once('|'));
    let row = rows.find(|(key, _)| key.split_whitespace().zip(case).all(|(word, ours)| word == "*" || word == ours));
    row.unwrap_or_else(|| panic!("no row for {case:?}")).1.split_whitespace().collect()
}

#[test]
fn who_may_call_what() {
    for switches in ["on", "off", "on,read-only", "off,read-only"] {
        let catalog = catalog(switches);
        for (role, scope) in ["editor", "admin"].into_iter().flat_map(|role| Scope::ALL.map(|scope| (role, scope))) {
            for surface in Surface::ALL {
                let caller =
                    Caller { user: role.into(), ..crate::fixture::caller_with(role == "admin", scope, surface) };
                let case = [role, scope.name(), surface.name(), switches];
                let verdicts = TOOLS.map(|tool| cell(admit(&catalog, &caller, tool)));
                assert_eq!(verdicts.as_slice(), expected(case), "{case:?} calling {TOOLS:?}");

                let listed = TOOLS.map(|name| callable(&catalog, &caller).any(|tool| tool.name == name));
                assert_eq!(listed, verdicts.map(|verdict| verdict == "ok"), "{case:?} listing {TOOLS:?}");
            }
        }
    }
}
