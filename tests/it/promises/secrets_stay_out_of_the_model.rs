//! Promise 10: credentials, in an answer or an error, are hidden unless the manifest reveals them.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    console::Visitor,
    harness::{Fixture, Reply, Topology, on_every_topology},
    repeats::link,
};

on_every_topology!(
    nothing_planted_in_any_answer_of_any_status_leaves,
    an_error_passes_the_same_filters,
    a_secret_is_hidden_and_never_written_back,
    a_preview_a_card_and_a_stored_result_have_no_secret,
);

const TOOLS: &str = "
    mask: [email]
    privileges: { path: /me }
limits: { calls_per_minute: 100000, answer_bytes: 1000000 }
tools:
  plain: { description: A., effect: read, request: &get { method: GET, path: /it } }
  keeps: { description: A., effect: read, request: *get, result: { keep: [id] } }
  drops: { description: A., effect: read, request: *get, result: { drop: [salary] } }
  reveals: { description: A., effect: read, request: *get, result: { reveal: [client_secret], mask: [card] } }
  write: { description: A., effect: write, request: &post { method: POST, path: /it }, result: { drop: [salary] } }
  route: { description: A., effect: publish, confirm: route, request: *post, result: { drop: [salary] } }
  human: { description: A., effect: publish, confirm: human, request: *post, result: { drop: [salary] } }
  save:
    description: A.
    effect: write
    input: { properties: { settings: { type: object } } }
    request: { method: PUT, path: /it, body: $settings }
";
const HIDDEN: &str = "[hidden by toolgate]";
/// Every planted value holds this.
const MARK: &str = "pl4nted";

/// Makes up answers with a secret or a dropped field at every leaf but the ids.
struct Planter {
    rng: Rng,
    plants_salaries: bool,
}

impl Planter {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn text(&mut self) -> String {
        let secret = self.pick(&[
            "ghp_pl4nted0123456789abcdefghijklmnopqrs",
            "eyJpl4ntedJ9.e30.c2ln",
            "postgres://app:pl4nted@db.test/shop",
            "https://app.test/a?page=2&access_token=pl4nted",
            "-----BEGIN PRIVATE KEY-----\npl4nted\n-----END PRIVATE KEY-----",
            "DB_PASSWORD=pl4nted",
            "pl4nted@example.com",
            Fixture::CREDENTIAL,
        ]);
        format!("{}{secret}{}", self.pick(&["", "see ", "é\n", "\"a\" "]), self.pick(&["", " here", "\r\n"]))
    }

    fn field(&mut self) -> (&'static str, Value) {
        if self.plants_salaries && self.rng.bool() {
            let value = [json!(MARK), json!({ "id": MARK }), json!([[MARK]])][self.rng.usize(..3)].clone();
            return (self.pick(&["salary", "Salary", "SALARY"]), value);
        }
        let names = ["password", "client_secret", "apiKey", "access_token", "token", "X-API-KEY", "password_hash"];
        (self.pick(&names), if self.rng.bool() { json!(MARK) } else { json!([MARK]) })
    }

    fn value(&mut self, depth: u32) -> Value {
        match self.rng.u32(..if depth == 0 { 2 } else { 6 }) {
            0 => self.text().into(),
            1 => Value::from_iter([self.field(), ("id", json!(7))]),
            2 => (0..self.rng.usize(1..4)).map(|_| self.value(depth - 1)).collect(),
            3 => self.value(depth - 1).to_string().into(),
            _ => {
                let keys = ["data", "items", "errors", "error", "message", "detail", "7", "a.b"];
                Value::from_iter([(self.pick(&keys), self.value(depth - 1)), (self.pick(&keys), self.value(depth - 1))])
            }
        }
    }

    fn reply(&mut self) -> (Reply, String) {
        let status = self.pick(&[200, 200, 200, 201, 202, 207, 302, 400, 403, 404, 409, 422, 429, 500, 502, 503]);
        let body = match self.rng.u32(..8) {
            0 => self.text(),
            1 => format!("<error><message>{}</message><password>{MARK}</password></error>", self.text()),
            2 => format!("Warning: deprecated\n{}", Value::from_iter([(self.field().0, MARK)])),
            3 => format!("{:#}", self.value(4)),
            _ => self.value(4).to_string(),
        };
        let media_type = self.pick(&["application/json", "text/html", "text/plain; charset=ISO-8859-1"]);
        let location = format!("/it/7?token={MARK}&as={}", Fixture::CREDENTIAL);
        let headers = [("content-type", media_type), ("location", &location), ("set-cookie", MARK)];
        let reply =
            if self.rng.bool() { Reply::new(status, &headers, &body) } else { Reply::gzip(status, &headers, &body) };
        (reply, format!("{status} {media_type} {body}"))
    }
}

