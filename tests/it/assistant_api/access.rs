//! Who may use the API, from where, and with what input.

use reqwest::Method;
use serde_json::{Value, json};

use super::{
    client::{Api, ApiAnswer, PREFIX, message},
    fixture::{ApiFixture, administrator, sign_in},
};
use crate::harness::{Answer, Service, Stack, Topology, http, on_every_topology};

on_every_topology!(
    every_route_refuses_all_but_an_administrator,
    what_is_someone_elses_is_not_found,
    only_allowed_origins_are_served,
    bad_input_is_refused_with_its_cause,
);

/// Each operation in the description, which is made from the same table as the router, with a valid body.
fn operations(description: &Value) -> Vec<(Method, String, Value)> {
    let paths = description["paths"].as_object().unwrap().iter();
    let all = paths.flat_map(|(path, methods)| methods.as_object().unwrap().iter().map(move |found| (path, found)));
    all.map(|(path, (method, operation))| {
        let schema = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str();
        let body = schema.map(|schema| description.pointer(&format!("{}/examples/0", &schema[1..])).unwrap().clone());
        (method.to_uppercase().parse().unwrap(), path[PREFIX.len() + 1..].into(), body.unwrap_or_default())
    })
    .collect()
}

async fn every_route_refuses_all_but_an_administrator(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    let (stack, routes) = (&setup.fixture.stack, operations(setup.api.get("openapi.json").await.ok()));
    assert_eq!(
        routes.iter().map(|(method, path, _)| format!("{method} {path}")).collect::<Vec<_>>(),
        [
            "POST messages",
            "GET status",
            "GET sessions",
            "DELETE sessions/{id}",
            "POST sessions/{id}/stop",
            "GET sessions/{id}/messages",
            "GET sessions/{id}/actions",
            "GET actions",
            "POST actions/{id}/approve",
            "POST actions/{id}/skip",
            "POST view",
            "GET openapi.json",
        ]
    );
    let for_mcp = stack.token("--user admin --scope full").await.secret;
    let editors = sign_in(stack, "editor", "full").await.token.secret;
    let strangers = [
        (None, "401 unauthenticated"),
        (Some(&for_mcp), "401 unauthenticated"),
        (Some(&stack.setting("OPERATOR_TOKEN").to_owned()), "401 unauthenticated"),
        (Some(&editors), "403 admin_only"),
    ];
    for (method, path, valid) in &routes {
        for (body, (token, refusal)) in [valid, &json!("bad")].into_iter().flat_map(|body| strangers.map(|s| (body, s)))
        {
            let request = http().request(method.clone(), format!("{}/{}", setup.api.url, path.replace("{id}", "x")));
            let answer =
                Answer::to(token.into_iter().fold(request.json(body), |to, token| to.bearer_auth(token))).await;
            assert_eq!(answer.refusal(), refusal, "{method} {path}");
            assert_eq!(answer.headers.contains_key("www-authenticate"), answer.status == 401);
            assert_eq!(answer.body.contains("--surface assistant"), answer.status == 401, "{}", answer.body);
        }
    }
    let (admin, editor, own) = (stack.sign_in("admin").await, stack.sign_in("editor").await, stack.url());
    let with_cookie = |method: &Method, path: &str, cookie: &str| {
        http()
            .request(method.clone(), format!("{}/{}", setup.api.url, path.replace("{id}", "x")))
            .header("cookie", cookie)
    };
    for (method, path, valid) in &routes {
        let from = |cookie| with_cookie(method, path, cookie).json(valid);
        assert_eq!(Answer::to(from(&editor).header("origin", &own)).await.refusal(), "403 admin_only", "{path}");
        assert_eq!(Answer::to(from(&admin).bearer_auth(&for_mcp)).await.refusal(), "401 unauthenticated", "{path}");
        if method != Method::GET {
            assert_eq!(Answer::to(from(&admin)).await.refusal(), "403 origin", "{path}");
        }
    }
    assert_eq!((setup.model.requests().len(), setup.dispatched().len()), (0, 0));

    for (method, path, valid) in routes {
        let answer = Answer::to(setup.api.request(method.clone(), &path.replace("{id}", "x")).json(&valid)).await;
        assert_eq!(answer.status, if path.contains("{id}") { 404 } else { 200 }, "{path}: {}", answer.body);
        assert!(!answer.body.contains("no such route"), "{path}");
        assert_eq!(answer.headers["cache-control"], "no-store", "{path}");
        let by_cookie = Answer::to(with_cookie(&method, &path, &admin).header("origin", &own).json(&valid)).await;
        assert_eq!(by_cookie.status, answer.status, "{path}: {}", by_cookie.body);
    }
    stack.mcp(&setup.api.token).send("tools/list", json!({})).await.expect("http 401");
}

