//! How long the log tool takes on a file of 5 GiB, and how much memory the server needs for it.

use std::{
    fs,
    io::{BufWriter, Seek, SeekFrom, Write},
    time::Instant,
};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::server::Server;

const FILE_BYTES: u64 = 5 << 30;
/// About 30 MiB, which is more than any scan reads. Before them the file is a hole.
const ENTRIES: u32 = 200_000;
const ROUNDS: usize = 5;

pub async fn run() -> anyhow::Result<()> {
    let file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR"))?;
    write_log(file.as_file())?;
    let tool = "{ description: Read the log., effect: read, logs: [app] }";
    let manifest = format!("workspace: bench\nlogs: {{ app: {} }}\ntools: {{ read_logs: {tool} }}", json!(file.path()));
    let server = Server::start(&manifest).await?;
    server.operate(&["tool", "enable", "read_logs"], "")?;
    server.operate(&["user", "add", "admin", "--admin"], "")?;
    let (token, client) =
        (server.token_of_scope("admin", "mcp", "full")?, reqwest::Client::builder().no_proxy().build()?);

    println!("| Call | Entries | Median | Server's peak memory |\n|---|---|---|---|");
    for (name, arguments, entries) in [
        ("The last entries", json!({}), 50),
        ("Errors, one entry in 1,000", json!({ "level": "error" }), 50),
        ("A text that is nowhere", json!({ "text": "nowhere" }), 0),
    ] {
        let params = json!({ "name": "read_logs", "arguments": arguments });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            let request = client.post(format!("http://{}/mcp", server.address)).bearer_auth(&token).json(&call);
            let began = Instant::now();
            let answer: Value = request.header("mcp-protocol-version", "2025-11-25").send().await?.json().await?;
            times.push(began.elapsed());
            let found = answer.pointer("/result/structuredContent/entries").and_then(Value::as_array);
            ensure!(found.map(Vec::len) == Some(entries), "expected {entries} entries: {answer}");
        }
        times.sort();
        let status = fs::read_to_string(format!("/proc/{}/status", server.process_id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?.trim();
        println!("| {name} | {entries} | {:.1?} | {peak} |", times.get(ROUNDS / 2).context("no rounds")?);
    }
    Ok(())
}

fn write_log(file: &fs::File) -> anyhow::Result<()> {
    let mut log = BufWriter::new(file);
    log.seek(SeekFrom::Start(FILE_BYTES))?;
    for number in 0..ENTRIES {
        let level = if number % 1_000 == 0 { "ERROR" } else { "INFO" };
        let context = json!({ "user": number, "ip": "192.0.2.1", "route": "orders.pay" });
        writeln!(
            log,
            "[2026-01-02 03:04:05] app.{level}: Order {number} was sent to the bank with token=abc{number} {context}"
        )?;
    }
    Ok(log.flush()?)
}
