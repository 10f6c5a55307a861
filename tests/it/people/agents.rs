//! Accounts for programs, and the removal of a user.

use serde_json::json;

use super::Company;
use crate::{
    assistant_api::{
        client::ApiAnswer,
        fixture::{ApiFixture, administrator},
    },
    console::Visitor,
    harness::{Topology, eventually, on_every_topology, sql_connection},
};

on_every_topology!(an_owner_decides_for_an_agent_and_takes_it_along, a_removed_user_leaves_only_the_log);

async fn an_owner_decides_for_an_agent_and_takes_it_along(topology: Topology) {
    let company = Company::start(topology).await;
    let (stack, app) = (&company.stack, &company.app);
    stack.operate("user add owner --group platform").await;
    stack.operate("user add other --group platform").await;
    let agent = company.add("nightly --agent --owner owner --group platform").await;
    for command in [
        "sign-in-link nightly",
        "token create --user nightly --scope full --surface assistant",
        "user add second --agent --owner nightly",
    ] {
        stack.command(&command.split(' ').collect::<Vec<_>>()).fails_with(&["is an agent"]).await;
    }

    let parked = agent.call("publish", json!({})).await.value();
    let link = parked["approvalUrl"].as_str().unwrap().strip_prefix(&stack.url()).unwrap();
    let (owner, other) = (Visitor::sign_in(stack, "owner").await, Visitor::sign_in(stack, "other").await);
    assert!(owner.page("/console/approvals").await.contains(link) && owner.page(link).await.contains("your agent"));
    assert_eq!(other.get(link).await.status, 404);
    let token = owner.approval_token(link).await;
    let approve = [("decision", "approve"), ("approval_token", &token)];
    assert_eq!(other.post(link, &approve).await.status, 404);

    // An owner cannot approve what their own groups do not reach.
    stack.operate("user groups owner support").await;
    assert_eq!(owner.post(link, &approve).await.status, 403);
    stack.operate("user groups owner platform").await;
    stack.operate("user groups nightly platform support").await;
    let manifest = company.manifest(super::ASSERTION, "");
    stack.apply(&manifest.replace("confirm: human", "confirm: human\n    groups: [support]")).await;
    assert!(owner.post(link, &approve).await.body.contains("do not reach this tool") && app.requests().is_empty());
    stack.apply(&manifest).await;
    assert!(owner.submit(link, &approve).await.contains("Approved and done"));
    let action = stack.audit("--tool publish").await.remove(0);
    assert_eq!([&action["user"], &action["approvedBy"], &action["status"]], ["nightly", "owner", "approved"]);

    for (command, outcome) in [
        ("user disable owner", "http 401"),
        ("user enable owner", "ok"),
        ("user remove owner", "http 401"),
        ("user owner nightly other", "ok"),
    ] {
        stack.operate(command).await;
        agent.expect("look", outcome).await;
    }
}

async fn a_removed_user_leaves_only_the_log(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    let (stack, api) = (&setup.fixture.stack, &setup.api);
    let leaver = administrator(stack, "leaver").await;
    for (person, chat) in [(api, "a"), (&leaver, "b")] {
        assert_eq!(person.say(chat, "Hello").await.ending(), "success");
    }
    let mcp = stack.mcp(&stack.token("--user leaver --scope read").await);
    mcp.call("describe_capabilities", json!({})).await.expect("ok");

    stack.operate("user remove leaver").await;
    mcp.call("describe_capabilities", json!({})).await.expect("http 401");
    let count = async |service: &str, rows: &str| -> i64 {
        let (database, schema) = stack.database_of(service);
        let select = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("SELECT COUNT(*) FROM {schema}{rows}")));
        select.fetch_one(&mut sql_connection(&database).await).await.unwrap()
    };
    for table in ["tokens", "credentials"] {
        assert_eq!(count("registry", &format!("{table} WHERE user_name = 'leaver'")).await, 0);
    }
    let chats = async || count("assistant", "chats WHERE owner = 'leaver'").await;
    eventually("their chat is gone", async || (chats().await == 0).then_some(())).await;
    assert_eq!(count("assistant", "chats").await, 1);
    assert_eq!(stack.audit("--user leaver --tool describe_capabilities").await.len(), 1);
    for name in ["leaver", "Leaver"] {
        stack.command(&["user", "add", name]).fails_with(&["never given out again"]).await;
    }
}
