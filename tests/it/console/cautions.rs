//! What a person sees of untrusted text: the card that says why, remembered destinations, the log and consent.

use serde_json::{Value, json};

use super::{MARKUP, MARKUP_AS_TEXT, Visitor, admin::quoted_after, call_eliciting};
use crate::{
    approvals::tasks,
    harness::{Fixture, Mcp, Topology},
    oauth::client::{CALLBACK, Client, between},
};

pub const MARKED_TOOLS: &str = "
tools:
  read_inbox:
    { title: Reading mail, description: Read the inbox., effect: read, result: { untrusted: true },
      request: { method: GET, path: /inbox } }
  send_mail:
    title: Sending mail
    description: Send a message.
    effect: write
    sends_to: [to]
    result: { untrusted: true }
    input: { properties: { to: { type: string }, body: { type: string } }, required: [to] }
    request: { method: POST, path: /mail, body: { to: $to, body: $body } }
  empty_trash:
    { title: Emptying trash, description: Empty it., effect: delete, confirm: local, surfaces: [mcp],
      request: { method: DELETE, path: /trash } }
";
const LIST: &str = "/console/destinations";
const BOX: &str = r#"name="remember""#;

/// `editor` has read untrusted text.
async fn start(keys: &str) -> (Fixture, Visitor) {
    let fixture = Fixture::start(Topology::Embedded, &format!("{keys}{MARKED_TOOLS}")).await;
    fixture.mcp.call("read_inbox", json!({})).await.expect("ok");
    let editor = Visitor::sign_in(&fixture.stack, "editor").await;
    (fixture, editor)
}

/// The card of the call, or `None` if it did not have to wait.
async fn send(mcp: &Mcp, to: &str, body: &str) -> Option<String> {
    let answer = mcp.call("send_mail", json!({ "to": to, "body": body })).await.value();
    answer["approvalUrl"].is_string().then(|| format!("/console/approvals/{}", answer["actionId"].as_str().unwrap()))
}

async fn remember(visitor: &Visitor, card: &str, decision: &str) -> String {
    let token = visitor.approval_token(card).await;
    visitor.submit(card, &[("decision", decision), ("approval_token", &token), ("remember", "true")]).await
}

fn forms(list: &str) -> Vec<String> {
    quoted_after(list, "action=\"").into_iter().filter(|action| action.starts_with(LIST)).collect()
}

