//! Anthropic's prompt cache, by its rules: a breakpoint writes the prefix up to it, and reads up to twenty blocks back.

use std::collections::HashSet;

use serde_json::{Value, json};
use toolgate_models::{Api, Turn};
use toolgate_scripted_model::{Reply, without_breakpoints};

use crate::Chat;

const LOOK_BACK: usize = 20;

/// In the order in which the API reads them.
fn blocks(request: &Value) -> Vec<Value> {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let messages = list(&request["messages"]).iter().flat_map(|message| list(&message["content"])).collect();
    [list(&request["tools"]), vec![request["system"].clone()], messages].concat()
}

#[tokio::test]
async fn each_of_twenty_steps_reads_the_whole_request_before_it_from_the_cache() {
    let mut chat = Chat::on(Api::Anthropic).await;
    for step in 0..20 {
        let calls = [1, 16, 0, 3][step % 4];
        chat.server.queue((0..calls).fold(Reply::text("Next."), |reply, _| reply.and_call("get_page", json!({}))));
        let turn = chat.turn().await.unwrap();
        turn.calls.iter().for_each(|call| chat.answer(&call.id, "A page."));
        chat.turns.extend((calls != 1).then(|| Turn::User("Go on.".into())));
    }
    let (mut cache, mut length_before) = (HashSet::new(), 0);
    for request in chat.server.requests() {
        let blocks = blocks(&request);
        let prefix = |length: usize| without_breakpoints(&blocks[..length].into()).to_string();
        let ends = (1..=blocks.len()).filter(|end| blocks[end - 1].get("cache_control").is_some());
        let ends: Vec<_> = ends.collect();
        let looked_at = ends.iter().flat_map(|end| end.saturating_sub(LOOK_BACK - 1)..=*end);
        assert_eq!(looked_at.filter(|length| cache.contains(&prefix(*length))).max().unwrap_or(0), length_before);
        assert_eq!(ends[0], chat.tools.len());
        cache.extend(ends.into_iter().map(prefix));
        length_before = blocks.len();
    }
    assert_eq!(chat.last_request().matches("redacted_thinking").count(), 19);
    assert!(!serde_json::to_string(&chat.turns).unwrap().contains("cache_control"));
}
