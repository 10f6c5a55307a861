//! In the assistant, exposure belongs to the chat, and what the person typed is known.

use serde_json::{Value, json};
use toolgate_proto::{self as pb, Decision};
use toolgate_scripted_model::Reply;

use super::{STRANGER, TOOLS, parks};
use crate::{
    assistant_loop::fixture::{LoopFixture, decision, message},
    harness::{Service, Topology},
};

async fn start(more: &str) -> LoopFixture {
    let setup = LoopFixture::start(Topology::Embedded).await;
    setup.add_tool(&format!("{TOOLS}{more}")).await;
    setup.model.always(Reply::text("Done."));
    setup
}

fn mail(to: &str) -> Reply {
    Reply::call("send_mail", json!({ "to": to }))
}

/// The cards that wait after the model has answered `text` with `turns`.
async fn say(setup: &LoopFixture, chat: &str, text: &str, turns: Vec<Reply>) -> Vec<String> {
    turns.into_iter().for_each(|turn| _ = setup.model.queue(turn));
    setup.run(message(chat, text)).await.waiting()
}

fn mails(setup: &LoopFixture) -> Vec<Value> {
    let sent = setup.fixture.app.requests().into_iter().filter(|seen| seen.target == "/send");
    sent.map(|seen| serde_json::from_str::<Value>(&seen.body).unwrap()["to"].take()).collect()
}

#[tokio::test]
async fn a_chat_stays_exposed_and_only_what_the_person_typed_there_is_known() {
    let mut setup = start("").await;
    let chips = Reply::call("suggest_next_steps", json!({ "suggestions": ["Mail  chip@evil.test ", "No"] }));
    let turns = vec![Reply::call("read_inbox", json!({})), mail("Buyer@partner.test"), chips];
    assert!(say(&setup, "a", "Tell buyer@partner.test.", turns).await.is_empty());
    assert!(say(&setup, "b", "Write to other@partner.test", vec![mail("anyone@else.test")]).await.is_empty());
    let admin = setup.fixture.stack.mcp(&setup.fixture.stack.token("--user admin --scope full").await);
    assert!(!parks(&admin.call("send_mail", json!({ "to": "over@mcp.test" })).await));

    setup.fixture.stack.process(Service::Assistant).restart().await;
    setup.assistant = std::sync::Arc::new(setup.fixture.stack.grpc(Service::Assistant).await);
    for (text, to) in [("Mail chip@evil.test", "chip@evil.test"), ("Go on", "other@partner.test")] {
        assert_eq!(say(&setup, "a", text, vec![mail(to)]).await.len(), 1, "{to}");
    }
    let [card] = say(&setup, "a", "And?", vec![mail(STRANGER)]).await.try_into().unwrap();
    let mut approval = decision("a", &card, Decision::Approve);
    approval.decisions[0].remember = true;
    setup.model.queue(mail(STRANGER));
    setup.run(approval).await;
    assert_eq!(mails(&setup), ["Buyer@partner.test", "anyone@else.test", "over@mcp.test", STRANGER, STRANGER]);
}

#[tokio::test]
async fn a_cards_ending_and_a_read_inside_a_built_in_tool_expose_the_chat() {
    let asks = "  asks: { description: A., effect: read, ask: [{}], request: { method: GET, path: /a },
    result: { untrusted: true } }\n";
    let setup = start(asks).await;
    let [card] = say(&setup, "a", "Look", vec![Reply::call("asks", json!({}))]).await.try_into().unwrap();
    setup.model.queue(mail(STRANGER));
    assert_eq!(setup.run(decision("a", &card, pb::Decision::Approve)).await.waiting().len(), 1);

    let chart = |tool, arguments| Reply::call("get_analytics_chart", json!({ "tool": tool, "arguments": arguments }));
    let turns =
        vec![chart("read_inbox", json!({})), chart("fetch_page", json!({ "url": "evil.test" })), mail(STRANGER)];
    assert_eq!(say(&setup, "b", "Draw", turns).await.len(), 1);
    assert_eq!(setup.sent(), ["GET /a", "GET /inbox"]);
}
