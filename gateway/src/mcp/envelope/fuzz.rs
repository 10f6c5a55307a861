//! Fuzzes the envelope against serde_json's own reading of the message.

use serde::de::IgnoredAny;
use serde_json::Value;
use toolgate_fuzz::Fuzzer;

use super::*;

const SEEDS: [&str; 4] = [
    r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"a":[1,"\n"]}}}"#,
    r#"{"jsonrpc":"2.0","id":"a","method":"initialize","params":{"protocolVersion":"2025-06-18","cursor":"c"}}"#,
    r#"{"jsonrpc":"2.0","method":"m","params":{"requestState":"s","inputResponses":{"approval":{"action":"accept"}}}}"#,
    r#"{"jsonrpc":"2.0","id":-2,"method":"m","params":{"_meta":{"traceparent":"00",
        "io.modelcontextprotocol/protocolVersion":"v",
        "io.modelcontextprotocol/clientCapabilities":{"elicitation":{"url":{}}}}}}"#,
];
const WORDS: &str = r#"jsonrpc id method params name arguments cursor _meta requestState inputResponses approval action url
    elicitation "name":"other", "n\u0061me":"other", "id":2, "params":{}, "arguments":{}, "method":"other","#;

#[test]
fn what_is_accepted_is_json_and_says_what_serde_json_reads() {
    Fuzzer { seeds: &SEEDS, dictionary: WORDS, rounds: 10_000 }.bytes(|body, _| {
        let mut envelope = Envelope::default();
        if envelope.read(body).is_err() {
            return false;
        }
        let text = str::from_utf8(body).unwrap().trim_start_matches('\u{feff}');
        serde_json::from_str::<IgnoredAny>(text).unwrap();
        let raw = [envelope.id, envelope.arguments].map(|raw| raw.map_or("null", RawValue::get).parse::<Value>());
        // These two stay text, so they may hold what a `Value` cannot, such as 1e999.
        let [Ok(id), Ok(arguments)] = raw else { return true };
        let plain: Value = text.parse().unwrap();
        let (params, meta) = (&plain["params"], &plain["params"]["_meta"]);
        let response = &params["inputResponses"][elicitation::KEY];
        assert_eq!((&id, &arguments), (&plain["id"], &params["arguments"]));
        assert!(plain["jsonrpc"] == "2.0" && plain["method"] == envelope.method);
        for (read, plain) in [
            (&envelope.name, &params["name"]),
            (&envelope.cursor, &params["cursor"]),
            (&envelope.wanted_version, &params["protocolVersion"]),
            (&envelope.meta_version, &meta[VERSION_KEY]),
            (&envelope.traceparent, &meta["traceparent"]),
            (&envelope.elicited, &response["action"]),
        ] {
            assert_eq!(Value::from(read.clone()), *plain);
        }
        assert_eq!(envelope.has_capabilities, meta[CAPABILITIES_KEY].is_object());
        assert_eq!(envelope.opens_urls, meta[CAPABILITIES_KEY]["elicitation"]["url"].is_object());
        assert_eq!(envelope.is_retry, params["requestState"].is_string() || response.is_object());
        true
    });
}
