//! Real OpenAPI documents, imported and called through the gate. What arrives is checked against the document itself.

mod document;
mod planted;
mod requests;
mod sample;
mod secrets;
mod wire;

use std::collections::HashSet;

use serde_json::{Value, json};

use self::{document::Document, sample::Sampler};
use crate::harness::{App, Stack, Topology, toolgate};

fn documents_in(folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(format!("{}/../shared/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let files = entries.map(|entry| entry.unwrap().path().to_str().unwrap().to_owned());
    let files: Vec<_> = files.filter(|file| [".json", ".yaml", ".yml"].iter().any(|end| file.ends_with(end))).collect();
    assert!(!files.is_empty(), "no document in {folder}");
    files
}

#[tokio::test]
#[ignore = "needs ../shared: run scripts/test --shared"]
async fn shared_data_each_imported_operation_sends_what_its_document_describes() {
    let files = documents_in("openapi");
    let faults = futures::future::join_all(files.iter().map(|file| faults_of(file))).await.concat();
    assert!(faults.is_empty(), "{} faults:\n{:.8000}", faults.len(), faults.join("\n"));
}

async fn faults_of(file: &str) -> Vec<String> {
    let (app, document) = (App::start().await, Document::read(file));
    let sensitive = ["--include-sensitive", "credentials,roles,billing,administration"];
    let import = toolgate(&["import", "openapi", file, "--url", &app.url]).args(&sensitive).ok().await;
    let mut manifest = document::parse(&import.stdout);
    let stack = Stack::start(Topology::Embedded).await;
    stack.command(&["check", &stack.file("imported.yaml", &import.stdout)]).ok().await;
    let editors_schema = serde_json::from_str(crate::manifest_schema::SCHEMA).unwrap();
    assert_eq!(crate::manifest_schema::misfits(&editors_schema, &manifest), [""; 0]);
    lower(&mut manifest);
    stack.apply(&manifest.to_string()).await;

    let tools = manifest["tools"].as_object().unwrap();
    stack.command(&["tool", "enable"]).args(&tools.keys().collect::<Vec<_>>()).ok().await;
    stack.operate("user add admin --admin").await;
    let upstream = manifest["upstreams"].as_object().unwrap().keys().next().unwrap();
    stack.store_credential(&format!("admin --upstream {upstream}"), "admin:key").await;
    let mcp = stack.mcp(&stack.token("--user admin --scope full").await);

    let (mut faults, mut left_out) = (Vec::new(), document.operations().collect::<HashSet<_>>());
    for (name, tool) in tools {
        let operation = tool["imported"]["operation"].as_str().unwrap();
        assert!(left_out.remove(operation), "{name}: {operation} is not in {file}, or is imported twice");
        let arguments = Sampler::new(&tool["input"], &manifest["schemas"]).arguments();
        let answer = mcp.call(name, arguments.clone()).await;
        let verdict = match answer.outcome().as_str() {
            "ok" => wire::compare(&document, operation, &arguments, &app.last()),
            _ => Err(answer.body),
        };
        faults.extend(verdict.err().map(|fault| format!("{name} ({operation}): {fault:.400}")));
    }
    assert!(tools.len() > left_out.len(), "most of {file} is left out");
    // Each has a body that a tool can write.
    faults.extend(import.stderr.lines().filter(|line| line.contains("cannot write its body")).map(String::from));
    let unexplained = left_out.iter().filter(|operation| !import.stderr.contains(*operation));
    faults.extend(unexplained.map(|operation| format!("{operation} of {file} is left out without a word")));
    println!("{file}: {} called, {} left out", tools.len(), left_out.len());
    faults
}

/// Lets every tool run at once, as a person who has reviewed it may.
fn lower(manifest: &mut Value) {
    manifest["limits"] = json!({ "calls_per_minute": 100_000 });
    // The last request that the app sees must be the tool's own.
    for upstream in manifest["upstreams"].as_object_mut().unwrap().values_mut() {
        upstream.as_object_mut().unwrap().shift_remove("privileges");
        upstream["untrusted"] = false.into();
    }
    for tool in manifest["tools"].as_object_mut().unwrap().values_mut().filter(|tool| tool["effect"] != "read") {
        tool["confirm"] = json!({ "exempt": "A test calls it." });
        tool["surfaces"] = json!(["mcp"]);
    }
}

#[tokio::test]
async fn a_header_that_every_operation_requires_reaches_the_app_with_its_fixed_value() {
    let (app, stack) = (App::start().await, Stack::start(Topology::Embedded).await);
    let get = json!({ "parameters": [{ "name": "X-Tenant-ID", "in": "header", "required": true }] });
    let document = json!({ "openapi": "3.1.0", "paths": { "/notes": { "get": get } } });
    let import = toolgate(&["import", "openapi", &stack.file("api.json", document.to_string()), "--url", &app.url]);
    import.clone().fails_with(&["--header X-Tenant-ID=VALUE"]).await;
    stack.apply(&import.args(&["--header", "X-Tenant-ID=$acme"]).ok().await.stdout).await;

    stack.operate("user add editor").await;
    stack.store_credential("editor --upstream app", "key").await;
    let mcp = stack.mcp(&stack.token("--user editor --scope read").await);
    mcp.call("get_notes", json!({ "X-Tenant-ID": "other" })).await.expect("invalid_arguments");
    mcp.call("get_notes", json!({})).await.expect("ok");
    assert_eq!(app.last().header("x-tenant-id"), Some("$acme"));
}
