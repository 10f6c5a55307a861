//! `toolgate demo-set-up`: the demo's workspace on services that already run, as Compose's one-shot job makes it.

use std::{fs, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use toolgate_demo_cms::WORKSPACE;
use toolgate_rpc::credentials::OperatorToken;
use url::Url;

use super::{
    model::ModelFlags,
    people,
    set_up::{self, Access},
    welcome::{self, Place},
};
use crate::{
    args::Settings,
    environment::{self, OPERATOR_TOKEN, REGISTRY_URL},
    files::write_atomically,
    values,
};

const DEADLINE: Duration = Duration::from_secs(30);
/// In the data folder, for the CMS to read.
const APP_KEY_FILE: &str = "app-key";

#[derive(Args)]
pub struct SetUp {
    /// Where gating reaches the demo CMS
    #[arg(long, value_name = "URL", value_parser = values::web_url)]
    cms_url: Url,
    /// Where a browser reaches it
    #[arg(long, value_name = "URL", value_parser = values::web_url)]
    site_url: Url,
    #[command(flatten)]
    model: ModelFlags,
}

impl SetUp {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        environment::require_all("`toolgate demo-set-up`", &[REGISTRY_URL, OPERATOR_TOKEN])?;
        let public_url = settings.public_url.as_ref().context("`toolgate demo-set-up` needs --public-url")?;
        let remote = Arc::new(environment::peer(REGISTRY_URL, settings)?.remote(DEADLINE));
        let operator = OperatorToken::new(&environment::required(OPERATOR_TOKEN)?)?;
        let access = Access { registry: remote.clone(), sign_in: remote, operator };

        let folder = &settings.data;
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let conflict = format!(
            "there is a workspace called {WORKSPACE} that no earlier run on {} made, so nothing was changed; \
             `toolgate workspace remove {WORKSPACE}` makes room for the demo",
            folder.display()
        );
        set_up::claim_workspace(&access, folder, &conflict).await?;
        let manifest = toolgate_demo_cms::manifest(self.cms_url.as_str());
        let ready = set_up::run(&access, &manifest, self.model.manifest_line()).await?;
        // A CMS that is running has read the key, so one that works is kept.
        let key_file = folder.join(APP_KEY_FILE);
        if !key_file.exists() || people::live_app_keys(&access).await?.is_empty() {
            write_atomically(&key_file, &people::new_app_key(&access).await?)?;
        }
        let place = Place {
            public_url,
            site_url: self.site_url.as_str().trim_end_matches('/'),
            editor_links: &[],
            toolgate: "docker compose run --rm cli",
            last_words: "`docker compose logs demo-cms` has the links to the CMS's editor.",
        };
        welcome::print(&ready, place, settings)
    }
}
