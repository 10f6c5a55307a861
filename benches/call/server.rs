//! A fresh installation, by default `serve all` on a new data folder, and the operator's commands against it.

use std::{
    env, fs,
    io::Write,
    net::SocketAddr,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, ensure};
use serde_json::Value;
use tempfile::TempDir;
use tonic::transport::Channel;
use toolgate_proto::Bearer;

use crate::process::{Process, Variables};

/// Dropping it ends the process.
pub struct Server {
    pub address: SocketAddr,
    process: Process,
    folder: TempDir,
    /// For the operator's commands.
    variables: Variables,
}

impl Server {
    pub async fn start(manifest: &str) -> anyhow::Result<Self> {
        // The system's temporary folder may be in memory, where a durable commit costs nothing.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let process = Process::start("all", folder.path(), &Variables::new()).await?;
        Self::around(process, folder, Variables::new(), manifest)
    }

    /// Applies `manifest` to the installation whose gateway is in `process`.
    pub fn around(process: Process, folder: TempDir, variables: Variables, manifest: &str) -> anyhow::Result<Self> {
        fs::write(folder.path().join("manifest.yaml"), manifest)?;
        let address = process.url("http")?.trim_start_matches("http://").trim_end_matches('/').parse()?;
        let server = Self { address, process, folder, variables };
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
        self.process.stop();
    }

    /// A connection to audit, and the service token.
    pub async fn as_a_service(&self) -> anyhow::Result<(Channel, Bearer)> {
        Ok((self.channel("AUDIT").await?, self.bearer("SERVICE")?))
    }

    /// A connection to the registry, and the operator's token.
    pub async fn as_the_operator(&self) -> anyhow::Result<(Channel, Bearer)> {
        Ok((self.channel("REGISTRY").await?, self.bearer("OPERATOR")?))
    }

    /// `service` is spelled as in the variable that holds its URL.
    pub async fn channel(&self, service: &str) -> anyhow::Result<Channel> {
        let url = self.variables.get(&format!("TOOLGATE_{service}_URL")).cloned();
        Ok(Channel::from_shared(url.map_or_else(|| self.process.url("grpc"), Ok)?)?.connect().await?)
    }

    fn bearer(&self, holder: &str) -> anyhow::Result<Bearer> {
        let file = self.folder().join(format!(".toolgate/{}-token", holder.to_lowercase()));
        let token = self.variables.get(&format!("TOOLGATE_{holder}_TOKEN")).cloned();
        Ok(Bearer::new(token.map_or_else(|| fs::read_to_string(file), Ok)?.trim())?)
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
        command.envs(&self.variables);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        child.stdin.take().context("no standard input")?.write_all(input.as_bytes())?;
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "toolgate {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// With an empty environment, so that no setting of the caller's reaches it. `BENCH_BINARY` names another build.
pub fn toolgate(folder: &Path) -> Command {
    let mut command = Command::new(env::var_os("BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_toolgate").into()));
    command.env_clear().current_dir(folder);
    command
}

pub fn text_field(json: &str, name: &str) -> anyhow::Result<String> {
    let object: Value = serde_json::from_str(json)?;
    Ok(object.get(name).and_then(Value::as_str).with_context(|| format!("no `{name}` in toolgate's output"))?.into())
}
