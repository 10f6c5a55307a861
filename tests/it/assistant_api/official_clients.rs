//! `@ag-ui/client` drives a chat, and the OpenAPI description is checked by a validator and against real answers.

use serde_json::{Value, json};
use tokio::process::Command;
use toolgate_scripted_model::Reply;

use super::{
    client::{ApiAnswer, PREFIX},
    fixture::ApiFixture,
};
use crate::harness::{Topology, output_of};

async fn the_client_parks_approves_skips_and_resumes(topology: Topology) {
    const ID: u64 = (1 << 53) + 1;
    let setup = ApiFixture::start(topology).await;
    let delete = |id: u64| json!({ "id": id });
    setup.model.queue(
        Reply::text("One moment.")
            .and_call("get_page", json!({ "id": "7" }))
            .and_call("delete_page", delete(ID))
            .and_call("delete_page", delete(2))
            .and_call("delete_page", delete(3)),
    );
    let resolved = |approved| json!({ "status": "resolved", "payload": { "approved": approved } });
    let steps = json!([
        { "say": "Tidy up this page." },
        { "answer": [resolved(true), resolved(false), { "status": "cancelled" }] },
        { "say": "Thanks." },
    ]);
    let mut client = Command::new("node");
    client.args(["chat.js", &setup.api.url, &steps.to_string()]).env("TOOLGATE_TOKEN", &setup.api.token.secret);
    let seen: Value = serde_json::from_str(&output_of(&mut client).await).unwrap();
    println!("{seen:#}");

    let runs = seen["runs"].as_array().unwrap();
    let each = |run: usize, pointer: &str| -> Vec<&Value> {
        runs[run]["events"].as_array().unwrap().iter().filter_map(|event| event.pointer(pointer)).collect()
    };
    assert_eq!([0, 1, 2].map(|run| each(run, "/outcome/type")[0]), ["interrupt", "success", "success"]);
    assert_eq!(each(0, "/metadata/title")[1..], ["Deleting page"; 3]);
    assert_eq!(each(0, "/value/status"), ["pending"; 3]);
    assert_eq!(each(1, "/value/status"), ["approved", "skipped", "skipped"]);
    assert!(!each(1, "/delta").is_empty(), "the model goes on");

    let interrupt = &runs[0]["interrupts"][0];
    assert_eq!(
        [&interrupt["id"], &interrupt["toolCallId"]],
        [each(0, "/value/id")[0], each(0, "/value/toolCallId")[0]]
    );
    assert_eq!([&interrupt["metadata"]["tool"], &interrupt["metadata"]["title"]], ["delete_page", "Deleting page"]);
    assert_eq!(interrupt["metadata"]["argumentsJson"], delete(ID).to_string());
    assert!(interrupt["expiresAt"].is_string() && interrupt["responseSchema"]["required"] == json!(["approved"]));
    assert_eq!(setup.dispatched(), ["/pages/7".into(), format!("/pages/{ID}/delete")]);
    assert!(setup.prompts().contains("/admin/pages/7"));

    let outline = |messages: &Value| -> Vec<String> {
        let line = |said: &Value| format!("{} {} {}", said["id"], said["role"], said["content"].as_str().unwrap_or(""));
        messages.as_array().unwrap().iter().map(line).collect()
    };
    assert_eq!(outline(&seen["redrawn"]), outline(&seen["messages"]));
}

#[tokio::test]
#[ignore = "needs the AG-UI client: run scripts/test"]
async fn embedded() {
    the_client_parks_approves_skips_and_resumes(Topology::Embedded).await
}

#[tokio::test]
#[ignore = "needs the AG-UI client, PostgreSQL and Redis: run scripts/test"]
async fn separate() {
    the_client_parks_approves_skips_and_resumes(Topology::Separate).await
}

#[tokio::test]
#[ignore = "needs the OpenAPI validator: run scripts/test"]
async fn the_description_is_valid_and_fits_the_answers() {
    let setup = ApiFixture::start(Topology::Embedded).await;
    let (api, description) = (&setup.api, setup.api.get("openapi.json").await);
    let file = setup.fixture.stack.file("openapi.json", &description.body);
    assert_eq!(output_of(Command::new("node").args(["openapi.js", &file])).await, "3.1\n");

    let action = setup.park_deletion("c", 7).await;
    for (path, method, answer) in [
        ("actions", "get", api.get("actions").await),
        ("actions/{id}/approve", "post", api.decide("approve", &action).await),
        ("actions/{id}/skip", "post", api.decide("skip", &action).await),
        ("sessions/{id}/messages", "get", api.get("sessions/c/messages").await),
        ("sessions/{id}/actions", "get", api.get("sessions/c/actions").await),
        ("status", "get", api.get("status").await),
        ("sessions", "get", api.get("sessions").await),
        ("sessions/{id}/stop", "post", api.post("sessions/c/stop", json!({})).await),
        ("sessions/{id}", "delete", api.delete("sessions/c").await),
        ("view", "post", api.post("view", json!({ "url": "/" })).await),
    ] {
        let mut schema = description.ok().clone();
        let response = &schema["paths"][format!("{PREFIX}/{path}")][method]["responses"][answer.status.to_string()];
        schema["$ref"] = format!("{}/content/application~1json/schema", response["$ref"].as_str().unwrap()).into();
        jsonschema::validate(&schema, &answer.json).unwrap_or_else(|error| panic!("{path}: {error}"));
    }
}
