//! Signed webhooks and Slack messages: what they say, and that none is lost.

use serde_json::{Value, json};
use toolgate_proto::Decision;

use super::{Office, words_on};
use crate::{
    console::Visitor,
    harness::{App, Command, Port, Reply, Seen, Service, Topology, WallClock, eventually, http, output_of},
};

const NOTIFY: &str = "
notify:
  - { webhook: { env: HOOK_URL }, secret: { env: HOOK_SECRET } }
  - { slack: { env: SLACK_URL }, on: [pending] }
";
/// The 32 bytes `a key that only this test knows.`
const SECRET: &str = "whsec_YSBrZXkgdGhhdCBvbmx5IHRoaXMgdGVzdCBrbm93cy4=";

async fn start(topology: Topology, receiver: &App, more: &[(&str, String)]) -> Office {
    let url = |path| format!("{}/{path}", receiver.url);
    let variables = [("HOOK_URL", url("hook")), ("SLACK_URL", url("slack-secret")), ("HOOK_SECRET", SECRET.into())];
    let adjust = |command| {
        variables.iter().chain(more).fold(command, |command: Command, (name, value)| command.env(name, value))
    };
    Office::start_with(topology, NOTIFY, adjust).await
}

fn at(receiver: &App, path: &str) -> Vec<Seen> {
    receiver.requests().into_iter().filter(|request| request.target == path).collect()
}

async fn until_hooks(receiver: &App, count: usize) -> Vec<Seen> {
    eventually("the notifications arrive", async || Some(at(receiver, "/hook")).filter(|all| all.len() >= count)).await
}

/// The payload, once the official library has accepted its signature.
async fn verified(request: &Seen) -> Value {
    let headers = Value::from_iter(request.headers.iter().cloned()).to_string();
    let mut python = tokio::process::Command::new("python");
    python.args(["webhook.py", SECRET, &headers, &request.body]);
    serde_json::from_str(&output_of(&mut python).await).unwrap()
}

#[tokio::test]
#[ignore = "needs standardwebhooks, PostgreSQL and Redis: run scripts/test"]
async fn two_replicas_send_each_once_and_standardwebhooks_verifies_it() {
    let receiver = App::start().await;
    let office = start(Topology::Separate, &receiver, &[]).await;
    office.mcp.call("save", json!({ "id": "1" })).await.expect("ok");
    let id = office.park("release", json!({ "id": "1", "title": "An argument" })).await;
    let data = json!({
        "id": id, "workspace": office.workspace, "status": "pending", "tool": "release", "user": "requester",
        "target": "PATCH /edits/1",
    });
    let mut pending = verified(&until_hooks(&receiver, 1).await[0]).await;
    let link = pending["data"].as_object_mut().unwrap().remove("link").unwrap();
    assert!(link.as_str().unwrap().ends_with(&office.link(&id)), "{link}");
    assert_eq!((&pending["type"], &pending["data"]), (&json!("action.pending"), &data));

    office.person("first").await.approve(&id).await;
    office.person("second").await.approve(&id).await;
    let decided = verified(&until_hooks(&receiver, 2).await[1]).await;
    assert_eq!([&decided["type"], &decided["data"]["status"]], ["action.decided", "approved"]);
    office.app.on("/edits/1", Reply::Reset);
    office.mcp.call("save", json!({ "id": "1" })).await.expect("outcome_unknown");
    let unknown = verified(&until_hooks(&receiver, 3).await[2]).await;
    assert!(unknown["type"] == "action.unknown" && unknown["data"]["link"].to_string().contains("/console/audit/"));

    assert_eq!((at(&receiver, "/hook").len(), at(&receiver, "/slack-secret").len()), (3, 1));
    for request in receiver.requests() {
        assert!(["tga_", "An argument", "Prices"].iter().all(|value| !request.body.contains(value)), "{request:?}");
    }
}

