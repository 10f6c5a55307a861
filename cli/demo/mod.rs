//! `toolgate demo` and `toolgate demo-cms`: a small CMS to try the gate on.

mod model;
mod set_up;
mod welcome;

use std::net::SocketAddr;

use anyhow::Result;
use clap::Args;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use toolgate_demo_cms::{Config, WORKSPACE};
use url::Url;

use self::model::ModelFlags;
pub use self::set_up::retire_tokens;
use crate::{
    args::Settings,
    output,
    serve::{
        all::{Installation, Stores},
        port::{Port, loopback},
        process::{self, Process},
    },
    values,
};

const CMS_ADDRESS: SocketAddr = loopback(7402);

#[derive(Args)]
pub struct Demo {
    /// Where the demo CMS listens [default: 127.0.0.1:7402, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    cms_listen: Option<SocketAddr>,
    #[command(flatten)]
    model: ModelFlags,
}

impl Demo {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        process::run("demo", settings, async |shutdown| self.start(settings, shutdown).await).await
    }

    async fn start(self, settings: &Settings, shutdown: CancellationToken) -> Result<Process> {
        let model = self.model.manifest_line()?;
        // Whatever the environment names, demo users do not belong in a shared database.
        let installation = Installation::start(Stores::default(), settings, shutdown).await?;
        let (cms_url, listener) = match self.cms_listen {
            Some(address) => open(address, "--cms-listen")?,
            None => open(CMS_ADDRESS, "--cms-listen").or_else(|_| open(loopback(0), "--cms-listen"))?,
        };
        let jwks_url = format!("{}/.well-known/jwks.json", installation.local_url);
        // It ends with the process, so it is still there for the calls that finish during a stop.
        tokio::spawn(async move {
            if let Err(error) = toolgate_demo_cms::serve(listener, config(jwks_url), std::future::pending()).await {
                tracing::error!(%error, "the demo CMS failed");
            }
        });
        let ready = set_up::run(&installation, &cms_url, model, &settings.data).await?;
        welcome::print(&ready, &installation.public_url, &cms_url, settings)?;
        Ok(installation.process)
    }
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Cms {
    /// Serve on --listen (127.0.0.1:7402 by default), trusting the assertion keys at this URL
    #[arg(long, value_name = "URL", value_parser = values::web_url)]
    jwks_url: Option<Url>,
    /// Print the manifest for a demo CMS at this URL
    #[arg(long, value_name = "URL", value_parser = values::web_url)]
    print_manifest: Option<Url>,
}

impl Cms {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        if let Some(url) = self.print_manifest {
            return output::raw(toolgate_demo_cms::manifest(url.as_str().trim_end_matches('/')).trim_end());
        }
        let config = config(self.jwks_url.map(String::from).unwrap_or_default());
        process::run("demo-cms", settings, async |shutdown| {
            let (url, listener) = open(settings.listen.unwrap_or(CMS_ADDRESS), "--listen")?;
            let mut process = Process::new(shutdown.clone());
            process.serve_http(url, toolgate_demo_cms::serve(listener, config, shutdown.cancelled_owned()));
            Ok(process)
        })
        .await
    }
}

fn config(jwks_url: String) -> Config {
    Config { jwks_url, workspace: WORKSPACE.to_owned() }
}

fn open(address: SocketAddr, flag: &'static str) -> Result<(String, TcpListener)> {
    let port = Port::reserve(address, flag)?;
    Ok((port.url(), port.listen()?))
}
