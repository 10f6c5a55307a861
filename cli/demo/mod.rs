//! `toolgate demo` and `toolgate demo-cms`: a small CMS to try the gate on.

mod first_call;
mod job;
mod model;
mod registry_client;
mod set_up;
mod sign_in;
mod welcome;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use clap::Args;
use tokio::net::TcpListener;
use toolgate_demo_cms::{AdminArea, Config, Files, WORKSPACE};
use toolgate_proto::Bearer;
use toolgate_rpc::{Peer, Shutdown};
use url::Url;

pub use self::{job::SetUp, set_up::retire_tokens};
use self::{model::ModelFlags, registry_client::RegistryClient, welcome::Deployment};
use crate::{
    output,
    runtime::{
        installation::{Installation, Stores},
        port::{Port, loopback},
        process::{self, Process},
    },
    settings::{
        CALL_TIMEOUT, Settings,
        environment::{self, REGISTRY_URL},
        values,
    },
};

const CMS_ADDRESS: SocketAddr = loopback(7402);
const APP_KEY: &str = "TOOLGATE_APP_KEY";
const MINT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Demo {
    /// Where the demo CMS listens [default: 127.0.0.1:7402, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    cms_listen: Option<SocketAddr>,
    /// Give the chat a stand-in for a model, which obeys the instruction that is planted in the form submissions
    #[arg(long, conflicts_with = "model")]
    stand_in_model: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Demo {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        process::run("demo", settings, async |shutdown| self.start(settings, shutdown).await).await
    }

    async fn start(self, settings: &Settings, shutdown: Shutdown) -> Result<Process> {
        self.model.require_secrets()?;
        let (cms_url, listener) = match self.cms_listen {
            Some(address) => open(address, "--cms-listen")?,
            None => open(CMS_ADDRESS, "--cms-listen").or_else(|_| open(loopback(0), "--cms-listen"))?,
        };
        let mut settings = settings.clone();
        settings.allow_origin.push(cms_url.clone());
        // Whatever the environment names, demo users do not belong in a shared database.
        let mut installation = Installation::start(Stores::default(), &settings, shutdown).await?;
        let client = RegistryClient::from(&installation);
        let conflict = format!(
            "{} already has a workspace called {WORKSPACE}; give the demo a folder of its own with --data",
            settings.data.display()
        );
        set_up::claim_workspace(&client, &settings.data, &conflict).await?;
        let files =
            Files::create(&settings.data.join("demo-cms")).await.context("cannot write the demo CMS's files")?;
        let manifest = files.add_tools(&toolgate_demo_cms::manifest(&cms_url));
        set_up::revoke_earlier_tokens(&client).await?;
        let model = self.model.manifest_line()?.or(self.stand_in_model.then(|| model::stand_in_line(&cms_url)));
        let ready = set_up::run(&client, &manifest, model).await?;

        // The CMS reaches the registry as any app's backend would.
        let services = Peer::new(&installation.grpc_url, environment::tls()?.as_ref(), settings.private_network);
        let services = services.map_err(|error| anyhow!("--grpc-listen {error}"))?;
        let app_key = Bearer::new(&sign_in::new_app_key(&client).await?)?;
        let area = admin_area(installation.public_url.clone(), &services, app_key);
        let editor_links = area.links(&cms_url);
        let config = config(format!("{}/.well-known/jwks.json", installation.local_url), Some(area));
        let config = Config { files: Some(Arc::new(files)), ..config };
        // The CMS ignores the shutdown signal, so that calls in flight during a stop can still reach it.
        tokio::spawn(async move {
            if let Err(error) = toolgate_demo_cms::serve(listener, config, std::future::pending()).await {
                tracing::error!(%error, "the demo CMS failed");
            }
        });
        // The CMS asks the gateway for its keys when the call reads its target.
        installation.process.begin_serving();
        let gating = services.remote(CALL_TIMEOUT);
        let first_call = first_call::make(&gating, &ready, &installation.public_url).await;
        let deployment = Deployment {
            public_url: &installation.public_url,
            site_url: &cms_url,
            editor_links: &editor_links,
            toolgate: &welcome::own_command(&settings.data)?,
            how_to_add_model: "start the demo again with flags such as\n  \
                --model-api openai-chat --model-url http://127.0.0.1:11434/v1 --model NAME, or --stand-in-model",
            has_stand_in: self.stand_in_model,
            closing_note: "docs/demo.md has more to try. Ctrl-C stops the demo; the next run has new links and tokens.",
        };
        welcome::print(&ready, &first_call, deployment, &settings)?;
        Ok(installation.process)
    }
}

#[derive(Args)]
pub struct Cms {
    /// Serve on --listen (127.0.0.1:7402 by default), trusting the assertion keys at this URL
    #[arg(long, value_name = "URL", value_parser = values::web_url, required_unless_present = "print_manifest")]
    jwks_url: Option<Url>,
    /// Also serve the admin area, with the chat panel of this gateway. Needs TOOLGATE_REGISTRY_URL and TOOLGATE_APP_KEY
    #[arg(long, value_name = "URL", value_parser = values::web_url)]
    gateway_url: Option<Url>,
    /// Print the manifest for a demo CMS at this URL
    #[arg(long, value_name = "URL", value_parser = values::web_url, conflicts_with_all = ["jwks_url", "gateway_url"])]
    print_manifest: Option<Url>,
}

impl Cms {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        if let Some(url) = self.print_manifest {
            return output::raw(toolgate_demo_cms::manifest(url.as_str().trim_end_matches('/')).trim_end());
        }
        process::run("demo-cms", settings, async |shutdown| {
            let area = self.gateway_url.map(|gateway| admin_area_from_environment(gateway, settings)).transpose()?;
            let (url, listener) = open(settings.listen.unwrap_or(CMS_ADDRESS), "--listen")?;
            let base_url = settings.public_url.as_ref().map_or(url.as_str(), Url::as_str).trim_end_matches('/');
            for (user, link) in area.iter().flat_map(|area| area.links(base_url)) {
                output::raw(format!("Edit as {user}: {link}"))?;
            }
            let config = config(self.jwks_url.map(String::from).unwrap_or_default(), area);
            let mut process = Process::new(shutdown.clone());
            process.serve_http(url, toolgate_demo_cms::serve(listener, config, shutdown.due.cancelled_owned()));
            Ok(process)
        })
        .await
    }
}

fn config(jwks_url: String, admin_area: Option<AdminArea>) -> Config {
    Config { jwks_url, workspace: WORKSPACE.to_owned(), admin_area, files: None }
}

fn admin_area(gateway: Url, registry: &Peer, app_key: Bearer) -> AdminArea {
    AdminArea::new(gateway, Arc::new(registry.remote(MINT_TIMEOUT)), app_key)
}

fn admin_area_from_environment(gateway: Url, settings: &Settings) -> Result<AdminArea> {
    environment::require_all("--gateway-url", &[REGISTRY_URL, APP_KEY])?;
    let app_key = Bearer::new(&environment::required(APP_KEY)?)?;
    Ok(admin_area(gateway, &environment::peer(REGISTRY_URL, settings)?, app_key))
}

fn open(address: SocketAddr, flag: &'static str) -> Result<(String, TcpListener)> {
    let port = Port::reserve(address, flag)?;
    Ok((port.url(), port.listen()?))
}
