//! What importing an OpenAPI document costs, and applying the manifest that it gives.

use std::{
    fs::{self, File},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};

use crate::{
    measure::peak_mib,
    server::{Server, toolgate},
    upstream::Upstream,
};

pub async fn run(upstream: &Upstream, document: &Path) -> anyhow::Result<()> {
    let document = fs::canonicalize(document).with_context(|| format!("cannot find {}", document.display()))?;
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let mut import = toolgate(folder.path());
    import.args(["import", "openapi"]).arg(document).args(["--url", "http://127.0.0.1:1", "--workspace", "imported"]);

    import.args(["--include-sensitive", "credentials,roles,billing,administration"]);
    let [manifest, summary] = ["imported.yaml", "summary"].map(|name| folder.path().join(name));
    import.stdout(File::create(&manifest)?).stderr(File::create(&summary)?);

    let (started, mut memory) = (Instant::now(), 0.0);
    let mut process = import.spawn()?;
    while process.try_wait()?.is_none() {
        // The peak cannot be read once the process has ended, so the last reading is used.
        memory = peak_mib(process.id()).unwrap_or(memory);
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let seconds = started.elapsed().as_secs_f64();
    ensure!(process.wait()?.success(), "the import failed: {}", fs::read_to_string(summary)?);
    println!("| Case | Time | Peak memory |\n|---|--:|--:|\n| Import | {seconds:.2} s | {memory:.0} MiB |");

    let server = Server::start(&upstream.manifest()).await?;
    let started = Instant::now();
    server.operate(&["apply", &manifest.to_string_lossy()], "")?;
    println!("| Apply | {:.2} s | {:.0} MiB |", started.elapsed().as_secs_f64(), peak_mib(server.process_id())?);

    let tools = server.operate(&["tool", "list", "--json", "--workspace", "imported"], "")?.lines().count();
    println!(
        "\n{tools} tools, in a manifest of {} KiB. The memory of an apply is the server's.",
        fs::metadata(manifest)?.len() >> 10
    );
    Ok(())
}
