//! `toolgate app-key` and `toolgate scim-key`: the keys of a workspace that belong to no user.

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};
use toolgate_proto::{
    AppKey, CreateAppKeyRequest, CreateScimKeyRequest, ListAppKeysRequest, ListScimKeysRequest, RevokeAppKeyRequest,
    RevokeScimKeyRequest, ScimKey, scim_service_server::ScimService, sign_in_service_server::SignInService,
};

use super::connection::Operator;
use crate::{
    operate::pages,
    output::{self, Row, time_cell, time_json},
    settings::Settings,
};

#[derive(Subcommand)]
pub enum AppKeyCommand {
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

impl AppKeyCommand {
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

#[derive(Subcommand)]
pub enum ScimKeyCommand {
    /// Make a SCIM key, and print it this once
    Create {
        /// What it is for, such as the provider's name
        #[arg(long)]
        label: Option<String>,
    },
    /// List SCIM keys, oldest first
    List,
    /// End a SCIM key. The users and groups that it made stay
    Revoke { id: String },
}

impl ScimKeyCommand {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (registry, workspace) = (Operator::registry(settings)?, settings.workspace());
        match self {
            Self::Create { label } => {
                let request = CreateScimKeyRequest { workspace, label: label.unwrap_or_default() };
                let made = registry.ask(ScimService::create_scim_key, request).await?;
                let key = made.scim_key.unwrap_or_default();
                let advice = format!(
                    "Give the provider the URL {} and SCIM key {}, which sets the users and groups of {}.",
                    made.url, key.id, key.workspace
                );
                output::secret(settings, &key, ("key", &made.secret), &advice)
            }
            Self::List => {
                let keys = pages::all(async |page_token| {
                    let request = ListScimKeysRequest { workspace: workspace.clone(), page_token, page_size: 0 };
                    let page = registry.ask(ScimService::list_scim_keys, request).await?;
                    Ok((page.scim_keys, page.next_page_token))
                });
                output::list(settings, &keys.await?)
            }
            Self::Revoke { id } => {
                let answer = registry.ask(ScimService::revoke_scim_key, RevokeScimKeyRequest { workspace, id }).await?;
                let key = answer.scim_key.unwrap_or_default();
                output::result(settings, key.json(), &format!("Revoked SCIM key {}", key.id))
            }
        }
    }
}

fn state(is_revoked: bool) -> &'static str {
    if is_revoked { "revoked" } else { "live" }
}

macro_rules! rows {
    ($($key:ty),+) => {$(
        impl Row for $key {
            const HEADINGS: &[&str] = &["ID", "STATE", "CREATED", "LABEL"];

            fn cells(&self) -> Vec<String> {
                let state = state(self.revoke_time.is_some());
                vec![self.id.clone(), state.into(), time_cell(self.create_time), self.label.clone()]
            }

            fn json(&self) -> Value {
                json!({
                    "id": self.id,
                    "workspace": self.workspace,
                    "state": state(self.revoke_time.is_some()),
                    "label": self.label,
                    "createdAt": time_json(self.create_time),
                    "revokedAt": time_json(self.revoke_time),
                })
            }
        }
    )+};
}

rows!(AppKey, ScimKey);
