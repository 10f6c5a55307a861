//! Clients that register themselves, and clients with a metadata document.

use std::time::Duration;

use serde_json::json;
use tonic::Code;
use toolgate_proto::Bearer;
use toolgate_store::{Location, on_every_database};

use crate::{
    fixture::{assert_refused, edited},
    oauth_flow::{CALLBACK, Flow, UNUSED_CLIENTS, oauth_error},
};

const DOCUMENT: &str = "https://client.test/metadata.json";

on_every_database!(
    a_registration_is_checked,
    unused_registrations_make_room_and_used_ones_stay,
    a_document_is_fetched_for_a_signed_in_person_and_cached,
    a_document_must_describe_its_own_url,
);

async fn a_registration_is_checked(location: &Location) {
    let flow = Flow::start(location).await;
    for (metadata, error) in [
        (json!([]), "invalid_client_metadata"),
        (json!({ "redirect_uris": [] }), "invalid_client_metadata"),
        (json!({ "redirect_uris": vec![CALLBACK; 11] }), "invalid_client_metadata"),
        (json!({ "redirect_uris": [CALLBACK], "client_name": "a\u{202e}b" }), "invalid_client_metadata"),
        (json!({ "redirect_uris": [CALLBACK], "more": "x".repeat(16 << 10) }), "invalid_client_metadata"),
        (json!({ "redirect_uris": ["app://cb", "http://client.test/cb"] }), "invalid_redirect_uri"),
    ] {
        assert_eq!(oauth_error(flow.register(metadata).await), error);
    }
}

async fn unused_registrations_make_room_and_used_ones_stay(location: &Location) {
    let flow = Flow::start(location).await;
    flow.grant().await;
    let mut unused = Vec::new();
    for _ in 1..20 {
        flow.fixture.clock.advance(Duration::from_millis(1));
        unused.push(flow.register(json!({ "redirect_uris": [CALLBACK] })).await.unwrap());
    }
    let one_more = flow.register(json!({ "redirect_uris": [CALLBACK] })).await;
    assert_refused(one_more, Code::ResourceExhausted, "too many registrations");
    for (age, id) in (0..).zip(unused.iter().rev()) {
        assert_eq!(flow.review(&[("client_id", id)]).await.is_ok(), age < UNUSED_CLIENTS);
    }
    assert_eq!(flow.question(&[]).await.client_name, "Writer");
}

async fn a_document_is_fetched_for_a_signed_in_person_and_cached(location: &Location) {
    let flow = Flow { client_id: DOCUMENT.into(), ..Flow::start(location).await };
    let web = &flow.fixture.web.0;
    web.lock().0 = json!({ "client_id": DOCUMENT, "client_name": "Coder", "redirect_uris": [CALLBACK, "app://cb"] });
    let session = Bearer::new(&flow.fixture.token().await.secret).unwrap();
    let no_person = Flow { fixture: flow.fixture.clone(), client_id: DOCUMENT.into(), session };
    assert_eq!(no_person.review(&[]).await.unwrap_err().code(), Code::Unauthenticated);
    for no_document in ["http://client.test/metadata.json", "https://client.test/", "https://client.test/a/../b"] {
        assert_eq!(oauth_error(flow.review(&[("client_id", no_document)]).await), "invalid_client");
    }
    assert_eq!(web.lock().1, 0);

    let question = flow.question(&[]).await;
    assert_eq!([question.client_name, question.publisher], ["Coder", "client.test"]);
    assert_refused(flow.review(&[("redirect_uri", "app://cb")]).await, Code::InvalidArgument, "--allow-redirect");
    assert_eq!(flow.holder(&flow.grant().await.access_token).await.unwrap().token_label, "Coder");
    assert_eq!(web.lock().1, 1);
    web.lock().0["redirect_uris"] = json!(["https://client.test/moved"]);
    flow.fixture.clock.advance(Duration::from_secs(600));
    assert_refused(flow.review(&[]).await, Code::InvalidArgument, "not one that this client registered");
}

async fn a_document_must_describe_its_own_url(location: &Location) {
    let flow = Flow { client_id: DOCUMENT.into(), ..Flow::start(location).await };
    let right = json!({ "client_id": DOCUMENT, "client_name": "Coder", "redirect_uris": [CALLBACK] });
    let faults = [
        ("client_id", json!("https://other.test/metadata.json"), "not its own URL"),
        ("client_name", json!(" "), "no client_name"),
        ("client_name", json!("x".repeat(255)), "at most 254 bytes"),
        ("redirect_uris", json!(CALLBACK), "a list of redirect_uris"),
        ("token_endpoint_auth_method", json!("client_secret_basic"), "public clients"),
    ];
    for (key, value, cause) in faults.iter().chain(&faults) {
        flow.fixture.web.0.lock().0 = edited(right.clone(), |document| document[key] = value.clone());
        assert_refused(flow.review(&[]).await, Code::InvalidArgument, cause);
    }
    assert_refused(flow.review(&[]).await, Code::ResourceExhausted, "too many look-ups");
}
