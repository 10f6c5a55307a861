//! `toolgate demo-set-up`: the demo's workspace on services that already run, as Compose's one-shot jobs make it.

use std::{fs, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use clap::{Args, builder::BoolishValueParser};
use toolgate_demo_cms::WORKSPACE;
use toolgate_rpc::credentials::OperatorToken;
use url::Url;

use super::{
    first_call::{self, FirstCall},
    model::ModelFlags,
    registry_client::RegistryClient,
    set_up, sign_in,
    welcome::{self, Deployment},
};
use crate::{
    files::write_atomically,
    settings::{
        Settings,
        environment::{self, GATING_URL, OPERATOR_TOKEN, REGISTRY_URL},
        values,
    },
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The file in the data folder from which the CMS reads its app key.
const APP_KEY_FILE: &str = "app-key";

#[derive(Args)]
pub struct SetUp {
    /// Where gating reaches the demo CMS
    #[arg(long, value_name = "URL", value_parser = values::web_url)]
    cms_url: Url,
    /// Where a browser reaches it
    #[arg(long, value_name = "URL", value_parser = values::web_url)]
    site_url: Url,
    /// Revoke the tokens that earlier runs printed
    #[arg(long, env = "TOOLGATE_REVOKE_EARLIER", value_parser = BoolishValueParser::new())]
    revoke_earlier: bool,
    /// Make only what the CMS needs to start, which is its app key and a workspace for it, and print nothing
    #[arg(long)]
    app_key_only: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl SetUp {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        environment::require_all("`toolgate demo-set-up`", &[REGISTRY_URL, OPERATOR_TOKEN])?;
        let public_url = settings.public_url.as_ref().context("`toolgate demo-set-up` needs --public-url")?;
        let remote = Arc::new(environment::peer(REGISTRY_URL, settings)?.remote(REQUEST_TIMEOUT));
        let operator = OperatorToken::new(&environment::required(OPERATOR_TOKEN)?)?;
        let client = RegistryClient { registry: remote.clone(), sign_in: remote, operator };

        let folder = &settings.data;
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let conflict = format!(
            "there is a workspace called {WORKSPACE} that no earlier run on {} made, so nothing was changed; \
             `toolgate workspace remove {WORKSPACE}` makes room for the demo",
            folder.display()
        );
        set_up::claim_workspace(&client, folder, &conflict).await?;
        let manifest = toolgate_demo_cms::manifest_with_links(self.cms_url.as_str(), self.site_url.as_str());
        if !set_up::has_demo_workspace(&client).await? {
            set_up::apply(&client, manifest.clone()).await?;
        }
        // Keep a key that still works, because a running CMS has already read it.
        let key_file = folder.join(APP_KEY_FILE);
        if !key_file.exists() || sign_in::live_app_keys(&client).await?.is_empty() {
            write_atomically(&key_file, &sign_in::new_app_key(&client).await?)?;
        }
        if self.app_key_only {
            return Ok(());
        }
        if self.revoke_earlier {
            set_up::revoke_earlier_tokens(&client).await?;
        }
        let ready = set_up::run(&client, &manifest, self.model.manifest_line()?).await?;
        let first_call = if environment::optional(GATING_URL)?.is_some() {
            let gating = environment::peer(GATING_URL, settings)?.remote(REQUEST_TIMEOUT);
            first_call::make(&gating, &ready, public_url).await
        } else {
            FirstCall::NotParked(format!("{GATING_URL} is not set"))
        };
        let deployment = Deployment {
            public_url,
            site_url: self.site_url.as_str().trim_end_matches('/'),
            editor_links: &[],
            toolgate: "docker compose run --rm cli",
            how_to_add_model: "see Docker Compose in docs/deploy.md.",
            has_stand_in: false,
            closing_note: "`docker compose logs demo-cms` has the links to the CMS's editor. These tokens outlast \
                the next start;\n`docker compose run --rm -e TOOLGATE_REVOKE_EARLIER=true set-up` replaces them.",
        };
        welcome::print(&ready, &first_call, deployment, settings)
    }
}