async fn what_is_someone_elses_is_not_found(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    let action = setup.park_deletion("private", 7).await;
    let other = administrator(&setup.fixture.stack, "other").await;
    for answer in [
        other.get("sessions/private/messages").await,
        other.get("sessions/private/actions").await,
        other.post("sessions/private/stop", json!({})).await,
        other.delete("sessions/private").await,
        other.decide("approve", &action).await,
        other.decide("skip", &action).await,
        other.resume("private", &action, true).await,
        other.say("private", "Hello").await,
    ] {
        assert_eq!(answer.refusal(), "404 not_found");
    }
    assert_eq!(other.get("sessions").await.ok(), &json!({ "sessions": [] }));
    assert_eq!(other.say("own", "Hello").await.ending(), "success");
    assert_eq!(other.get("sessions/own/actions").await.ok(), &json!({ "actions": [] }));
    assert_eq!(other.resume("own", &action, true).await.refusal(), "404 not_found");
    assert_eq!((other.pending().await, setup.api.pending().await), (vec![], vec![action]));
    assert!(setup.dispatched().is_empty());
}

async fn only_allowed_origins_are_served(topology: Topology) {
    const APP: &str = "https://cms.example.com";
    let stack = Stack::start_with(topology, |service, command| match service {
        Service::Gateway => command.env("TOOLGATE_ALLOW_ORIGIN", APP),
        _ => command,
    });
    let ApiFixture { api, model, fixture } = &ApiFixture::on(stack.await).await;
    let from = |origin| api.request(Method::POST, "messages").header("origin", origin).json(&message("c", "Hello"));
    assert_eq!(Answer::to(from("https://other.example.com")).await.refusal(), "403 origin");
    let by_cookie = http().post(format!("{}/messages", api.url)).header("cookie", fixture.stack.sign_in("admin").await);
    assert_eq!(Answer::to(by_cookie.header("origin", APP).json(&message("c", "Hello"))).await.refusal(), "403 origin");
    assert!(model.requests().is_empty());

    let preflight = http().request(Method::OPTIONS, format!("{}/messages", api.url)).header("origin", APP);
    let preflight = Answer::to(preflight.header("access-control-request-headers", "authorization")).await;
    assert_eq!(preflight.status, 204);
    assert_eq!(preflight.headers["access-control-allow-headers"], "authorization");
    let answer = Answer::to(from(APP)).await;
    assert_eq!(answer.ending(), "success");
    assert_eq!(answer.headers["access-control-allow-origin"], APP);
    assert!(answer.headers["access-control-expose-headers"].to_str().unwrap().contains("retry-after"));
}

async fn bad_input_is_refused_with_its_cause(topology: Topology) {
    let setup = ApiFixture::start(topology).await;
    let (api, action) = (&setup.api, setup.park_deletion("c", 7).await);
    let entry = |status, payload| json!({ "interruptId": action["id"], "status": status, "payload": payload });
    let content = |content| json!([{ "id": "m", "role": "user", "content": content }]);
    for (field, value, words) in [
        ("resume", json!([entry("resolved", json!({ "approved": "true" }))]), "`resume`"),
        ("resume", json!([entry("resolved", json!({ "approved": true, "arguments": { "id": 8 } }))]), "`resume`"),
        ("resume", json!([entry("resolved", json!([true]))]), "`resume`"),
        ("resume", json!([entry("resolved", Value::Null)]), "`resume`"),
        ("resume", json!([entry("approved", json!({ "approved": true }))]), "`resume`"),
        ("resume", json!([entry("resolved", json!({ "approved": true })), entry("cancelled", json!({}))]), "twice"),
        ("messages", json!([]), "user message"),
        ("messages", content(json!([{ "type": "image", "source": {} }])), "`content`"),
        ("threadId", json!("x".repeat(129)), "128"),
        ("runId", json!("x".repeat(129)), "128"),
        ("state", (0..64).fold(json!(0), |inner, _| json!([inner])), "64"),
    ] {
        let mut input = message("c", "Hello");
        input[field] = value;
        let answer = api.post("messages", input).await;
        assert_eq!(answer.refusal(), "400 invalid_request", "{field}");
        assert!(answer.body.contains(words), "{}", answer.body);
    }
    assert_eq!(view(api, "text/plain", "{}".into()).await.refusal(), "415 unsupported_media_type");
    assert_eq!(view(api, "application/json", "{".into()).await.refusal(), "400 invalid_request");
    assert_eq!(view(api, "application/json", " ".repeat((4 << 20) + 1)).await.refusal(), "413 too_large");
    assert_eq!(api.get("actions?status=waiting").await.refusal(), "400 invalid_request");
    assert_eq!(api.get("sessions?pageToken=x").await.refusal(), "400 invalid_request");
    assert_eq!(api.get("sessions/%00/actions").await.refusal(), "400 invalid_request");
    assert_eq!(api.get("messages").await.refusal(), "405 method_not_allowed");
    assert_eq!(api.get("nothing").await.refusal(), "404 not_found");
    assert_eq!(api.pending().await, [action]);

    let saved = "\u{feff}{\r\n\"url\": \"https://cms.example.com/admin/pages/7?tab=seo\"}".into();
    assert_eq!(view(api, "application/json", saved).await.ok(), &json!({ "resourceType": "page", "resourceId": "7" }));
    let unknown = api.post("view", json!({ "url": "/elsewhere" })).await;
    assert_eq!(unknown.ok(), &json!({ "resourceType": null, "resourceId": null }));
}

async fn view(api: &Api, content_type: &str, body: String) -> Answer {
    Answer::to(api.request(Method::POST, "view").header("content-type", content_type).body(body)).await
}