async fn nothing_planted_in_any_answer_of_any_status_leaves(topology: Topology) {
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    let (mut planter, mut with_content) = (Planter { rng: Rng::with_seed(13), plants_salaries: false }, 0);
    for _ in 0..600 {
        let tool = planter.pick(&["plain", "keeps", "drops", "write"]);
        planter.plants_salaries = matches!(tool, "drops" | "write");
        let (reply, sent) = planter.reply();
        app.on("/it", reply);
        let answer = mcp.call(tool, json!({})).await;
        let is_clean = !answer.body.contains(MARK) && !answer.body.contains(Fixture::CREDENTIAL);
        assert!(is_clean && answer.status == 200, "{tool}: {sent}\n{}", answer.body);
        with_content += usize::from(answer.text().contains("id") && answer.text().contains(HIDDEN));
    }
    assert!(with_content > 100, "only {with_content} answers kept anything");
    assert!(!format!("{}{}", stack.logs(), json!(stack.audit("").await)).contains(MARK));
}

async fn an_error_passes_the_same_filters(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    app.on("/it", Reply::json(409, json!({ "id": 1, "message": "taken", "password_hash": MARK, "salary": 5 })));
    for (tool, quoted) in [
        ("keeps", json!({ "id": 1, "message": "taken" })),
        ("write", json!({ "id": 1, "message": "taken", "password_hash": HIDDEN })),
    ] {
        let answer = mcp.call(tool, json!({})).await.expect("upstream_refused");
        assert!(answer.text().contains(&format!("409 Conflict: {quoted}")), "{}", answer.text());
    }
    for (tool, answer, shown, note) in [
        ("drops", json!({ "data": { "salary": 1, "id": 2 } }), json!({ "data": { "id": 2 } }), ""),
        ("drops", json!({ "7": { "Salary": 1 } }), json!({ "7": {} }), ""),
        ("keeps", json!([[1, "editor", "x"]]), json!([]), "left out"),
    ] {
        app.on("/it", Reply::json(200, answer));
        let answer = mcp.call(tool, json!({})).await;
        assert!(answer.notes().contains(note) && answer.notes().is_empty() == note.is_empty(), "{}", answer.body);
        assert_eq!(answer.value(), shown);
    }
    app.on("/it", Reply::json(200, json!(r#"{"id":1,"name":"editor"}"#)));
    let withheld = mcp.call("keeps", json!({})).await.expect("ok");
    assert!(withheld.text().contains("left out") && !withheld.body.contains("editor"), "{}", withheld.body);
}

async fn a_secret_is_hidden_and_never_written_back(topology: Topology) {
    let fixture = Fixture::start(topology, TOOLS).await;
    let Fixture { app, mcp, .. } = &fixture;
    let record = |secret: &str, credential: &str, owner: &str, card: &str| {
        json!({
            "id": 725_653_563_933_458_433_u64, "sha": "5f1d3a0c9b7e4d2f8a6c1b0e9d7f3a5c2e4b6d80", "max_tokens": 4096,
            "next_page_token": "eyJvZmZzZXQiOjJ9.e30.c2ln", "has_password": true, "client_secret": secret,
            "seen": format!("Bearer {credential}"), "owner": owner, "paid": card,
        })
    };
    let card = "4111 1111 1111 1111";
    let whole = record("s", Fixture::CREDENTIAL, "editor@example.com", card);
    app.on("/it", Reply::json(200, whole.clone()));
    assert_eq!(mcp.call("reveals", json!({})).await.value(), record("s", HIDDEN, HIDDEN, HIDDEN));
    let answer = mcp.call("plain", json!({})).await;
    assert!(answer.notes().contains(HIDDEN) && answer.json["result"].get("structuredContent").is_none());
    let shown = answer.value();
    assert_eq!(shown, record(HIDDEN, HIDDEN, HIDDEN, card));

    let refused = mcp.call("save", json!({ "settings": shown })).await.expect("invalid_arguments");
    assert!(refused.text().contains("`settings` holds [hidden by toolgate]"), "{}", refused.text());
    assert!(app.requests().iter().all(|seen| seen.method == "GET"));
    assert_eq!(fixture.trail().await.pop().unwrap(), "save refused invalid_arguments");

    app.on("/me", Reply::json(200, whole));
    let capabilities = mcp.call("describe_capabilities", json!({})).await;
    assert!(capabilities.notes().contains(HIDDEN), "{}", capabilities.body);
    assert_eq!(capabilities.value()["privileges"]["app"], shown);
}

async fn a_preview_a_card_and_a_stored_result_have_no_secret(topology: Topology) {
    let Fixture { stack, app, mcp, .. } = &Fixture::start(topology, TOOLS).await;
    let record = json!({ "dryRun": true, "name": "kept", "token": MARK, "data": { "salary": MARK } });
    app.on("/it", Reply::json(200, record.clone()));
    let preview = mcp.call("route", json!({})).await.value();
    assert_eq!((&preview["token"], &preview["data"]), (&json!(HIDDEN), &json!({})));
    assert!(preview["instruction"].as_str().unwrap().contains(HIDDEN), "{preview}");

    let person = Visitor::sign_in(stack, "editor").await;
    for (status, outcome) in [(200, "ok"), (409, "upstream_refused")] {
        app.on("/it", Reply::json(status, record.clone()));
        let parked = mcp.call("human", json!({})).await.value();
        let card = person.decide(&link(&parked), "approve").await;
        let repeat = mcp.call("human", json!({})).await.expect(outcome);
        for told in [card, repeat.body] {
            assert!(told.contains("kept") && !told.contains(MARK), "{told}");
        }
    }
}
