//! Whatever has happened in a chat, its next request keeps the API's rules.

use serde_json::json;
use toolgate_models::{Api, ModelTurn, Piece, Turn};
use toolgate_scripted_model::{Release, Reply, without_breakpoints};

use crate::{Chat, tool};

fn reasoning_marker(api: Api) -> &'static str {
    match api {
        Api::Anthropic => "redacted_thinking",
        Api::OpenaiResponses | Api::OpenaiChat => "sealed by",
    }
}

#[tokio::test]
async fn calls_come_whole_and_go_back_with_their_reasoning() {
    for api in Api::ALL {
        let mut chat = Chat::on(api).await;
        let reply = Reply::text("Let me look.").and_call("get_page", json!({ "id": u64::MAX, "title": "né 🦀" }));
        chat.server.queue(reply.and_raw_call("get_page", "").and_raw_call("get_page", r#"{"id": "#).tokens(90));
        chat.server.queue(Reply::text("Done."));
        let turn = chat.turn().await.unwrap();
        let arguments: Vec<_> = turn.calls.iter().map(|call| call.arguments.as_str()).collect();
        assert_eq!(arguments, [r#"{"id":18446744073709551615,"title":"né 🦀"}"#, "{}", r#"{"id": "#], "{api:?}");
        assert_eq!((turn.text.as_str(), turn.tokens_used), ("Let me look.", 90));
        assert_eq!((turn.usage.input_tokens, turn.usage.output_tokens), (60, 30));

        chat.answer(&turn.calls[1].id, "second result");
        chat.turns.push(Turn::User("Never mind.".into()));
        chat.answer(&turn.calls[0].id, "first result");
        assert_eq!(chat.turn().await.unwrap().text, "Done.");
        let sent = chat.last_request();
        let expected = [reasoning_marker(api), "first result", "second result", "was interrupted", "Never mind."];
        assert!(expected.map(|part| sent.find(part).unwrap()).is_sorted(), "{sent}");
    }
}

#[tokio::test]
async fn text_is_passed_on_before_the_turn_ends() {
    for api in Api::ALL {
        let (chat, release) = (Chat::on(api).await, Release::default());
        chat.server.queue(Reply::text("Hello").stall(&release));
        let mut reply = chat.start().await.unwrap();
        assert_eq!(reply.next().await, Ok(Piece::Text("Hello".into())));
        release.release();
        assert!(matches!(reply.next().await, Ok(Piece::Done(_))));
    }
}

#[tokio::test]
async fn another_model_gets_the_turn_without_its_reasoning() {
    for api in Api::ALL {
        let mut chat = Chat::on(api).await;
        chat.server.always(Reply::text("Looking.").and_call("get_page", json!({ "slug": "pricing" })));
        chat.turn().await.unwrap();
        chat.endpoint.name = "second".into();
        chat.turn().await.unwrap();
        let sent = chat.last_request();
        assert!(sent.contains("Looking.") && sent.contains("pricing") && !sent.contains(reasoning_marker(api)));
        chat.turn().await.unwrap();
        assert!(chat.last_request().contains(reasoning_marker(api)));
    }
}

#[tokio::test]
async fn a_model_that_does_not_reason_is_not_asked_for_reasoning() {
    let mut chat = Chat::on(Api::OpenaiResponses).await;
    chat.server.always(Reply::text("Yes."));
    for (name, asked) in [("gpt-5", true), ("gpt-4.1", false)] {
        chat.endpoint.name = name.into();
        chat.turn().await.unwrap();
        assert_eq!(chat.last_request().contains("reasoning.encrypted_content"), asked);
    }
}

#[tokio::test]
async fn random_chats_are_accepted_as_they_move_between_apis() {
    let mut chats = Vec::new();
    for api in Api::ALL {
        chats.push(Chat::on(api).await);
    }
    for seed in 0..20 {
        let (mut random, mut turns) = (fastrand::Rng::with_seed(seed), Vec::new());
        for _ in 0..10 {
            let chat = &mut chats[random.usize(..3)];
            chat.turns = turns;
            chat.turns.push(Turn::User("Go on.".into()));
            match random.u8(..8) {
                0 => chat.endpoint.name = format!("model-{}", random.u8(..2)),
                1 => chat.tools.push(tool(&format!("tool_{}", chat.tools.len()), json!({}))),
                2 => chat.turns.extend([Turn::Model(ModelTurn::from_text("Cut".into())), Turn::User("And?".into())]),
                3 => chat.answer("no such call", "lost"),
                _ => {}
            }
            let mut reply = Reply::text(random.choice(["", " \n", "Some words."]).unwrap());
            for _ in 0..random.u8(..3) {
                reply = reply.and_raw_call("get_page", random.choice(["", "{}", "[1]", r#"{"a":1}"#, "{"]).unwrap());
            }
            chat.server.queue(reply);
            let turn = chat.turn().await;
            assert_eq!(chat.server.violations(), [""; 0], "seed {seed}");
            for call in turn.unwrap().calls.iter().filter(|_| random.bool()) {
                chat.answer(&call.id, "result");
            }
            turns = std::mem::take(&mut chat.turns);
        }
    }
}

#[tokio::test]
async fn the_scripted_server_refuses_a_history_that_was_tampered_with() {
    for api in Api::ALL {
        let mut chat = Chat::on(api).await;
        chat.server.always(Reply::call("get_page", json!({})));
        chat.turn().await.unwrap();
        chat.turn().await.unwrap();
        let sent = chat.last_request();
        let (result_id, reasoning) = match api {
            Api::Anthropic => ("tool_use_id", "Be brief."),
            Api::OpenaiResponses => (r#"output","call_id"#, "sealed by"),
            Api::OpenaiChat => ("tool_call_id", "sealed by"),
        };
        for (from, to, rule) in [
            (result_id, format!("{result_id}x").as_str(), "answer an open call"),
            (reasoning, "changed", "must be unchanged"),
            ("get_page", "get page", "must be plain"),
            (r#""type":"object""#, r#""oneOf":[]"#, "plain object"),
            (r#""stream""#, r#""top_k":1,"stream""#, "`top_k` is not allowed"),
        ] {
            assert_eq!(chat.post(&sent.replace(from, to)).await.status(), 400);
            assert!(chat.server.violations().concat().contains(rule), "{api:?}: {rule}");
        }
    }
}

#[tokio::test]
async fn a_message_after_a_result_stays_the_users_and_later_requests_only_add_to_it() {
    for api in Api::ALL {
        let mut chat = Chat::on(api).await;
        chat.server.always(Reply::call("get_page", json!({})));
        for message in ["It was approved.", "And now?"] {
            let turn = chat.turn().await.unwrap();
            chat.answer(&turn.calls[0].id, "It waits.");
            chat.turns.push(Turn::User(message.into()));
        }
        chat.turn().await.unwrap();
        let key = if api == Api::OpenaiResponses { "input" } else { "messages" };
        let requests = chat.server.requests();
        let [earlier, later] = [1, 2].map(|at| without_breakpoints(&requests[at][key]).as_array().unwrap().clone());
        let last = later.last().unwrap();
        assert!(later.starts_with(&earlier) && last["role"] == "user" && last.to_string().contains("And now?"));
        assert_eq!(chat.last_request().matches("No reply yet").count(), if api == Api::Anthropic { 0 } else { 2 });
        assert!(later.iter().filter(|entry| entry.to_string().contains(reasoning_marker(api))).count() >= 2);
    }
}

#[tokio::test]
async fn further_fields_are_sent_and_never_replace_the_chat() {
    let mut chat = Chat::on(Api::OpenaiChat).await;
    chat.server.always(Reply::text("Yes."));
    let body =
        json!({ "max_completion_tokens": 7, "stream_options": null, "stream": false, "messages": [], "tools": null });
    chat.endpoint.body = body.as_object().unwrap().clone();
    chat.turn().await.unwrap();
    let sent = chat.server.requests().remove(0);
    assert_eq!((sent.get("max_tokens"), sent.get("stream_options")), (None, None));
    assert_eq!((&sent["max_completion_tokens"], &sent["messages"][1]["content"]), (&json!(7), &json!("Hello")));
    assert_eq!(sent["tools"][0]["function"]["name"], "get_page");
}
