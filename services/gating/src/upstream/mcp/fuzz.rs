//! Whatever a server says, reading it does not panic, and neither a secret nor a field that is not kept passes.

use std::sync::Arc;

use serde_json::{Value, json};
use toolgate_fuzz::Fuzzer;
use toolgate_manifest::{Manifest, mcp::pin};
use toolgate_policy::Definitions;

use super::{messages::Message, pins::Pins};
use crate::results::{SentRequest, mcp};

const SECRET: &str = "the-credential-that-was-sent";

fn tool() -> Value {
    let input = json!({ "properties": { "a": { "type": "string", "description": "é", "x-mcp-header": "A" } } });
    json!({ "name": "t", "description": "Reads.", "inputSchema": input, "annotations": { "readOnlyHint": true } })
}

fn definitions() -> Arc<Definitions> {
    let read = json!({ "description": "Reads.", "effect": "read", "call": { "name": "t", "pin": pin(&tool()) } });
    let mut kept = read.clone();
    kept["result"] = json!({ "keep": ["id"] });
    let server = json!({ "url": "http://server.test/mcp", "protocol": "mcp", "identity": { "type": "none" } });
    let manifest = json!({ "workspace": "w", "upstreams": { "s": server }, "tools": { "read": read, "kept": kept } });
    Arc::new(Definitions::new(Manifest::parse(&manifest.to_string()).unwrap()))
}

#[test]
fn fuzz_a_servers_answer() {
    let record = json!({ "id": 1, "pay": 987_654, "by": SECRET });
    let content = json!([
        { "type": "text", "text": record.to_string() },
        { "type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png" },
        { "type": "resource", "resource": { "uri": "a://b", "text": SECRET } },
        { "type": "resource", "resource": { "uri": "a://b", "blob": "aGk=" } },
    ]);
    let seeds = [
        json!({ "id": 1, "result": { "content": content, "structuredContent": { "result": record } } }),
        json!({ "id": "1", "result": { "content": content, "isError": true } }),
        json!({ "id": 1, "error": { "code": -32603, "message": SECRET } }),
    ]
    .map(|seed| seed.to_string());
    let dictionary = r#""input_required" "resultType" "method" "resource_link" "\ud83d" null [] {} 1 true"#;
    let definitions = definitions();
    Fuzzer { seeds: &seeds, dictionary, rounds: 1500 }.text(|text, random| {
        let read = || if let Message::Response(reply) = Message::read(text, 1, true)? { Some(reply) } else { None };
        let Some(reply) = read() else { return false };
        let route = definitions.tools[if random.bool() { "read" } else { "kept" }].route().unwrap();
        let sent = SentRequest { route, url: "", secret: Some(SECRET), is_change: random.bool(), is_dry_run: false };
        let outcome = mcp::decode(reply, random.bool(), &sent);
        assert!(!format!("{:?} {}", outcome.answer, outcome.summary).contains(SECRET));
        if let Ok(output) = outcome.answer {
            let has_pay = |block: &str| block.parse::<Value>().is_ok_and(|json| json.get("pay").is_some());
            assert!(!output.content.is_empty() && (route.result.fields.is_none() || !has_pay(output.body())));
        }
        assert!(mcp::as_route(read().unwrap()).status.is_success());
        true
    });
}

#[test]
fn fuzz_a_listing() {
    let definitions = definitions();
    let (pins, pinned) =
        (Pins::new(&definitions, "s"), definitions.tools["read"].route().unwrap().server_tool().unwrap());
    let seeds = [json!([{ "name": "other" }, tool()]).to_string()];
    let dictionary = r#""name" "t" "title" "_meta" "enum" "\u200b" null [] {} 1"#;
    Fuzzer { seeds: &seeds, dictionary, rounds: 3000 }.text(|text, _| {
        let Ok(listed) = text.parse::<Value>() else { return false };
        let named: Vec<_> = listed.as_array().into_iter().flatten().filter(|tool| tool["name"] == "t").collect();
        let fits = !named.is_empty() && named.iter().all(|tool| pin(tool) == pinned.pin);
        let checked = pins.check(pinned, &pins.compare(text.trim(), pins.none_listed(), None)).map(<[_]>::len);
        assert_eq!(checked.as_ref().ok(), fits.then_some(&1));
        assert!(checked.err().is_none_or(|refusal| !refusal.summary().contains(['\u{200b}', '\n'])));
        fits
    });
}
