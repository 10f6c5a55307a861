//! What the audit log's tree costs for each event, and how long a large export takes to make and to verify.

use std::{
    fs::{self, File},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use serde_json::Value;
use toolgate_clock::SystemClock;
use toolgate_proof::SigningKey;
use toolgate_rpc::{
    Lifecycle,
    credentials::{OperatorToken, ServiceToken},
};
use toolgate_store::{Database, Location};

use crate::{
    fill::fill,
    measure::{cpu_time, peak_mib},
    server::{Server, toolgate},
};

/// `call` is the CPU time of a read, which has one event.
pub async fn run(mut server: Server, events: u32, call: Duration) -> anyhow::Result<()> {
    fill(&server, events).await?;
    let (folder, key) = (server.folder().to_owned(), server.operate(&["audit", "key"], "")?);
    println!("\n| Command | Events | Time | Peak memory |\n|---|--:|--:|--:|");
    let export = measure(&folder, &["audit", "export"], "export.jsonl").await?;
    let verify =
        measure(&folder, &["audit", "verify", "export.jsonl", "--key", key.trim(), "--json"], "summary").await?;
    let summary: Value = serde_json::from_slice(&fs::read(folder.join("summary"))?)?;
    let verified = summary.get("events").and_then(Value::as_u64).context("no count of events")?;
    ensure!(verified >= events.into(), "only {verified} events were verified");
    println!("| `audit export` | {verified} | {export} |\n| `audit verify` | {verified} | {verify} |");

    server.stop();
    let per_event = cpu_to_grow_the_tree(&folder.join(".toolgate")).await?.div_f64(verified as f64);
    let share = 100.0 * per_event.div_duration_f64(call);
    println!("\nThe tree takes {per_event:.2?} of CPU an event, which is {share:.1}% of a read's {call:.0?}.");
    Ok(())
}

/// Runs a command into a file, and gives the cells for its time and peak memory.
async fn measure(folder: &Path, arguments: &[&str], output: &str) -> anyhow::Result<String> {
    let (began, mut peak) = (Instant::now(), 0.0);
    let mut child = toolgate(folder).args(arguments).stdout(File::create(folder.join(output))?).spawn()?;
    while child.try_wait()?.is_none() {
        peak = peak_mib(child.id()).unwrap_or(peak);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    ensure!(child.wait()?.success(), "toolgate {arguments:?} failed");
    Ok(format!("{:.1?} | {peak:.0} MiB", began.elapsed()))
}

/// Removes the tree from a stopped server's store, and has the audit service grow it again in this process, where
/// nothing else runs: reading the events, hashing, signing and storing.
async fn cpu_to_grow_the_tree(data: &Path) -> anyhow::Result<Duration> {
    let location = Location::Folder(data.into());
    let database = Database::open(&location, "audit", toolgate_audit::MIGRATIONS).await?;
    let mut transaction = database.begin().await?;
    sqlx::raw_sql("DELETE FROM checkpoints; DELETE FROM tiles").execute(&mut *transaction).await?;
    transaction.commit().await?;
    database.close().await;

    let secret = |name| fs::read_to_string(data.join(name)).map(|line| line.trim().to_owned());
    let audit = toolgate_audit::Audit::start(toolgate_audit::Config {
        location,
        key: SigningKey::derive(&secret("audit-key")?)?,
        operator: OperatorToken::new(&secret("operator-token")?)?,
        service: ServiceToken::new(&secret("service-token")?)?,
        clock: Arc::new(SystemClock),
        shutdown: Default::default(),
    })
    .await?;
    // Audit's background signing starts after a second and repeats some of this work, so the figure errs upwards.
    let before = cpu_time(std::process::id())?;
    audit.sign().await?;
    let spent = cpu_time(std::process::id())? - before;
    audit.drain().await;
    Ok(spent)
}
