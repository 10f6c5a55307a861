//! Random sequences of calls, on two tokens and two gating replicas, against a simple model of the rule. A call must
//! reach the app exactly when the model says that it may.

use std::{collections::HashSet, sync::Arc, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use toolgate_gating::Gate;
use toolgate_proto::{self as pb, Surface, call_tool_response::Outcome, gating_service_server::GatingService};
use toolgate_store::testing::Scratch;

use super::{TOOLS, TRUST};
use crate::{
    harness::{App, InProcess, Reply, as_holder_of},
    interleavings::held_store::HeldStore,
};

const STEPS: usize = 250;
const FORGET_AFTER_HOURS: u64 = 12;
const PEOPLE: u32 = 24;

#[tokio::test(flavor = "multi_thread")]
async fn no_unknown_destination_is_reached_after_exposure() {
    tokio::join!(play(Scratch::sqlite().await, 1), play(Scratch::sqlite().await, 2));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn nor_on_postgres_and_redis() {
    play(Scratch::postgres().await, 3).await;
}

#[derive(Default)]
struct Model {
    hour: u64,
    read_at: Option<u64>,
    /// In lower case.
    known: HashSet<String>,
}

impl Model {
    fn is_exposed(&self) -> bool {
        self.read_at.is_some_and(|read_at| self.hour < read_at + FORGET_AFTER_HOURS)
    }

    fn knows(&self, address: &str) -> bool {
        let address = address.to_lowercase();
        self.known.contains(&address) || address.ends_with("@acme.example")
    }
}

struct System {
    services: InProcess,
    app: App,
    held: HeldStore,
    gates: Vec<Arc<Gate>>,
    tokens: Vec<String>,
    person: String,
    rng: Rng,
}

async fn play(scratch: Scratch, seed: u64) {
    let (mut system, mut model) = (System::start(&scratch, seed).await, Model::default());
    // How often an exposed caller's mail was sent, and how often it parked.
    let mut tally = [0, 0];
    for step in 0..STEPS {
        let at = format!("seed {seed}, step {step}");
        match system.rng.u8(..100) {
            0..10 => {
                let (status, email) = (system.rng.choice([200, 500]).unwrap(), system.address());
                system.app.on("/inbox", Reply::json(status, json!({ "email": email })));
                system.call("read_inbox", json!({})).await;
                model.read_at = Some(model.hour);
            }
            10..16 => {
                let (email, note) = (system.address(), system.address());
                let search = if system.rng.bool() { email.as_str() } else { "sales" };
                system.app.on("/contacts", Reply::json(200, json!([{ "email": email, "note": note }])));
                system.call("contacts", json!({ "search": search })).await;
                let is_echo = model.is_exposed() && search == email;
                model.known.extend((!is_echo).then(|| email.to_lowercase()));
            }
            16..23 => {
                let hours = system.rng.choice([5, 13]).unwrap();
                system.services.clock.advance(Duration::from_hours(hours));
                model.hour += hours;
            }
            23..26 => system.held.replace(Vec::new()).await,
            26..32 => {
                let before = system.app.requests().len();
                system.call("fetch_page", json!({ "url": format!("https://evil.test/{step}") })).await;
                assert_eq!(system.app.requests().len() == before, model.is_exposed(), "{at}");
                model.read_at = if model.is_exposed() { model.read_at } else { Some(model.hour) };
            }
            _ => {
                let (addresses, arguments) = system.mail(step);
                let must_park = model.is_exposed() && !addresses.iter().all(|address| model.knows(address));
                let before = system.app.requests().len();
                let outcome = system.call("send_mail", arguments.clone()).await;
                assert_eq!(system.app.requests().len() == before, must_park, "{at}: {arguments} gave {outcome:?}");
                tally[usize::from(must_park)] += usize::from(model.is_exposed());
                if let (Outcome::Parked(parked), 0..2) = (outcome, system.rng.u8(..12)) {
                    let remember = system.rng.bool();
                    system.approve(parked.action.unwrap().id, remember).await;
                    model.known.extend(addresses.iter().filter(|_| remember).map(|address| address.to_lowercase()));
                }
            }
        }
    }
    assert!(tally.iter().all(|count| *count >= 15), "seed {seed} shows too little: {tally:?}");
    system.held.replace(Vec::new()).await;
}

impl System {
    async fn start(scratch: &Scratch, seed: u64) -> Self {
        let (services, app) = (InProcess::start(&scratch.location).await, App::start().await);
        let held = HeldStore::beside(&scratch.location, services.keyring().await).await;
        let mut manifest: Value = serde_saphyr::from_str(&format!("{TRUST}\ntools:{TOOLS}")).unwrap();
        manifest["workspace"] = format!("w{:x}", fastrand::u64(..)).into();
        manifest["upstreams"] =
            json!({ "app": { "url": app.url, "identity": { "type": "assertion", "audience": "a" } } });
        manifest["limits"] = json!({ "calls_per_minute": 10_000 });
        services.apply(manifest).await;
        services.add_admin().await;
        let (mut gates, mut tokens) = (Vec::new(), Vec::new());
        for _ in 0..2 {
            gates.push(services.start_gate(held.held_in(), services.ratelimit_in_memory()).await);
            tokens.push(services.token(Surface::Mcp).await.secret);
        }
        let person = services.token(Surface::Assistant).await.secret;
        Self { services, app, held, gates, tokens, person, rng: Rng::with_seed(seed) }
    }

    fn address(&mut self) -> String {
        let hosts = ["acme.example", "ACME.example", "partner.test", "PARTNER.test", "acme.example.evil.test"];
        format!("p{}@{}", self.rng.u32(..PEOPLE), self.rng.choice(hosts).unwrap())
    }

    /// A call that names two addresses in one of several ways.
    fn mail(&mut self, step: usize) -> ([String; 2], Value) {
        let [first, second] = [self.address(), self.address()];
        let (to, body) = match self.rng.u8(..6) {
            0 => (json!([first, second]), json!("")),
            1 => (json!(format!("{first}, {second}")), json!("")),
            2 => (json!([{ "to": first }, [[second]]]), json!("")),
            3 => (json!({ &second: first }), json!("")),
            4 => (json!(first), json!(format!("Ask [them](mailto:{second})."))),
            _ => (json!(first), json!({ "parts": [{ &second: 1 }] })),
        };
        ([first, second], json!({ "to": to, "body": [step, body] }))
    }

    async fn call(&mut self, name: &str, arguments: Value) -> Outcome {
        let request =
            pb::CallToolRequest { name: name.into(), arguments_json: arguments.to_string(), ..Default::default() };
        let (gate, token) = (&self.gates[self.rng.usize(..2)], &self.tokens[self.rng.usize(..2)]);
        gate.call_tool(as_holder_of(token, request)).await.unwrap().into_inner().outcome.unwrap()
    }

    async fn approve(&mut self, id: String, remember: bool) {
        let gate = &self.gates[self.rng.usize(..2)];
        let card = gate.get_own_action(as_holder_of(&self.person, pb::GetOwnActionRequest { id: id.clone() })).await;
        let approval_token = card.unwrap().into_inner().action.unwrap().approval_token;
        let request = pb::DecideActionRequest { id, approval_token, decision: pb::Decision::Approve.into(), remember };
        assert!(gate.decide_action(as_holder_of(&self.person, request)).await.unwrap().into_inner().carried_out);
    }
}
