//! The assistant's loop, over gRPC, with a scripted model on one side and a scripted app on the other.

mod cards;
mod demo;
mod faults;
mod filters;
pub mod fixture;
mod large_catalog;
mod limits;
mod providers;

use std::collections::HashSet;

use serde_json::json;
use tonic::Code;
use toolgate_proto::{self as pb, run_response::Event};
use toolgate_scripted_model::{Release, Reply, without_breakpoints};

use self::fixture::{APIS, LoopFixture, message};
use crate::harness::{Topology, on_every_topology};

on_every_topology!(
    a_chat_only_grows_on_every_api,
    the_first_word_comes_before_the_last_and_a_second_message_must_wait,
    the_chat_tools_work_here_and_are_unknown_over_mcp,
    a_chart_of_anything_but_a_read_is_the_charts_own_mistake,
    a_chat_is_hidden_from_other_users,
);

async fn a_chat_only_grows_on_every_api(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    for api in APIS {
        setup.change_model(api, "instructions: Be kind.").await;
        setup.fixture.stack.operate("tool enable create_page").await;
        setup.model.queue(Reply::call("get_page", json!({ "id": "1" }))).queue(Reply::text("It is fine."));
        let first = setup.run(pb::RunRequest { view_url: "/admin/pages/1".into(), ..message(api, "1") }).await;
        assert_eq!(first.steps(), ["call get_page", "result", "text It is fine.", "finished"], "{api}");

        setup.configure("instructions: Be curt.").await;
        setup.fixture.stack.operate("tool disable create_page").await;
        setup.model.queue(Reply::call("create_page", json!({ "title": "A" }))).queue(Reply::text("It is off."));
        let second = setup.run(pb::RunRequest { view_url: "/admin/pages/2".into(), ..message(api, "2") }).await;
        assert_eq!(second.steps(), ["call create_page", "result disabled", "text It is off.", "finished"], "{api}");

        let requests: Vec<_> = setup.model.requests().iter().map(without_breakpoints).collect();
        assert_eq!(requests.len(), 4);
        for pair in requests.windows(2) {
            for (key, earlier) in pair[0].as_object().unwrap() {
                match (key.as_str(), &pair[1][key]) {
                    ("messages" | "input", later) => {
                        assert!(later.as_array().unwrap().starts_with(earlier.as_array().unwrap()), "{api}");
                    }
                    (_, later) => assert_eq!(later, earlier, "{api}: {key}"),
                }
            }
        }
        for words in [r#""resourceType":"page","resourceId":"1""#, r#""resourceId":"2""#, "Be kind."] {
            assert_eq!(setup.times_told(words), 1, "{api}: {words}");
        }
    }
}

async fn the_first_word_comes_before_the_last_and_a_second_message_must_wait(topology: Topology) {
    let (setup, release) = (LoopFixture::start(topology).await, Release::default());
    setup.configure("\nlimits: { assistant_messages: { count: 2, per: 5m } }").await;
    setup.model.queue(Reply::text("Slow words").stall(&release)).queue(Reply::text("Second"));
    let mut first = setup.open(message("chat", "1")).await.unwrap();
    first.until(|event| matches!(event, Event::Text(_))).await;
    assert_eq!(setup.refusal(message("chat", "2")).await, Code::Aborted);
    release.release();
    let (first, second) = tokio::join!(first.rest(), setup.run(message("chat", "2")));
    assert_eq!([first.steps(), second.steps()], [["text Slow words", "finished"], ["text Second", "finished"]]);
    assert_eq!(setup.transcript("chat").await.unwrap(), ["user 1", "model Slow words", "user 2", "model Second"]);
    assert_eq!(setup.run(message("chat", "2")).await.steps(), ["finished"]);
}

async fn the_chat_tools_work_here_and_are_unknown_over_mcp(topology: Topology) {
    let setup = LoopFixture::start(topology).await;
    setup.fixture.app.on("/pages/visits", crate::harness::Reply::json(200, json!([{ "day": "Mon", "visits": 7 }])));
    let calls = Reply::default()
        .and_raw_call("get_current_resource", "")
        .and_call("suggest_next_steps", json!({ "suggestions": ["Publish it", "Edit it"] }))
        .and_call("get_analytics_chart", json!({ "tool": "get_page", "arguments": { "id": "visits" } }));
    setup.model.queue(calls).queue(Reply::text("There."));
    let run = setup.run(pb::RunRequest { view_url: "/admin/pages/42".into(), ..message("chat", "1") }).await;
    let [resource, chips, chart] = run.results().try_into().unwrap();
    assert_eq!((&resource["resourceId"], &resource["resource"]["ok"]), (&json!("42"), &json!(true)));
    assert_eq!(chips["suggestions"], json!(["Publish it", "Edit it"]));
    assert_eq!(chart["chart"]["series"], json!([{ "name": "visits", "values": [7] }]));
    assert_eq!(setup.sent(), ["GET /pages/42", "GET /pages/visits"]);

    let log = setup.fixture.stack.audit("--user admin").await;
    let mcp = setup.fixture.stack.mcp(&setup.fixture.stack.token("--user admin --scope full").await);
    for tool in ["get_current_resource", "suggest_next_steps", "get_analytics_chart"] {
        let action = log.iter().find(|action| action["tool"] == tool).unwrap();
        assert_eq!([&action["source"], &action["sessionId"], &action["status"]], ["assistant", "chat", "auto_run"]);
        mcp.call(tool, json!({})).await.expect("unknown_tool");
    }
}

async fn a_chart_of_anything_but_a_read_is_the_charts_own_mistake(topology: Topology) {
    let setup = LoopFixture::start(topology).await;
    let hidden = "  hidden: { description: A., effect: read, surfaces: [mcp], request: { method: GET, path: /a } }\n";
    setup.add_tool(hidden).await;
    setup.fixture.stack.operate("tool disable create_page").await;
    let tools = ["delete_page", "create_page", "hidden", "no_such_tool"];
    let chart =
        |turn: Reply, tool| turn.and_call("get_analytics_chart", json!({ "tool": tool, "arguments": { "id": "1" } }));
    setup.model.queue(tools.into_iter().fold(Reply::default(), chart)).queue(Reply::text("Sorry."));
    let run = setup.run(message("chat", "1")).await;
    assert_eq!(run.steps()[4..8], ["result invalid_arguments"; 4]);
    let texts =
        run.0.iter().filter_map(|event| if let Event::ToolResult(result) = event { Some(&result.text) } else { None });
    assert_eq!(texts.collect::<HashSet<_>>().len(), 1);
    let log = setup.fixture.stack.audit("--user admin").await;
    let in_chat = log.iter().filter(|action| action["sessionId"] == "chat");
    let recorded: Vec<_> = in_chat.map(|action| [&action["tool"], &action["reason"]]).collect();
    assert_eq!(recorded, [["get_analytics_chart", "invalid_arguments"]; 4]);
    assert!(setup.sent().is_empty());
}

async fn a_chat_is_hidden_from_other_users(topology: Topology) {
    let mut setup = LoopFixture::start(topology).await;
    setup.model.queue(Reply::text("Hello"));
    setup.run(message("chat", "1")).await;
    setup.fixture.stack.operate("user add second-admin --admin").await;
    for (user, code) in [("second-admin", Code::NotFound), ("editor", Code::PermissionDenied)] {
        setup.token = setup.fixture.stack.token(&format!("--user {user} --scope full --surface assistant")).await;
        assert_eq!(setup.transcript("chat").await, Err(code));
        assert_eq!(setup.refusal(message("chat", "2")).await, code);
    }
}
