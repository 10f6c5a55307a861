//! The demo's high-risk tools: nothing happens before the release, and after it the CMS still decides.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use toolgate_proto::{self as pb, call_tool_response::Outcome, gating_service_server::GatingService};

use super::{Demo, rows};
use crate::harness::{Answer, Mcp, Service, Token, Topology, as_holder_of, eventually, on_every_topology};

on_every_topology!(
    the_public_site_changes_only_after_a_confirmation,
    a_schedule_is_tried_dry_then_succeeds_in_part_and_publishes_in_time,
    a_confirmation_gives_the_editor_no_more_rights,
    text_that_is_saved_after_the_preview_or_card_is_not_published,
    deleting_and_approving_need_a_person_whose_role_allows_it,
);

const TOUR: &str = "/sites/main/blog/packing-for-a-first-tour";

async fn start(topology: Topology) -> Demo {
    let demo = Demo::start(topology).await;
    let publishing = "publish_page publish_pending_changes promote_staging_to_production schedule_pages_by_id";
    let others = "set_campaign_audience delete_page delete_form approve_deliverable";
    demo.stack.operate(&format!("tool enable {publishing} {others}")).await;
    demo
}

async fn confirm(client: &Mcp, tool: &str, mut arguments: Value) -> Answer {
    arguments["confirm"] = true.into();
    client.call(tool, arguments).await
}

async fn both_steps(client: &Mcp, tool: &str, arguments: Value) -> Answer {
    client.call(tool, arguments.clone()).await.expect("ok");
    confirm(client, tool, arguments).await
}

async fn the_public_site_changes_only_after_a_confirmation(topology: Topology) {
    let demo = start(topology).await;
    demo.admin.call("add_menu_item", json!({ "page_id": 7, "label": "Saddles" })).await.expect("ok");
    for (tool, arguments, news) in [
        ("publish_page", json!({ "id": 3 }), vec!["put half back"]),
        ("publish_pending_changes", json!({ "site": "support" }), vec!["5 Nm", "Saddles"]),
        ("promote_staging_to_production", json!({ "site": "main" }), vec!["Free safety checks"]),
    ] {
        let before = demo.public_site().await;
        confirm(&demo.admin, tool, arguments.clone()).await.expect("not_previewed");
        assert_eq!(demo.admin.call(tool, arguments.clone()).await.value()["preview"], true);
        assert_eq!(demo.public_site().await, before, "{tool}");
        confirm(&demo.admin, tool, arguments).await.expect("ok");
        let [before, after] = [before, demo.public_site().await].map(|site| String::from_iter(site.into_values()));
        assert!(news.iter().all(|words| after.contains(words) && !before.contains(words)), "{tool}");
        assert!(["16:00", "Cargo bike", "by phone"].iter().all(|draft| !after.contains(draft)), "{tool}");
    }

    let audience = json!({ "id": 2, "segments": ["families"] });
    demo.admin.call("set_campaign_audience", audience.clone()).await.expect("ok");
    assert_eq!(rows(&demo.admin, "list_campaigns", json!({})).await[1]["audience"], json!([]));
    confirm(&demo.admin, "set_campaign_audience", audience).await.expect("ok");
    assert_eq!(rows(&demo.admin, "list_campaigns", json!({})).await[1]["audience"][0]["segment"], "families");
}

async fn a_schedule_is_tried_dry_then_succeeds_in_part_and_publishes_in_time(topology: Topology) {
    const TOOL: &str = "schedule_pages_by_id";
    let demo = start(topology).await;
    let publish_at =
        async |id: u64| demo.admin.call("get_page", json!({ "id": id })).await.value()["publish_at"].take();
    // A draft, a page with nothing to publish, one in another section, and one that does not exist.
    let plan = json!({ "ids": [3, 1, 5, 99], "publish_at": "2999-01-01T09:00:00Z" });
    let dry = demo.editor.call(TOOL, plan.clone()).await.value();
    assert_eq!(json!([dry["dryRun"], dry["wouldSchedule"], dry["wouldFail"]]), json!([true, 1, 3]));
    assert_eq!(dry["results"][2]["error"], dry["results"][3]["error"]);
    assert_eq!(publish_at(3).await, Value::Null);

    let done = confirm(&demo.editor, TOOL, plan.clone()).await.value();
    assert_eq!(json!([done["scheduled"], done["failed"], done["results"]]), json!([1, 3, dry["results"]]));
    assert_eq!([&publish_at(3).await, &publish_at(5).await], [&plan["publish_at"], &Value::Null]);
    assert_eq!(demo.visit(TOUR).await.status, 404);
    demo.editor
        .call(TOOL, json!({ "ids": [3], "publish_at": "2020-01-01T09:00:00Z" }))
        .await
        .expect("upstream_refused");

    // On a busy machine the time may pass between the two steps.
    eventually("a time just ahead is accepted", async || {
        let soon = humantime::format_rfc3339_millis(SystemTime::now() + Duration::from_millis(500));
        let plan = json!({ "ids": [3], "publish_at": soon.to_string() });
        demo.editor.call(TOOL, plan.clone()).await;
        (confirm(&demo.editor, TOOL, plan).await.outcome() == "ok").then_some(())
    })
    .await;
    eventually("the page is public", async || (demo.visit(TOUR).await.status == 200).then_some(())).await;
}

