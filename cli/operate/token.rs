//! `toolgate token`: the tokens that clients hold.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use toolgate_ids::USER_TOKEN_PREFIX;
use toolgate_proto::{
    CreateTokenRequest, ListTokensRequest, Named, RevokeTokenRequest, Scope, Surface, Token,
    registry_service_server::RegistryService,
};

use super::connection::Operator;
use crate::{
    operate::pages,
    output::{self, Row, time_cell, time_json},
    settings::{Settings, values},
};

#[derive(Subcommand)]
pub enum Command {
    /// Make a token, and print it this once
    Create {
        #[command(flatten)]
        holder: TokenOptions,
        /// How long it works
        #[arg(long, value_name = "DURATION", value_parser = values::lifetime, default_value = "30d")]
        expires: Duration,
        /// A note on what it is for
        #[arg(long)]
        label: Option<String>,
    },
    /// List tokens and OAuth grants, oldest first
    List {
        /// Only this person's
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
    },
    /// End a token for good
    Revoke { id: String },
}

/// Whose a token is, and what it is for.
#[derive(Args)]
pub struct TokenOptions {
    /// The person who calls
    #[arg(long, value_name = "NAME")]
    pub user: String,
    /// How far the token reaches
    #[arg(long, value_parser = values::named::<Scope>())]
    pub scope: Scope,
    /// Where the token works
    #[arg(long, value_parser = values::named::<Surface>(), default_value = "mcp")]
    pub surface: Surface,
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (registry, workspace) = (Operator::registry(settings)?, settings.workspace());
        match self {
            Self::Create { holder: TokenOptions { user, scope, surface }, expires, label } => {
                let request = CreateTokenRequest {
                    workspace,
                    user,
                    scope: scope.into(),
                    surface: surface.into(),
                    lifetime_seconds: expires.as_secs(),
                    label: label.unwrap_or_default(),
                    request_id: String::new(),
                };
                let made = registry.ask(RegistryService::create_token, request).await?;
                let token = made.token.unwrap_or_default();
                if surface == Surface::Assistant && !made.user_is_admin {
                    output::note(&format!(
                        "The assistant will refuse it while {0} is no administrator; see `toolgate user role {0} admin`.",
                        token.user
                    ));
                }
                let advice = format!("Token {} works until {}.", token.id, time_cell(token.expire_time));
                output::secret(settings, &token, ("token", &made.secret), &advice)
            }
            Self::List { user } => {
                let tokens = pages::all(async |page_token| {
                    let (workspace, user) = (workspace.clone(), user.clone().unwrap_or_default());
                    let request = ListTokensRequest { workspace, user, page_token, ..Default::default() };
                    let page = registry.ask(RegistryService::list_tokens, request).await?;
                    Ok((page.tokens, page.next_page_token))
                });
                output::list(settings, &tokens.await?)
            }
            Self::Revoke { id } => {
                ensure!(
                    !id.starts_with(USER_TOKEN_PREFIX),
                    "that is a token, not its id; `toolgate token list` shows ids"
                );
                let answer = registry.ask(RegistryService::revoke_token, RevokeTokenRequest { workspace, id }).await?;
                let token = answer.token.unwrap_or_default();
                output::result(settings, token.json(), &format!("Revoked token {} of {}", token.id, token.user))
            }
        }
    }
}

fn state(token: &Token) -> &'static str {
    let expiry = token.expire_time.and_then(|time| SystemTime::try_from(time).ok());
    match token.revoke_time {
        Some(_) => "revoked",
        None if expiry.is_some_and(|expiry| expiry <= SystemTime::now()) => "expired",
        None if token.user_disabled => "user_disabled",
        None => "live",
    }
}

impl Row for Token {
    const HEADINGS: &[&str] = &["ID", "USER", "KIND", "SCOPE", "SURFACE", "STATE", "EXPIRES", "LAST USED", "LABEL"];

    fn cells(&self) -> Vec<String> {
        let (expires, used) = (time_cell(self.expire_time), time_cell(self.last_use_time));
        let (scope, surface) = (self.scope().name(), self.surface().name());
        [&*self.id, &self.user, self.kind().name(), scope, surface, state(self), &expires, &used, &self.label]
            .map(String::from)
            .into()
    }

    fn json(&self) -> Value {
        json!({
            "id": self.id,
            "workspace": self.workspace,
            "user": self.user,
            "kind": self.kind().name(),
            "scope": self.scope().name(),
            "surface": self.surface().name(),
            "state": state(self),
            "label": self.label,
            "createdAt": time_json(self.create_time),
            "expiresAt": time_json(self.expire_time),
            "lastUsedAt": time_json(self.last_use_time),
            "revokedAt": time_json(self.revoke_time),
        })
    }
}
