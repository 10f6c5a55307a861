//! `--header`: a value that every tool sends, in a first import and in an update.

use serde_json::json;
use toolgate_import::{FixedHeaders, ImportError, Selection};

use crate::{Checked, try_import};

const DOCUMENT: &str = "
openapi: 3.0.3
paths:
  /notes:
    parameters: [{ name: x-tenant-id, in: header, required: true }]
    get: { operationId: list, parameters: [{ name: q, in: query }] }
    post: { operationId: add }
  /status: { get: { operationId: status } }
components: { securitySchemes: { s: { type: apiKey, in: header, name: X-Pass } } }
";

fn with(headers: &[&str]) -> Result<Selection, ImportError> {
    let headers: Vec<_> = headers.iter().map(|&header| header.to_owned()).collect();
    Ok(Selection { headers: FixedHeaders::parse(&headers)?, ..Selection::default() })
}

fn import(headers: &[&str]) -> Result<Checked, ImportError> {
    Ok(try_import(DOCUMENT, "http://app", &with(headers)?)?.into())
}

fn update(manifest: &str, headers: &[&str]) -> Checked {
    toolgate_import::update(DOCUMENT, manifest, &Default::default(), &with(headers).unwrap()).unwrap().into()
}

fn assert_each_tool_has(imported: &Checked, headers: &serde_json::Value) {
    for name in ["list", "add", "status"] {
        assert_eq!(imported.value["tools"][name]["request"]["headers"], *headers, "{name}");
    }
}

#[test]
fn a_required_header_names_the_option_which_then_fixes_it_for_every_tool() {
    assert!(import(&[]).unwrap().reason("GET /notes").ends_with("--header x-tenant-id=VALUE"));
    let imported = import(&["X-Tenant-ID=007", "X-Plan = $q=1"]).unwrap();
    assert_each_tool_has(&imported, &json!({ "X-Tenant-ID": "007", "X-Plan": "$$q=1" }));
    assert_eq!(imported.arguments("list"), ["q"]);
}

#[test]
fn an_update_adds_keeps_and_changes_a_header_also_in_an_edited_request() {
    let added = update(&import(&[]).unwrap().text, &["X-Tenant-ID=acme", "X-Plan=a"]);
    assert_each_tool_has(&added, &json!({ "X-Tenant-ID": "acme", "X-Plan": "a" }));
    let own = "tools:\n  mine: { description: Mine., effect: read, request: { method: GET, path: /mine } }\n";
    let edited = added.text.replace("q: $q", "q: $q\n        draft: true").replace("tools:\n", own);
    assert_eq!(update(&edited, &[]).text, edited);

    let moved = update(&edited, &["x-tenant-id=other"]);
    assert_each_tool_has(&moved, &json!({ "x-tenant-id": "other", "X-Plan": "a" }));
    assert_eq!(moved.sends("list", json!({})), "GET /notes?draft=true");
    assert!(!moved.text.contains("acme") && moved.summary.to_string().contains("your own tool mine"));
    assert_eq!(update(&moved.text, &[]).text, moved.text);
}

#[test]
fn a_header_that_cannot_be_fixed_is_refused_without_its_value() {
    for (headers, cause) in [
        (&["Authorization=planted"][..], "holds no secrets"),
        (&["Cookie=planted"], "holds no secrets"),
        (&["Ocp-Apim-Subscription-Key=planted"], "holds no secrets"),
        (&["X-SessionID=planted"], "holds no secrets"),
        (&["x_pass=planted"], "holds no secrets"),
        (&["X-User-Id=planted"], "every caller one user"),
        (&["Sudo=planted"], "every caller one user"),
        (&["Host=planted"], "carried or routed"),
        (&["Content-Type=application/planted+json"], "each operation's body"),
        (&["X-Plan=planted\nb"], "line break"),
        (&["Authorization: Basic planted=="], "NAME=VALUE"),
        (&["X-Tenant-ID="], "NAME=VALUE"),
        (&["X-Plan=planted", "x-plan=b"], "twice"),
    ] {
        let error = import(headers).err().unwrap().to_string();
        assert!(error.contains(cause) && !error.contains("planted"), "{headers:?}: {error}");
    }
}
