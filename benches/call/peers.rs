//! nginx and FastMCP in front of the app, each on a free loopback port.

use std::{
    env, fs,
    net::{SocketAddr, TcpListener},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use hyper::{Request, header};
use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::{
    load::{Exchange, Load},
    mcp,
    upstream::{ANSWER_TEXT, CREDENTIAL, Upstream},
};

const ADVICE: &str = "run scripts/compare, which installs and finds nginx and FastMCP";
const START_UP: Duration = Duration::from_secs(60);

/// Dropping it ends it.
pub struct Peer {
    child: Child,
    address: SocketAddr,
    read: Exchange,
    /// The folder of nginx's own files.
    prefix: Option<TempDir>,
}

impl Peer {
    pub async fn nginx(upstream: &Upstream) -> anyhow::Result<Self> {
        let (prefix, address) = (tempfile::tempdir()?, free_address()?);
        let settings = include_str!("nginx.conf").replace("UPSTREAM", &upstream.address.to_string());
        fs::write(prefix.path().join("nginx.conf"), settings.replace("ADDRESS", &address.to_string()))?;
        let request = Request::get("/pages/42").header(header::AUTHORIZATION, format!("Bearer {CREDENTIAL}"));
        let read = Exchange { request: request.body(Default::default())?, check: is_the_apps_answer };
        let child = nginx(&prefix).spawn().context(ADVICE)?;
        Self { child, address, read, prefix: Some(prefix) }.listening("nginx").await
    }

    pub async fn fastmcp(upstream: &Upstream) -> anyhow::Result<Self> {
        let (address, read) = (free_address()?, mcp::call("unchecked", "get_page", &json!({ "id": 42 }))?);
        let mut command = Command::new(env::var_os("BENCH_FASTMCP_PYTHON").context(ADVICE)?);
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/call/fastmcp_peer.py"));
        command.args([&address.port().to_string(), &upstream.address.to_string(), CREDENTIAL]);
        command.env("FASTMCP_CHECK_FOR_UPDATES", "off").stdout(Stdio::null());
        Self { child: command.spawn().context(ADVICE)?, address, read, prefix: None }.listening("FastMCP").await
    }

    pub fn process_id(&self) -> u32 {
        self.child.id()
    }

    pub fn reads(&self, connections: usize) -> Load {
        let exchange = Exchange { request: self.read.request.clone(), check: self.read.check };
        Load { address: self.address, connections, exchange }
    }

    async fn listening(mut self, name: &str) -> anyhow::Result<Self> {
        let give_up = Instant::now() + START_UP;
        while TcpStream::connect(self.address).await.is_err() {
            ensure!(self.child.try_wait()?.is_none(), "{name} ended before it was ready; {ADVICE}");
            ensure!(Instant::now() < give_up, "{name} was not ready in {START_UP:?}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(self)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Killing nginx would leave its workers running.
        let stop = |prefix| nginx(prefix).args(["-s", "stop"]).output().is_ok_and(|output| output.status.success());
        if !self.prefix.as_ref().is_some_and(stop) {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}

fn nginx(prefix: &TempDir) -> Command {
    let mut command = Command::new("nginx");
    command.arg("-p").arg(prefix.path()).args(["-c", "nginx.conf"]);
    command
}

fn free_address() -> std::io::Result<SocketAddr> {
    TcpListener::bind("127.0.0.1:0")?.local_addr()
}

fn is_the_apps_answer(body: &[u8]) -> anyhow::Result<()> {
    ensure!(body == ANSWER_TEXT.as_bytes(), "the body is not the app's");
    Ok(())
}
