//! `toolgate sign-in-link`: signs a person in to the console without an identity provider.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use toolgate_proto::{CreateSignInLinkRequest, sign_in_service_server::SignInService};

use super::connection::Operator;
use crate::{
    output::{self, time_cell, time_json},
    settings::{Settings, values},
};

#[derive(Args)]
pub struct SignInLink {
    name: String,
    /// How long it works; at most 24h
    #[arg(long, value_name = "DURATION", value_parser = values::lifetime, default_value = "15m")]
    expires: Duration,
}

impl SignInLink {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let Self { name, expires } = self;
        let (workspace, lifetime_seconds) = (settings.workspace(), expires.as_secs());
        let request = CreateSignInLinkRequest { workspace, user: name.clone(), lifetime_seconds };
        let link = Operator::registry(settings)?.ask(SignInService::create_sign_in_link, request).await?;
        if !settings.json {
            let expiry = time_cell(link.expire_time);
            output::note(&format!("Whoever opens this link is signed in as {name}. It works once, until {expiry}."));
        }
        let json = json!({ "user": name, "url": link.url, "expiresAt": time_json(link.expire_time) });
        output::result(settings, json, &link.url)
    }
}
