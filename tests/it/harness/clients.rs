//! The programs in tests/clients: official clients, and scripts that drive a browser.

use std::{process::Stdio, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

pub(super) const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");
const TIMEOUT: Duration = Duration::from_secs(300);

/// Runs a program in tests/clients, which must succeed, and gives its standard output.
pub async fn output_of(command: &mut Command) -> String {
    let running = command.current_dir(FOLDER).kill_on_drop(true).output();
    let output = tokio::time::timeout(TIMEOUT, running).await.unwrap();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}; run scripts/test"));
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}

/// Runs a script that must succeed, and answers what it asks through browser/ask.js, a line of JSON each way.
pub async fn run_answering<R: DeserializeOwned>(node: &mut Command, mut answer: impl AsyncFnMut(R) -> Value) {
    node.current_dir(FOLDER).kill_on_drop(true).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut script = node.spawn().unwrap();
    let (mut answers, requests) = (script.stdin.take().unwrap(), BufReader::new(script.stdout.take().unwrap()));
    let serve = async {
        let mut requests = requests.lines();
        while let Some(line) = requests.next_line().await.unwrap() {
            let answer = answer(serde_json::from_str(&line).expect(&line)).await;
            answers.write_all(format!("{answer}\n").as_bytes()).await.unwrap();
        }
    };
    let both = async { tokio::join!(serve, script.wait_with_output()).1.unwrap() };
    let output = tokio::time::timeout(TIMEOUT, both).await.unwrap();
    assert!(output.status.success(), "{node:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}
