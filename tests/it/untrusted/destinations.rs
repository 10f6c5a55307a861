//! How a destination becomes known, and how it stops being so.

use serde_json::json;
use toolgate_proto::{self as pb, registry_service_server::RegistryService};

use super::{Office, STRANGER, TOOLS, parks};
use crate::harness::{Reply, Service, Topology, as_holder_of, on_every_topology};

on_every_topology!(only_a_whole_vouched_value_is_known, a_remembered_destination_is_known_until_it_is_forgotten);

async fn only_a_whole_vouched_value_is_known(topology: Topology) {
    let office = Office::start(topology).await;
    let (worker, other) = (office.add_exposed("worker").await, office.add_exposed("other").await);
    let contacts = json!([
        { "email": "Buyer@partner.test", "note": "note@evil.test", "boss": { "email": "nested@evil.test" } },
        { "email": ["second@partner.test", 7] },
        { "email": "a@evil.test, b@evil.test" },
        { "email": "echo@evil.test" },
    ]);
    office.fixture.app.on("/contacts", Reply::json(404, json!({ "email": "error@evil.test" })));
    worker.mcp.call("contacts", json!({})).await.expect("upstream_refused");
    office.fixture.app.on("/contacts", Reply::json(200, contacts));
    worker.mcp.call("contacts", json!({ "search": " ECHO(a comment)%40evil.test" })).await.expect("ok");

    for known in [json!("buyer@partner.test"), json!("second@partner.test; sales@acme.example"), json!([7])] {
        assert!(!parks(&worker.mail(known.clone()).await), "{known}");
    }
    for name in ["note", "nested", "a", "echo", "error"] {
        assert!(parks(&worker.mail(format!("{name}@evil.test")).await), "{name}");
    }
    assert!(parks(&other.mail("buyer@partner.test").await));

    // What a mark has vouched for lasts through other changes, and ends with the mark.
    let url = &office.fixture.app.url;
    office.fixture.reapply(url, &format!("tools:{TOOLS}")).await;
    assert!(!parks(&worker.mail("buyer@partner.test").await));
    office.fixture.reapply(url, &format!("tools:{}", TOOLS.replace("[email]", "[phone]"))).await;
    assert!(parks(&worker.mail("buyer@partner.test").await));
}

async fn a_remembered_destination_is_known_until_it_is_forgotten(topology: Topology) {
    let office = Office::start(topology).await;
    let (stack, worker) = (&office.fixture.stack, office.add_exposed("worker").await);
    let (session, registry) = (stack.session(&worker.name).await, stack.grpc(Service::Registry).await);
    let list = async |token: &str| {
        let request = as_holder_of(token, pb::ListOwnDestinationsRequest::default());
        registry.list_own_destinations(request).await.map(|answer| answer.into_inner().destinations)
    };
    let forget = async |token: &str, id: &str| {
        registry.forget_own_destination(as_holder_of(token, pb::ForgetOwnDestinationRequest { id: id.into() })).await
    };
    let mail = async |body: &str| worker.mcp.call("send_mail", json!({ "to": STRANGER, "body": body })).await;

    office.approve(&session, mail("first").await, false).await;
    let caution = office.approve(&session, mail("second").await, true).await.caution.unwrap();
    assert_eq!((&*caution.untrusted_tools[0], &*caution.destinations[0].argument), ("read_inbox", "to"));
    // The destination is known by now, and yet the repeat fetches the result and sends nothing.
    assert!(mail("second").await.notes().contains("Nothing was sent now"));
    assert_eq!(office.sent("/send"), 2);
    assert!(!parks(&mail("second").await) && !parks(&mail("third").await) && office.sent("/send") == 4);

    let [remembered] = list(&session).await.unwrap().try_into().unwrap();
    assert_eq!(remembered.value, STRANGER);
    let others = stack.session("editor").await;
    assert_eq!(list(&others).await.unwrap(), []);
    forget(&others, &remembered.id).await.unwrap();
    assert!(list(&office.fixture.token.secret).await.is_err() && !parks(&mail("fourth").await));
    forget(&session, &remembered.id).await.unwrap();
    assert!(parks(&mail("fifth").await));
    let log = format!("{:?}", stack.audit("--user worker").await);
    assert!(log.contains("destination.remember") && log.contains("destination.forget") && !log.contains(STRANGER));
}
