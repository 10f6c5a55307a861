//! Which turns count as whole, however a server ends them.

use serde_json::{Value, json};
use toolgate_models::{Api, ModelError};
use toolgate_scripted_model::Reply;

use crate::streams::decode;
use crate::{Chat, tool};

fn calls_in(api: Api, events: &[Value]) -> Result<usize, ModelError> {
    let stream = events.iter().map(|event| format!("data: {event}\n\n")).collect::<Vec<_>>().concat();
    decode(api, [stream.as_bytes(), b"data: [DONE]\n\n"]).1.map(|turn| turn.calls.len())
}

#[tokio::test]
async fn a_turn_without_a_reason_is_whole_if_its_calls_are() {
    for api in Api::ALL {
        let mut chat = Chat::on(api).await;
        chat.tools.push(tool("search", json!({ "type": "object", "properties": { "words": {} } })));
        let begun = || Reply::text("Looking.");
        let mut cases = vec![
            (begun(), Ok(0)),
            (begun().and_call("search", json!({ "words": "a" })).and_raw_call("get_page", ""), Ok(2)),
            (begun().and_call("get_page", json!({})).and_raw_call("search", r#"{"words":"#), Err(ModelError::CutOff)),
        ];
        // An Anthropic block begins with `{}` as its input, and says itself when it has ended.
        cases.extend((api != Api::Anthropic).then(|| (begun().and_raw_call("search", ""), Err(ModelError::CutOff))));
        for (reply, expected) in cases {
            chat.turns.truncate(1);
            chat.server.queue(reply.without_reason());
            assert_eq!(chat.turn().await.map(|turn| turn.calls.len()), expected, "{api:?}");
        }
    }
}

#[test]
fn a_reason_means_the_same_on_every_api_and_an_unknown_one_runs_nothing() {
    for (reason, expected) in [
        ("tool_call", Ok(1)),
        ("function_call", Ok(1)),
        ("tool_calls", Ok(1)),
        ("STOP", Ok(1)),
        ("eos_token", Ok(1)),
        ("", Ok(1)),
        ("MAX_TOKENS", Err(ModelError::TooLong)),
        ("model_length", Err(ModelError::ContextFull)),
        ("SAFETY", Err(ModelError::Declined)),
        ("error", Err(ModelError::CutOff)),
        ("abort", Err(ModelError::CutOff)),
    ] {
        let call = json!({ "id": "a", "function": { "name": "f", "arguments": "{}" } });
        let chunk = json!({ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": reason }] });
        assert_eq!(calls_in(Api::OpenaiChat, &[chunk]), expected, "{reason}");
        let block = json!({ "type": "tool_use", "id": "a", "name": "f", "input": {} });
        let events = [
            json!({ "type": "content_block_start", "index": 0, "content_block": block }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": reason } }),
        ];
        assert_eq!(calls_in(Api::Anthropic, &events), expected, "{reason}");
    }
}

#[test]
fn a_part_that_never_ended_or_a_bad_status_runs_nothing() {
    let block = json!({ "type": "tool_use", "id": "a", "name": "f", "input": {} });
    let start = json!({ "type": "content_block_start", "index": 0, "content_block": block });
    assert_eq!(calls_in(Api::Anthropic, &[start]), Err(ModelError::CutOff));
    assert_eq!(calls_in(Api::OpenaiChat, &[]), Err(ModelError::CutOff));

    let added = json!({ "type": "response.output_item.added" });
    let item = json!({ "type": "function_call", "call_id": "a", "name": "f", "arguments": "{}" });
    let done = json!({ "type": "response.output_item.done", "item": item });
    let end = |kind: &str, status: &str| json!({ "type": kind, "response": { "status": status } });
    for (last, expected) in [
        (added.clone(), Err(ModelError::CutOff)),
        (end("response.done", "completed"), Ok(1)),
        (end("response.completed", "incomplete"), Err(ModelError::CutOff)),
        (end("response.done", "failed"), Err(ModelError::Overloaded)),
    ] {
        assert_eq!(calls_in(Api::OpenaiResponses, &[added.clone(), done.clone(), last]), expected);
    }
}
