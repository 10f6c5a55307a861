//! Reasoning goes back in the form that its server takes, and words are shown in whatever form they come.

use serde_json::{Value, json};
use toolgate_models::Api;

use crate::streams::{chat_stream, decode};

/// The words that are shown, and the message that is kept to be sent back.
fn read(deltas: impl IntoIterator<Item = Value>) -> (String, Value) {
    let turn = chat_stream(deltas).unwrap();
    let parts: Value = json!(turn)["original"]["parts"].as_str().unwrap().parse().unwrap();
    (turn.text, parts[0].clone())
}

#[test]
fn the_pieces_of_a_detail_are_joined_and_details_stay_apart() {
    let pieces = [
        json!({ "type": "reasoning.text", "index": 0, "text": "Let", "signature": "", "format": "claude" }),
        json!({ "type": "reasoning.text", "index": 0, "text": " me see.", "signature": null }),
        json!({ "type": "reasoning.text", "index": 0, "signature": "first" }),
        json!({ "type": "reasoning.text", "index": 0, "text": "Again." }),
        json!({ "type": "reasoning.summary", "index": 0, "summary": "A" }),
        json!({ "type": "reasoning.summary", "index": 0, "summary": "B" }),
        json!({ "type": "reasoning.summary", "index": 1, "summary": "C" }),
        json!({ "type": "reasoning.encrypted", "index": 0, "data": "one" }),
        json!({ "type": "reasoning.encrypted", "index": 0, "data": "two" }),
    ];
    let deltas = pieces.iter().map(|piece| json!({ "reasoning": "repeated", "reasoning_details": [piece] }));
    let call = json!({ "tool_calls": [{ "id": "a", "function": { "name": "f", "arguments": "{}" } }] });
    let (shown, message) = read(deltas.chain([call]));
    let expected = json!([
        { "type": "reasoning.text", "index": 0, "text": "Let me see.", "signature": "first", "format": "claude" },
        pieces[3],
        { "type": "reasoning.summary", "index": 0, "summary": "AB" },
        pieces[6], pieces[7], pieces[8],
    ]);
    assert_eq!((shown.as_str(), &message["reasoning_details"], message.get("reasoning")), ("", &expected, None));
}

#[test]
fn plain_reasoning_and_a_messages_signature_go_back() {
    let last = json!({ "content": "Hi", "extra_content": { "google": { "thought_signature": "s" } } });
    let (_, message) = read([json!({ "reasoning": "a" }), json!({ "reasoning": "b" }), last.clone()]);
    assert_eq!((&message["reasoning"], &message["extra_content"]), (&json!("ab"), &last["extra_content"]));
}

#[test]
fn parts_are_shown_but_for_thinking_which_goes_back() {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let thinking = |words: &str| json!({ "type": "thinking", "thinking": [text(words)] });
    let contents = [json!([thinking("Hm")]), json!([thinking("m."), text("One")]), text(", two"), json!([", three"])];
    let (shown, message) = read(contents.map(|content| json!({ "content": content })));
    assert_eq!(shown, "One, two, three");
    assert_eq!(message["content"], json!([thinking("Hmm."), text("One, two, three")]));
    assert_eq!(read([json!({ "content": [text("Hi"), { "type": "reasoning", "text": "Hm" }] })]).1["content"], "Hi");
}

#[test]
fn a_response_without_deltas_is_shown() {
    for content in [json!("No."), json!([{ "type": "refusal", "refusal": "No." }])] {
        let output = json!([{ "type": "message", "content": content }]);
        let stream = format!("data: {}\n\n", json!({ "type": "response.completed", "response": { "output": output } }));
        assert_eq!(decode(Api::OpenaiResponses, [stream.as_bytes()]).0, "No.");
    }
}
