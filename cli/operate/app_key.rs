//! `toolgate app-key`: the keys with which an app's backend mints assistant tokens.

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};
use toolgate_proto::{
    AppKey, CreateAppKeyRequest, ListAppKeysRequest, RevokeAppKeyRequest, sign_in_service_server::SignInService,
};

use super::connection::Operator;
use crate::{
    operate::pages,
    output::{self, Row, time_cell, time_json},
    settings::Settings,
};

#[derive(Subcommand)]
pub enum Command {
    /// Make an app key, and print it this once
    Create {
        /// The app's name, which the tokens that it mints carry
        #[arg(long)]
        label: Option<String>,
    },
    /// List app keys, oldest first
    List,
    /// End an app key, and the tokens that it minted
    Revoke { id: String },
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (registry, workspace) = (Operator::registry(settings)?, settings.workspace());
        match self {
            Self::Create { label } => {
                let request = CreateAppKeyRequest { workspace, label: label.unwrap_or_default() };
                let made = registry.ask(SignInService::create_app_key, request).await?;
                let key = made.app_key.unwrap_or_default();
                let advice = format!(
                    "App key {} mints tokens for any user of {}, so keep it on the app's server.",
                    key.id, key.workspace
                );
                output::secret(settings, &key, ("key", &made.secret), &advice)
            }
            Self::List => {
                let app_keys = pages::all(async |page_token| {
                    let request = ListAppKeysRequest { workspace: workspace.clone(), page_token, ..Default::default() };
                    let page = registry.ask(SignInService::list_app_keys, request).await?;
                    Ok((page.app_keys, page.next_page_token))
                });
                output::list(settings, &app_keys.await?)
            }
            Self::Revoke { id } => {
                let answer = registry.ask(SignInService::revoke_app_key, RevokeAppKeyRequest { workspace, id }).await?;
                let key = answer.app_key.unwrap_or_default();
                output::result(settings, key.json(), &format!("Revoked app key {} and its tokens", key.id))
            }
        }
    }
}

fn state(key: &AppKey) -> &'static str {
    if key.revoke_time.is_some() { "revoked" } else { "live" }
}

impl Row for AppKey {
    const HEADINGS: &[&str] = &["ID", "STATE", "CREATED", "LABEL"];

    fn cells(&self) -> Vec<String> {
        vec![self.id.clone(), state(self).into(), time_cell(self.create_time), self.label.clone()]
    }

    fn json(&self) -> Value {
        json!({
            "id": self.id,
            "workspace": self.workspace,
            "state": state(self),
            "label": self.label,
            "createdAt": time_json(self.create_time),
            "revokedAt": time_json(self.revoke_time),
        })
    }
}
