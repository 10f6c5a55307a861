//! The three ways in which the app learns who is asking.

use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::JwkSet};
use serde_json::{Value, json};

use crate::harness::{App, Stack, Topology, http, on_every_topology};

on_every_topology!(each_identity_reaches_the_app_in_its_own_form);

async fn each_identity_reaches_the_app_in_its_own_form(topology: Topology) {
    let (stack, app) = (Stack::start(topology).await, App::start().await);
    let identities = [
        ("token", "{ type: credential, scheme: token }"),
        ("basic", "{ type: credential, scheme: Basic }"),
        ("key", "{ type: credential, header: X-Api-Key }"),
        ("signed", "{ type: assertion, audience: cms }"),
        ("public", "{ type: none }"),
    ];
    let (mut upstreams, mut tools) = (String::new(), String::new());
    for (name, identity) in identities {
        upstreams += &format!("  {name}: {{ url: '{}/api', identity: {identity} }}\n", app.url);
        tools += &format!("  {name}: {{ description: A., effect: read, upstream: {name}, ");
        tools += "request: { method: GET, path: /me } }\n";
    }
    stack.apply(&format!("workspace: acme\nupstreams:\n{upstreams}tools:\n{tools}")).await;
    stack.operate("user add editor").await;
    for (upstream, credential) in [("token", "first\n"), ("basic", "editor:pass word"), ("key", "third")] {
        stack.store_credential(&format!("editor --upstream {upstream}"), credential).await;
    }
    let mcp = stack.mcp(&stack.token("--user editor --scope read").await);

    for (tool, authorization, key) in [
        ("token", Some("token first"), None),
        ("basic", Some("Basic ZWRpdG9yOnBhc3Mgd29yZA=="), None),
        ("key", None, Some("third")),
        ("public", None, None),
    ] {
        mcp.call(tool, json!({})).await.expect("ok");
        let seen = app.last();
        assert_eq!(seen.target, "/api/me");
        assert_eq!((seen.header("authorization"), seen.header("x-api-key")), (authorization, key), "{tool}");
    }

    mcp.call("signed", json!({})).await.expect("ok");
    let seen = app.last();
    let assertion = seen.header("authorization").unwrap().strip_prefix("Bearer ").unwrap();
    let published = http().get(format!("{}/.well-known/jwks.json", stack.url())).send().await.unwrap();
    let keys: JwkSet = published.json().await.unwrap();
    let key = keys.find(&jsonwebtoken::decode_header(assertion).unwrap().kid.unwrap()).unwrap();
    let mut validation = Validation::new(Algorithm::ES256);
    validation.set_audience(&["cms"]);
    let claims: Value =
        jsonwebtoken::decode(assertion, &DecodingKey::from_jwk(key).unwrap(), &validation).unwrap().claims;
    assert_eq!([&claims["iss"], &claims["sub"], &claims["aud"]], ["urn:toolgate:workspace:acme", "editor", "cms"]);
    assert_eq!(claims["exp"].as_u64().unwrap() - claims["iat"].as_u64().unwrap(), 60);
}
