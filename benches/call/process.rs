//! One `toolgate serve` process on free loopback ports.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    process::{Child, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};

use crate::server::{text_field, toolgate};

const START_UP: Duration = Duration::from_secs(30);

pub type Variables = BTreeMap<String, String>;

/// Dropping it ends it.
pub struct Process {
    child: Child,
    addresses: String,
}

impl Process {
    /// Returns once its health check passes.
    pub async fn start(service: &str, folder: &Path, variables: &Variables) -> anyhow::Result<Self> {
        let (file, give_up) = (folder.join(format!("{service}.json")), Instant::now() + START_UP);
        let mut command = toolgate(folder);
        command.args(["serve", service, "--address-file"]).arg(&file).envs(variables).stdout(Stdio::null());
        command.env("TOOLGATE_LISTEN", "127.0.0.1:0").env("TOOLGATE_GRPC_LISTEN", "127.0.0.1:0");
        // With no CAs, whose loading would count as start-up time.
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(START_UP).build()?;
        let mut process = Self { child: command.spawn()?, addresses: String::new() };
        loop {
            process.addresses = fs::read_to_string(&file).unwrap_or_default();
            let Err(why) = process.check_health(&http).await else { return Ok(process) };
            ensure!(process.child.try_wait()?.is_none(), "`serve {service}` ended before it was ready");
            ensure!(Instant::now() < give_up, "`serve {service}` was not ready in {START_UP:?}: {why:#}");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Where it listens, for `"http"` or `"grpc"`.
    pub fn url(&self, protocol: &str) -> anyhow::Result<String> {
        text_field(&self.addresses, protocol).context("it has not said where it listens")
    }

    pub fn stop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    async fn check_health(&self, http: &reqwest::Client) -> anyhow::Result<()> {
        if let Ok(url) = self.url("http") {
            http.get(format!("{url}/readyz")).send().await?.error_for_status()?;
            return Ok(());
        }
        let channel = Channel::from_shared(self.url("grpc")?)?.timeout(START_UP).connect().await?;
        let status = HealthClient::new(channel).check(HealthCheckRequest::default()).await?.into_inner().status();
        ensure!(status == ServingStatus::Serving, "its health is {status:?}");
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}
