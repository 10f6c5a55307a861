//! The example gRPC callers, and the grpcurl recipe as docs/grpc.md has it, against `toolgate demo`.

use std::{env, path::Path};

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Authority, Command, Process, demo, http};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/callers");

struct Demo {
    _process: Process,
    _data: TempDir,
    welcome: Value,
    /// Its gRPC port, as `host:port`.
    address: String,
    /// Has admin's token and, under TLS, a certificate.
    caller: Command,
}

impl Demo {
    async fn start(authority: Option<&Authority>) -> Self {
        let secured = |command: Command| match authority {
            Some(authority) => command.with_tls(&authority.issue(&["127.0.0.1"])),
            None => command,
        };
        let data = tempfile::tempdir().unwrap();
        let process = Process::start("demo", secured(demo(data.path()).args(&["--json"]))).await;
        let welcome: Value = serde_json::from_str(&process.stdout()).unwrap();
        let caller = secured(Command::default().env("PATH", env::var_os("PATH").unwrap()));
        let caller = caller.env("TOOLGATE_TOKEN", welcome["tokens"]["admin"].as_str().unwrap());
        let address = process.url("grpc").split_once("://").unwrap().1.into();
        Self { _process: process, _data: data, welcome, address, caller }
    }

    async fn public_site(&self) -> String {
        let url = format!("{}/sites/main", self.welcome["siteUrl"].as_str().unwrap());
        http().get(url).send().await.unwrap().text().await.unwrap()
    }

    async fn assert_drafts_and_publishes(&self, caller: Command, title: &str) {
        let printed = caller.clone().ok().await.stdout;
        let [tools, drafted, refused, preview, published] = printed.lines().collect::<Vec<_>>()[..] else {
            panic!("{printed}")
        };
        assert!(tools.contains("get_page, ") && tools.contains("publish_page"), "{tools}");
        assert_eq!(refused, "Refused: preview it first");
        assert!(preview.contains(&drafted.replace("Drafted", "Publish")), "{printed}");
        assert!(published.starts_with("Published: ") && published.contains(title), "{published}");
        assert!(self.public_site().await.contains(title));

        let as_editor = caller.clone().env("TOOLGATE_TOKEN", self.welcome["tokens"]["editor"].as_str().unwrap());
        as_editor.fails_with(&["REASON_UNKNOWN_TOOL: unknown tool: publish_page"]).await;
        caller.without_env("TOOLGATE_TOKEN").fails_with(&["set TOOLGATE_TOKEN"]).await;
    }
}

#[tokio::test]
#[ignore = "needs the built example: run scripts/test"]
async fn the_rust_caller_drafts_and_publishes() {
    // `cargo test` builds examples, unless it is told which targets to build.
    let example = Path::new(env!("CARGO_BIN_EXE_toolgate")).with_file_name("examples/caller");
    assert!(example.exists(), "run `cargo build --example caller`");
    let demo = Demo::start(None).await;
    let caller = demo.caller.clone().program(example).args(&[format!("http://{}", demo.address)]);
    demo.assert_drafts_and_publishes(caller, "From Rust").await;
}

async fn python_caller(authority: Option<&Authority>) {
    let (demo, generated) = (Demo::start(authority).await, tempfile::tempdir().unwrap());
    demo.caller.clone().program(format!("{EXAMPLES}/generate-python")).args(&[generated.path()]).ok().await;
    // A copy, so that it cannot import what was generated in the checkout earlier.
    let script = generated.path().join("caller.py");
    std::fs::copy(format!("{EXAMPLES}/caller.py"), &script).unwrap();
    let caller = demo.caller.clone().program("python3").args(&[script]).args(&[&demo.address]);
    demo.assert_drafts_and_publishes(caller, "From Python").await;
}

#[tokio::test]
#[ignore = "needs grpcio: run scripts/test"]
async fn the_python_caller_drafts_and_publishes() {
    python_caller(None).await
}

#[tokio::test]
#[ignore = "needs grpcio and openssl: run scripts/test"]
async fn the_python_caller_does_so_with_mutual_tls() {
    python_caller(Some(&Authority::create())).await
}

/// The one shell block of the page that holds `words`.
fn block_with(words: &str) -> &'static str {
    let blocks = include_str!("../../docs/grpc.md").split("```").filter_map(|block| block.strip_prefix("sh\n"));
    let [block] = blocks.filter(|block| block.contains(words)).collect::<Vec<_>>()[..] else { panic!("{words}") };
    block
}

async fn grpcurl_recipe(authority: Option<&Authority>, flag: &str, documented_address: &str) {
    let (demo, function) = (Demo::start(authority).await, block_with(flag));
    assert!(function.contains(documented_address), "{function}");
    let script = function.replace(documented_address, &demo.address) + block_with("gating ListTools");
    let before = demo.public_site().await;
    let printed = demo.caller.clone().program("sh").args(&["-ec", &script]).ok().await.stdout;

    let answers: Vec<Value> = serde_json::Deserializer::from_str(&printed).into_iter().map(Result::unwrap).collect();
    let [list, read, refused, preview, published] = &answers[..] else { panic!("{printed}") };
    assert!(list["tools"].as_array().unwrap().iter().any(|tool| tool["name"] == "publish_page"), "{list}");
    assert_eq!(read["result"]["isJson"], true, "{read}");
    assert_eq!(refused["refusal"]["reason"], "REASON_NOT_PREVIEWED");
    assert!(preview["preview"]["envelopeJson"].as_str().unwrap().contains("Publish page"));
    let page: Value = serde_json::from_str(published["result"]["text"].as_str().unwrap()).unwrap();
    let title = page["title"].as_str().unwrap();
    assert!(!before.contains(title) && demo.public_site().await.contains(title), "{page}");
}

#[tokio::test]
#[ignore = "needs grpcurl: run scripts/test"]
async fn the_grpcurl_recipe_works_as_written() {
    grpcurl_recipe(None, "-plaintext", "127.0.0.1:7401").await
}

#[tokio::test]
#[ignore = "needs grpcurl and openssl: run scripts/test"]
async fn the_grpcurl_recipe_works_with_mutual_tls() {
    grpcurl_recipe(Some(&Authority::create()), "-cacert", "gating.example.com:7401").await
}
