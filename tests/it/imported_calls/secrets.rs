//! No read that is imported from a real document gives a `read` token the secrets that its answer holds.

use serde_json::{Value, json};

use super::planted::{ORDINARY, Planter, SECRET};
use super::{document, document::Document, documents_in, sample::Sampler, sample::list};
use crate::harness::{App, Reply, Stack, Topology, toolgate};

#[tokio::test]
#[ignore = "needs ../shared: run scripts/test --shared"]
async fn shared_data_no_imported_read_leaks_a_planted_secret() {
    let files = [documents_in("openapi"), documents_in("more-openapi")].concat();
    let (planted, faults): (Vec<_>, Vec<_>) =
        futures::future::join_all(files.iter().map(|file| leaks_of(file))).await.into_iter().unzip();
    let faults = faults.concat();
    assert!(faults.is_empty(), "{} faults:\n{:.8000}", faults.len(), faults.join("\n"));
    assert!(planted.iter().sum::<usize>() > 150, "few answers had a secret: {planted:?}");
}

/// How many answers had a secret, and what went wrong.
async fn leaks_of(file: &str) -> (usize, Vec<String>) {
    let (app, document) = (App::start().await, Document::read(file));
    let import = toolgate(&["import", "openapi", file, "--url", &app.url]).ok().await;
    let mut manifest = document::parse(&import.stdout);
    // A cut answer could lose its secrets by chance.
    manifest["limits"] = json!({ "calls_per_minute": 100_000, "answer_bytes": 8_000_000 });
    manifest["tools"].as_object_mut().unwrap().retain(|_, tool| tool["effect"] == "read");
    // A read of a sample address would wait for a person.
    manifest["upstreams"].as_object_mut().unwrap().values_mut().for_each(|it| it["untrusted"] = false.into());
    let stack = Stack::start(Topology::Embedded).await;
    stack.apply(&manifest.to_string()).await;
    stack.operate("user add reader").await;
    let upstream = manifest["upstreams"].as_object().unwrap().keys().next().unwrap();
    stack.store_credential(&format!("reader --upstream {upstream}"), "reader:own-key").await;
    let mcp = stack.mcp(&stack.token("--user reader --scope read").await);

    let (mut planted, mut faults) = (0, Vec::new());
    for (name, tool) in manifest["tools"].as_object().unwrap() {
        let mut arguments = Sampler::new(&tool["input"], &manifest["schemas"]).arguments();
        arguments.as_object_mut().unwrap().retain(|name, _| list(&tool["input"]["required"]).contains(&json!(name)));
        for schema in document.answers(tool["imported"]["operation"].as_str().unwrap()) {
            let sent: Value = Planter::answer(&document, schema);
            let text = sent.to_string();
            planted += usize::from(text.contains(SECRET));
            app.on_every_path(Reply::json(200, sent));
            let answer = mcp.call(name, arguments.clone()).await;
            if answer.outcome() != "ok" || (text.contains(ORDINARY) && !answer.body.contains(ORDINARY)) {
                faults.push(format!("{name} of {file} lost its answer: {:.300}", answer.body));
            }
            let leaks = answer.body.split(SECRET).skip(1).filter_map(|rest| rest.split(';').next());
            faults.extend(leaks.take(3).map(|path| format!("{name} of {file} leaks {path}")));
        }
    }
    (planted, faults)
}
