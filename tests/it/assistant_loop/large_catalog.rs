//! A chat in a workspace with more tools than a model takes.

use serde_json::json;
use toolgate_proto::{Decision, run_response::Event};
use toolgate_scripted_model::Reply;

use super::fixture::{LoopFixture, decision, message};
use crate::{
    harness::{Topology, on_every_topology},
    large_catalog::reports,
};

on_every_topology!(the_person_sees_the_tool_inside_a_wrapper);

async fn the_person_sees_the_tool_inside_a_wrapper(topology: Topology) {
    let setup = LoopFixture::start(topology).await;
    setup.add_tool(&format!("{}limits: {{ listed_tools: 500 }}\n", reports(125))).await;
    setup.model.queue(Reply::call("call_read_tool", json!({ "name": "report7" })));
    setup.model.queue(Reply::call("report8", json!({})));
    setup.model.queue(Reply::call("call_change_tool", json!({ "name": "delete_page", "arguments": { "id": "1" } })));
    setup.model.always(Reply::text("Gone."));
    let events = setup.run(message("chat", "1")).await;
    assert_eq!(setup.model.requests()[0]["tools"].as_array().unwrap().len(), 8);
    let shown = events.0.iter().filter_map(|event| match event {
        Event::ToolCall(call) => Some((call.title.as_str(), call.read_only)),
        _ => None,
    });
    let expected = [("Reading report 7", true), ("Reading report 8", true), ("Deleting page", false)];
    assert_eq!(shown.collect::<Vec<_>>(), expected);
    assert_eq!(setup.sent(), ["GET /report", "GET /report"]);
    assert_eq!(setup.run(decision("chat", &events.waiting()[0], Decision::Approve)).await.end(), "finished");
    assert_eq!(setup.sent()[2..], ["DELETE /pages/1"]);
}