#[tokio::test]
async fn a_card_says_why_and_its_destination_is_remembered_and_forgotten() {
    let (Fixture { stack, mcp, .. }, editor) = &start("").await;
    stack.operate("user add admin --admin").await;
    let admin = Visitor::sign_in(stack, "admin").await;

    let card = send(mcp, &format!("{MARKUP}\u{202e}@\u{430}cme.test"), "See https://new.test/a").await.unwrap();
    let page = editor.page(&card).await;
    let caution = between(&page, r#"aria-labelledby="caution""#, "</section>").next().unwrap();
    for shown in ["from read_inbox", MARKUP_AS_TEXT, "U+202E", "not ASCII: U+0430", "New link in", "https://new.test/a"]
    {
        assert!(caution.contains(shown), "{shown} in {caution}");
    }
    assert!(quoted_after(caution, "href=\"").iter().all(|link| link.starts_with(LIST)), "{caution}");
    assert!(page.contains("Remember these 2 destinations") && !page.contains("checked"), "{page}");
    assert!(editor.page("/console/approvals").await.contains("New destination"));
    for log in ["/console/audit".into(), card.replace("approvals", "audit")] {
        assert!(admin.page(&log).await.contains("parked after untrusted text from read_inbox"), "{log}");
    }
    remember(editor, &card, "skip").await;

    let too_long = editor.page(&send(mcp, &"a".repeat(3000), "").await.unwrap()).await;
    assert!(too_long.contains("only its start") && !too_long.contains(BOX) && !too_long.contains("imitate"));
    assert!(editor.decide(&send(mcp, "once@new.test", "").await.unwrap(), "approve").await.contains("Approved and"));
    assert!(editor.page(LIST).await.contains("You have remembered no destinations"));

    let card = send(mcp, "often@new.test", "First").await.unwrap();
    assert!(remember(editor, &card, "approve").await.contains("Remembered."));
    assert_eq!(send(mcp, "often@new.test", "Second").await, None);
    let list = editor.page(LIST).await;
    let [forget] = &forms(&list)[..] else { panic!("{list}") };
    admin.submit(forget, &[]).await;
    assert!(editor.page(LIST).await.contains("often@new.test") && !admin.page(LIST).await.contains("often@"));
    for _ in 0..2 {
        let page = editor.submit(forget, &[]).await;
        assert!(page.contains("no longer remembered") && !page.contains("often@"), "{page}");
    }
    assert!(send(mcp, "often@new.test", "Third").await.is_some());
    let log = admin.page("/console/audit").await;
    assert_eq!(["Remembered destinations<", "Forgot a destination<"].map(|words| log.matches(words).count()), [1, 1]);
}

#[tokio::test]
async fn a_full_list_has_pages_and_leaves_the_card_waiting() {
    let (Fixture { mcp, .. }, editor) = &start("limits: { calls_per_minute: 1000 }").await;
    for call in 0..50 {
        let to = Vec::from_iter((0..21).map(|number| format!("n{call}.{number}@new.test"))).join(", ");
        let card = send(mcp, &to, "").await.unwrap();
        assert!(call > 0 || editor.page(&card).await.contains("more destinations than are listed"));
        remember(editor, &card, "approve").await;
    }
    let card = send(mcp, "last@new.test", "").await.unwrap();
    let page = remember(editor, &card, "approve").await;
    assert!(page.contains("The call still waits: no more destinations") && page.contains(BOX), "{page}");

    let first = editor.page(LIST).await;
    let older = editor.page(&quoted_after(&first, r#"rel="next" href=""#)[0]).await;
    assert_eq!([forms(&first).len(), forms(&older).len()], [50, 50]);
    assert_eq!(forms(&editor.submit(&forms(&older)[0], &[]).await)[0], forms(&older)[1]);
    assert!(remember(editor, &card, "approve").await.contains("Approved and done"));
}

#[tokio::test]
async fn a_client_is_told_why_and_each_way_to_a_result_labels_it() {
    let (Fixture { mcp, .. }, editor) = &start("").await;
    let says_why =
        |words: &Value| words.as_str().is_some_and(|it| it.contains("read_inbox") && !it.contains("new.test"));
    let elicit = async |params| {
        let arguments = json!({ "to": "a@new.test" });
        call_eliciting(mcp, "send_mail", arguments, json!({ "url": {} }), params).await.json["result"].take()
    };
    let asked = elicit(json!({})).await;
    assert!(says_why(&asked["inputRequests"]["approval"]["params"]["message"]), "{asked}");
    let card = format!("/console/approvals/{}", asked["_meta"]["toolgate/actionId"].as_str().unwrap());
    editor.decide(&card, "approve").await;
    let retried = elicit(json!({ "inputResponses": { "approval": { "action": "accept" } } })).await;
    assert_eq!(retried["content"][0]["text"], r#"{"ok":true}"#);
    assert_eq!(retried["_meta"]["toolgate/untrusted"], true);

    let call = json!({ "name": "send_mail", "arguments": { "to": "b@new.test" } });
    let task = tasks::send(mcp, "tools/call", call).await["result"].take();
    let get = async || tasks::send(mcp, "tasks/get", json!({ "taskId": task["taskId"] })).await["result"].take();
    assert!(says_why(&task["statusMessage"]) && says_why(&get().await["statusMessage"]), "{task}");
    editor.decide(&format!("/console/approvals/{}", task["taskId"].as_str().unwrap()), "approve").await;
    assert_eq!(get().await["result"]["_meta"]["toolgate/untrusted"], true);
}

#[tokio::test]
async fn the_consent_page_tells_of_it_only_where_it_applies() {
    let (fixture, editor) = &start("").await;
    let client = Client::new(&fixture.stack.url(), editor.cookie.clone(), "Writer", CALLBACK).await;
    let list = |page: &str, id: &str| between(page, &format!(r#"id="{id}""#), "</section>").collect::<String>();

    let page = client.ask_and_choose("read").await.body;
    assert!(page.contains("from 1 of the tools") && !page.contains("may ask"), "{page}");
    let page = client.ask_and_choose("full").await.body;
    assert!(page.contains("after any of your clients has read some"), "{page}");
    assert_eq!(
        ["reads", "changes", "client-confirms"].map(|id| list(&page, id).contains("may ask")),
        [false, true, true]
    );

    fixture.reapply(&fixture.app.url, &format!("trust: {{ always: true }}{MARKED_TOOLS}")).await;
    let page = client.ask_and_choose("full").await.body;
    assert!(page.contains("takes every client") && list(&page, "person-approves").contains("empty_trash"), "{page}");

    fixture.reapply(&fixture.app.url, &MARKED_TOOLS.replace("untrusted: true", "untrusted: false")).await;
    let page = client.ask_and_choose("full").await.body;
    assert!(!page.contains("outsiders") && !page.contains("may ask"), "{page}");
}