#[tokio::test]
#[ignore = "needs libfaketime, PostgreSQL and Redis: run scripts/test"]
async fn none_is_lost_when_the_sender_is_killed() {
    for topology in [Topology::Embedded, Topology::Separate] {
        let (receiver, clock) = (App::start().await, WallClock::new());
        receiver.on("/hook", Reply::Held);
        let mut office = start(topology, &receiver, &clock.env()).await;
        let id = office.park("edit", json!({ "id": "1" })).await;
        let unanswered = until_hooks(&receiver, 1).await.remove(0);
        office.stack.process(Service::Gating).kill();
        if topology == Topology::Separate {
            office.stack.replica(Service::Gating, 1).kill();
        }
        receiver.on("/hook", Reply::new(204, &[], ""));
        // Past the dead sender's lease.
        clock.set("+1m");
        office.stack.process(Service::Gating).restart().await;
        let again = until_hooks(&receiver, 2).await.remove(1);
        assert!(again.body == unanswered.body && again.body.contains(&id), "{again:?}");
        assert_eq!(again.header("webhook-id"), unanswered.header("webhook-id"));
    }
}

#[tokio::test]
async fn a_failing_receiver_holds_up_no_call_and_is_reported_until_it_works() {
    let (receiver, metrics) = (App::start().await, Port::reserve());
    receiver.on("/hook", Reply::new(302, &[("location", "/elsewhere")], ""));
    let office =
        start(Topology::Embedded, &receiver, &[("TOOLGATE_METRICS_LISTEN", metrics.address.to_string())]).await;
    let (admin, requester) = (Visitor::sign_in(&office.stack, "admin").await, office.person("requester").await);
    let line = async || {
        let words = words_on(&admin.page("/console/approvals").await);
        words.split_once("not been delivered. ").map(|(_, cause)| cause.split('.').next().unwrap().to_owned())
    };
    let id = office.park("edit", json!({ "id": "1" })).await;
    assert_eq!(eventually("the console says so", line).await, "HOOK_URL answered HTTP 302");
    let series = http().get(metrics.url() + "/metrics").send().await.unwrap().text().await.unwrap();
    assert!(
        series.contains(r#"toolgate_notifications_total{outcome="failed"} "#)
            && !series.contains(r#"{outcome="failed"} 0"#)
    );

    receiver.on("/hook", Reply::new(204, &[], ""));
    eventually("the line is gone", async || line().await.is_none().then_some(())).await;
    assert_eq!((at(&receiver, "/slack-secret").len(), at(&receiver, "/elsewhere").len()), (1, 0));

    receiver.on("/hook", Reply::new(410, &[], ""));
    requester.try_deciding(&requester.card(&id).await, Decision::Skip).await.unwrap();
    assert_eq!(eventually("the console says so", line).await, "HOOK_URL answered HTTP 410, so it was given up");
    assert!(!office.stack.logs().contains("slack-secret") && !office.stack.logs().contains(&receiver.url));
}

#[tokio::test]
async fn a_name_stays_text_in_slack() {
    let receiver = App::start().await;
    let office = start(Topology::Embedded, &receiver, &[]).await;
    office.stack.operate("user add <!channel>&*x* --group staff").await;
    let mcp = office.stack.mcp(&office.stack.token("--user <!channel>&*x* --scope full").await);
    mcp.call("edit", json!({ "id": "<@here>" })).await.expect("ok");
    let sent = eventually("Slack is told", async || at(&receiver, "/slack-secret").pop()).await;
    let message: Value = serde_json::from_str(&sent.body).unwrap();
    let line = "Waiting for approval: edit for &lt;!channel&gt;&amp;*x*, PATCH /edits/%3C%40here%3E";
    assert_eq!(message["blocks"][0]["text"], json!({ "type": "plain_text", "text": line, "emoji": false }));
    assert!(message["text"].as_str().unwrap().starts_with(line) && message["mrkdwn"] == false, "{message}");
}

#[tokio::test]
async fn a_late_message_in_slack_asks_for_no_decision_that_has_been_made() {
    let receiver = App::start().await;
    receiver.on("/slack-secret", Reply::new(503, &[], ""));
    let office = start(Topology::Embedded, &receiver, &[]).await;
    let id = office.park("edit", json!({ "id": "1" })).await;
    office.person("requester").await.approve(&id).await;
    let is_late = |it: &Seen| it.body.contains("no longer does") && !it.body.contains("Approve or skip");
    eventually("a retry says so", async || at(&receiver, "/slack-secret").iter().any(is_late).then_some(())).await;
}