async fn a_confirmation_gives_the_editor_no_more_rights(topology: Topology) {
    let demo = start(topology).await;
    let before = demo.public_site().await;
    // The editor cannot even read these two.
    for (tool, arguments) in
        [("publish_page", json!({ "id": 5 })), ("set_campaign_audience", json!({ "id": 1, "segments": [] }))]
    {
        demo.editor.call(tool, arguments.clone()).await.expect("upstream_refused");
        confirm(&demo.editor, tool, arguments).await.expect("not_previewed");
    }
    both_steps(&demo.editor, "promote_staging_to_production", json!({ "site": "main" }))
        .await
        .expect("upstream_refused");
    assert_eq!(demo.public_site().await, before);
    for (tool, count) in [("list_campaigns", 0), ("list_forms", 2), ("list_deliverables", 1)] {
        assert_eq!(rows(&demo.editor, tool, json!({})).await.len(), count, "{tool}");
    }
    assert_eq!(demo.editor.call("get_site", json!({ "site": "main" })).await.value()["staging"], Value::Null);

    both_steps(&demo.editor, "publish_pending_changes", json!({ "site": "main" })).await.expect("ok");
    let left = rows(&demo.admin, "list_pending_changes", json!({})).await;
    assert_eq!(super::sections(&left), ["main/products", "support/guides"]);
}

async fn text_that_is_saved_after_the_preview_or_card_is_not_published(topology: Topology) {
    let demo = start(topology).await;
    let (before, edit) = (demo.public_site().await, json!({ "id": 3, "markdown": "Not reviewed" }));
    for (tool, arguments) in [
        ("publish_page", json!({ "id": 3 })),
        ("publish_pending_changes", json!({ "site": "main" })),
        ("schedule_pages_by_id", json!({ "ids": [3], "publish_at": "2999-01-01T09:00:00Z" })),
    ] {
        let preview = demo.admin.call(tool, arguments.clone()).await.value();
        assert!(preview["target"].to_string().contains("Packing for a first tour"), "{preview}");
        demo.editor.call("update_page_body", edit.clone()).await.expect("ok");
        confirm(&demo.admin, tool, arguments).await.expect("changed");
    }

    let (gating, person) = (
        demo.stack.grpc(Service::Gating).await,
        demo.stack.token("--user admin --scope full --surface assistant").await,
    );
    let decision = park(&demo, &person, "publish_page", 3).await;
    demo.editor.call("update_page_body", edit).await.expect("ok");
    let decided = gating.decide_action(as_holder_of(&person.secret, decision)).await.unwrap().into_inner();
    assert_eq!(decided.action.unwrap().reason(), pb::Reason::Changed);
    assert_eq!(demo.public_site().await, before);
}

/// Parks a call as the assistant would, and gives its approval.
async fn park(demo: &Demo, person: &Token, tool: &str, id: u64) -> pb::DecideActionRequest {
    let gating = demo.stack.grpc(Service::Gating).await;
    let call = pb::CallToolRequest {
        name: tool.into(),
        arguments_json: json!({ "id": id }).to_string(),
        ..Default::default()
    };
    let answer = gating.call_tool(as_holder_of(&person.secret, call)).await.unwrap().into_inner();
    assert!(matches!(answer.outcome, Some(Outcome::Parked(_))), "{answer:?}");
    let id = answer.action_id;
    let card = gating.get_own_action(as_holder_of(&person.secret, pb::GetOwnActionRequest { id: id.clone() })).await;
    let approval_token = card.unwrap().into_inner().action.unwrap().approval_token;
    pb::DecideActionRequest { id, approval_token, decision: pb::Decision::Approve.into(), remember: false }
}

async fn approve(demo: &Demo, person: &Token, tool: &str) -> pb::OwnAction {
    let decision = as_holder_of(&person.secret, park(demo, person, tool, 1).await);
    demo.stack.grpc(Service::Gating).await.decide_action(decision).await.unwrap().into_inner().action.unwrap()
}

async fn deleting_and_approving_need_a_person_whose_role_allows_it(topology: Topology) {
    let demo = Demo::start_with(topology, "--admin").await;
    demo.stack.operate("tool enable delete_page delete_form approve_deliverable").await;
    let admin = demo.stack.token("--user admin --scope full --surface assistant").await;
    let editor = demo.stack.token("--user editor --scope full --surface assistant").await;
    for (tool, list) in
        [("delete_page", "search_pages"), ("delete_form", "list_forms"), ("approve_deliverable", "list_deliverables")]
    {
        let before = rows(&demo.admin, list, json!({})).await;
        let over_mcp = demo.admin.call(tool, json!({ "id": 1 })).await;
        match tool {
            "delete_form" => assert_eq!(over_mcp.value()["status"], "awaiting_user_approval"),
            _ => drop(over_mcp.expect("unknown_tool")),
        }
        assert_eq!(approve(&demo, &editor, tool).await.reason(), pb::Reason::UpstreamRefused, "{tool}");
        assert_eq!(rows(&demo.admin, list, json!({})).await, before);

        assert_eq!(approve(&demo, &admin, tool).await.status(), pb::ActionStatus::Approved, "{tool}");
        let after = rows(&demo.admin, list, json!({})).await;
        assert!(after.ends_with(&before[1..]) && !after.contains(&before[0]), "{after:?}");
    }
    assert!(demo.public_site().await.values().all(|page| !page.to_lowercase().contains("winter")));
    assert_eq!(rows(&demo.admin, "list_deliverables", json!({})).await[0]["approval"]["changed_by"], "admin");
}
