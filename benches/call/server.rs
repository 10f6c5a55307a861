//! The built binary as `serve all` on a fresh data folder, and the operator's commands against it.

use std::{
    fs,
    io::Write,
    net::SocketAddr,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use serde_json::Value;
use tempfile::TempDir;
use tonic::transport::Channel;
use toolgate_proto::Bearer;

const START_UP: Duration = Duration::from_secs(30);

/// Dropping it ends the process.
pub struct Server {
    pub address: SocketAddr,
    process: Child,
    folder: TempDir,
}

impl Server {
    pub async fn start(manifest: &str) -> anyhow::Result<Self> {
        // The system's temporary folder may be in memory, where a durable commit costs nothing.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        fs::write(folder.path().join("manifest.yaml"), manifest)?;
        let process = toolgate(folder.path())
            .args(["serve", "all", "--address-file", "addresses.json"])
            .args(["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"])
            .stdout(Stdio::null())
            .spawn()?;
        let mut server = Self { address: ([127, 0, 0, 1], 0).into(), process, folder };
        server.address = server.ready().await?;
        server.operate(&["apply", "manifest.yaml"], "")?;
        Ok(server)
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// Its working folder, which holds its data folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// A connection to its gRPC port, and the token that its services show each other.
    pub async fn as_a_service(&self) -> anyhow::Result<(Channel, Bearer)> {
        let read = |name| fs::read_to_string(self.folder.path().join(name));
        let channel = Channel::from_shared(text_field(&read("addresses.json")?, "grpc")?)?.connect().await?;
        Ok((channel, Bearer::new(read(".toolgate/service-token")?.trim())?))
    }

    /// Adds a user who has a credential for `upstream`.
    pub fn add_user(&self, name: &str, flags: &[&str], upstream: &str, credential: &str) -> anyhow::Result<()> {
        self.operate(&[&["user", "add", name], flags].concat(), "")?;
        self.operate(&["user", "credential", name, "--upstream", upstream], credential).map(drop)
    }

    pub fn token(&self, user: &str, surface: &str) -> anyhow::Result<String> {
        self.token_of_scope(user, surface, "content")
    }

    pub fn token_of_scope(&self, user: &str, surface: &str, scope: &str) -> anyhow::Result<String> {
        let create = ["token", "create", "--user", user, "--scope", scope, "--surface", surface, "--json"];
        text_field(&self.operate(&create, "")?, "token")
    }

    /// Runs an operator's command, and gives its standard output.
    pub fn operate(&self, arguments: &[&str], input: &str) -> anyhow::Result<String> {
        let mut command = toolgate(self.folder.path());
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        child.stdin.take().context("no standard input")?.write_all(input.as_bytes())?;
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "toolgate {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    async fn ready(&mut self) -> anyhow::Result<SocketAddr> {
        let give_up = Instant::now() + START_UP;
        loop {
            if let Ok(addresses) = fs::read_to_string(self.folder.path().join("addresses.json")) {
                return Ok(text_field(&addresses, "http")?
                    .trim_start_matches("http://")
                    .trim_end_matches('/')
                    .parse()?);
            }
            ensure!(self.process.try_wait()?.is_none(), "the server ended before it was ready");
            ensure!(Instant::now() < give_up, "the server was not ready in {START_UP:?}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// With an empty environment, so that no setting of the caller's reaches it.
pub fn toolgate(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_toolgate"));
    command.env_clear().current_dir(folder);
    command
}

pub fn text_field(json: &str, name: &str) -> anyhow::Result<String> {
    let object: Value = serde_json::from_str(json)?;
    Ok(object.get(name).and_then(Value::as_str).with_context(|| format!("no `{name}` in toolgate's output"))?.into())
}
