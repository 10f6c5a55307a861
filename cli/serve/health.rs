//! `toolgate health`: a readiness check for containers, whose image holds no other program.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use toolgate_rpc::Peer;
use url::Url;

use crate::{
    output,
    runtime::port::local_url,
    settings::{Settings, environment, values},
};

const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Health {
    /// A plain-text gRPC port, or an https:// URL [default: --health-listen, or else --grpc-listen]
    #[arg(long, value_name = "ADDR", conflicts_with = "http")]
    grpc: Option<String>,
    /// A URL that must answer with success; with no path, its /readyz
    #[arg(long, value_name = "URL", value_parser = values::probe_url)]
    http: Option<Url>,
}

impl Health {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let check = async {
            match self.http {
                Some(url) => over_http(url).await,
                None => over_grpc(self.grpc, settings).await,
            }
        };
        tokio::time::timeout(TIMEOUT, check).await.map_err(|_| anyhow!("no answer in {} s", TIMEOUT.as_secs()))??;
        output::raw("ready")
    }
}

async fn over_http(mut url: Url) -> Result<()> {
    if url.path() == "/" {
        url.set_path("/readyz");
    }
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
    let response = client.get(url.clone()).send().await.with_context(|| format!("cannot reach {url}"))?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let text = response.text().await.unwrap_or_default();
    let cause = text.strip_prefix("not ready: ").map(|cause| format!(": {:.500}", cause.trim())).unwrap_or_default();
    bail!("{url} is not ready (HTTP {status}){cause}")
}

async fn over_grpc(address: Option<String>, settings: &Settings) -> Result<()> {
    let url = match (address, settings.health_listen) {
        (Some(url), _) if url.contains("://") => url,
        (Some(address), _) => format!("http://{address}"),
        (None, Some(address)) => local_url(address, false),
        (None, None) => local_url(settings.grpc_listen, environment::tls()?.is_some()),
    };
    let tls = if url.starts_with("https:") { environment::tls()? } else { None };
    // A health check carries no token, so plain text may go anywhere.
    let peer = Peer::new(&url, tls.as_ref(), true).map_err(|error| anyhow!("--grpc {error}"))?;
    let readiness =
        peer.readiness(TIMEOUT).await.map_err(|status| anyhow!("cannot reach {peer} ({})", status.message()))?;
    readiness.map_err(|cause| anyhow!("{peer} is not ready: {cause}"))
}
