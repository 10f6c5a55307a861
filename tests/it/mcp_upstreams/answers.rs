//! What a caller is told of a server's result.

use serde_json::{Value, json};

use super::{Notes, PROTOCOLS, fails};
use crate::harness::{Protocol, Scripted, Topology};

/// The first bytes of a PNG.
const IMAGE: &str = "iVBORw0KGgoAAAANSUhEUg==";

fn text(text: impl ToString) -> Value {
    json!({ "type": "text", "text": text.to_string() })
}

#[tokio::test]
async fn every_part_of_a_result_passes_the_tools_filter() {
    let notes = Notes::start(Topology::Embedded, Protocol::Old).await;
    let record = json!({ "id": 1, "pay": 123_456, "by": "the-key-of-editor", "password": "hunter2hunter2" });
    let resource = json!({ "type": "resource", "resource": { "uri": "note://1", "text": record.to_string() } });
    let link = json!({ "type": "resource_link", "uri": "note://1?key=the-key-of-editor", "name": "123456" });
    for result in [
        json!({ "content": [text(&record)], "structuredContent": record }),
        json!({ "content": [text("The pay is 123456, says the-key-of-editor.")], "structuredContent": record }),
        json!({ "content": [text(json!({ "id": 1 })), text(&record), resource, link], "_meta": record }),
        json!({ "content": [text(&record)], "isError": true }),
        json!({ "content": [], "structuredContent": record, "isError": true }),
    ] {
        notes.server.on("get-note", Scripted::Result(result.clone()));
        let (all, kept) = (notes.call("read").await.body, notes.call("kept").await.body);
        assert!(all.contains("123456") && !all.contains("the-key-of") && !all.contains("hunter2"), "{result}: {all}");
        assert!(!kept.contains("123456") && !kept.contains("the-key-of"), "{result}: {kept}");
    }
}

#[tokio::test]
async fn structured_content_is_given_once_and_is_never_lost() {
    let notes = Notes::start(Topology::Embedded, Protocol::New).await;
    for (content, structured, expected) in [
        (json!([text("{\n \"b\": 2, \"a\": 1\n}")]), json!({ "a": 1, "b": 2 }), "{\n \"b\": 2, \"a\": 1\n}"),
        (json!([text("{ \"a\": \"b c\" }")]), json!({ "a": "bc" }), "{\"a\":\"bc\"}\n{ \"a\": \"b c\" }"),
        (json!([text("Hello")]), json!({ "result": "Hello" }), "Hello"),
        (json!([text("[1,2]")]), json!({ "result": [1, 2] }), "[1,2]"),
        (json!([]), json!({ "result": [] }), "[]"),
        (json!([text("Found one.")]), json!({ "a": 1 }), "{\"a\":1}\nFound one."),
        (json!([]), json!({ "a": 1 }), "{\"a\":1}"),
        (json!([text("one"), text("two")]), Value::Null, "one\ntwo"),
    ] {
        notes.server.on("get-note", Scripted::Result(json!({ "content": content, "structuredContent": structured })));
        assert_eq!(notes.call("read").await.expect("ok").text(), expected);
    }
}

#[tokio::test]
async fn many_blocks_are_cut_as_one_text_and_following_the_notes_gives_each_once() {
    let notes = Notes::start(Topology::Embedded, Protocol::New).await;
    let lines: Vec<_> =
        (0..3000).map(|id| json!({ "id": id, "title": "A note of no great length" }).to_string()).collect();
    let image = json!({ "type": "image", "data": IMAGE, "mimeType": "image/png" });
    let content: Vec<_> =
        [image].into_iter().chain(lines.iter().map(text)).chain([json!({ "type": "video" })]).collect();
    notes.server.on("get-note", Scripted::Result(json!({ "content": content })));
    let (mut arguments, mut given) = (json!({}), Vec::new());
    while !arguments.is_null() {
        let answer = notes.editor.call("read", arguments).await.expect("ok");
        assert!(answer.text().len() <= 40_000 && answer.body.contains("a kind that toolgate does not know"));
        given.extend(answer.text().lines().map(String::from));
        arguments = answer.json["result"]["_meta"]["toolgate/next"]["arguments"].clone();
    }
    assert!(given == lines, "{} of {} lines", given.len(), lines.len());
}

#[tokio::test]
async fn a_failure_is_reported_as_one() {
    for protocol in PROTOCOLS {
        let notes = Notes::start(Topology::Embedded, protocol).await;
        for (reply, outcome, words) in [
            (
                Scripted::Result(json!({ "content": [text("It is locked.")], "isError": true })),
                "upstream_failed",
                "It is locked.",
            ),
            (Scripted::text(json!({ "ok": false, "error": "locked" })), "upstream_failed", "locked"),
            (Scripted::Error(-32602), "upstream_refused", "the server's words"),
            (Scripted::Error(-32603), "upstream_failed", "Part of the change may have been made"),
            (
                Scripted::Result(json!({ "resultType": "task", "taskId": "t" })),
                "outcome_unknown",
                "not an MCP tool's result",
            ),
            (Scripted::Result(json!({})), "outcome_unknown", "not an MCP tool's result"),
            (Scripted::Http(202, &[], ""), "outcome_unknown", "not an MCP tool's result"),
            (Scripted::Http(200, &[("content-type", "text/html")], "<p>Sign in"), "outcome_unknown", "not an MCP"),
            (Scripted::Http(504, &[], ""), "outcome_unknown", "HTTP 504"),
            (Scripted::Http(307, &[("location", "/mcp")], ""), "upstream_failed", "does not follow"),
        ] {
            let before = notes.saves();
            notes.server.on("save-note", reply);
            fails(notes.call("write").await, outcome, words);
            assert_eq!(notes.saves(), before + 1, "{words}");
        }
    }
}

#[tokio::test]
async fn a_request_for_input_reaches_nobody_and_is_never_answered_yes() {
    let form = json!({ "method": "elicitation/create", "params": { "message": "Approve the transfer?" } });
    let notes = Notes::start(Topology::Embedded, Protocol::New).await;
    let asking = json!({ "resultType": "input_required", "requestState": "s", "inputRequests": { "ok": form } });
    for reply in [Scripted::Result(asking), Scripted::Error(-32042)] {
        notes.server.on("save-note", reply);
        let answer = notes.call("write").await;
        assert!(!answer.body.contains("transfer") && !answer.body.contains("input_required"), "{}", answer.body);
        fails(answer, "upstream_refused", "asks for more input");
    }
    assert_eq!(notes.saves(), 2);

    let notes = Notes::start(Topology::Embedded, Protocol::Old).await;
    let ping = json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" });
    let form = json!({ "jsonrpc": "2.0", "id": 0, "method": form["method"], "params": form["params"] });
    notes.server.on("save-note", Scripted::After(vec![ping, form], json!({ "content": [text("Left as it was.")] })));
    let answer = notes.call("write").await.expect("ok");
    assert!(answer.notes().contains("toolgate declined") && !answer.body.contains("transfer"), "{}", answer.body);
    let answers: Vec<_> = notes.server.taken("").into_iter().map(|it| it.message).collect();
    assert_eq!(
        [&answers[0]["result"], &answers[1]["id"], &answers[1]["error"]["code"]],
        [&json!({}), &json!(0), &json!(-32601)]
    );
}
