//! The demo's credentials for a browser: the CMS's app key, and sign-in links to the console.

use anyhow::Result;
use toolgate_demo_cms::WORKSPACE;
use toolgate_proto::{CreateAppKeyRequest, CreateSignInLinkRequest, ListAppKeysRequest, RevokeAppKeyRequest};

use super::registry_client::RegistryClient;
use crate::operate::pages;

const APP_LABEL: &str = "Demo CMS";
/// As long as a parked call waits, by the `approval_ttl` of the demo's manifest.
pub const LINK_HOURS: u64 = 12;

/// Creates the CMS's app key, and revokes any earlier one.
pub async fn new_app_key(client: &RegistryClient) -> Result<String> {
    revoke_earlier_app_keys(client).await?;
    let RegistryClient { sign_in, operator, .. } = client;
    let request = CreateAppKeyRequest { workspace: WORKSPACE.into(), label: APP_LABEL.into() };
    Ok(sign_in.create_app_key(operator.request(request)).await?.into_inner().secret)
}

/// The ids of the CMS's keys that still work.
pub async fn live_app_keys(RegistryClient { sign_in, operator, .. }: &RegistryClient) -> Result<Vec<String>> {
    let app_keys = pages::all(async |page_token| {
        let request = ListAppKeysRequest { workspace: WORKSPACE.into(), page_token, ..Default::default() };
        let page = sign_in.list_app_keys(operator.request(request)).await?.into_inner();
        Ok((page.app_keys, page.next_page_token))
    });
    let live = app_keys.await?.into_iter().filter(|key| key.label == APP_LABEL && key.revoke_time.is_none());
    Ok(live.map(|key| key.id).collect())
}

/// Revoking an app key also ends the tokens that it minted.
pub async fn revoke_earlier_app_keys(client: &RegistryClient) -> Result<()> {
    for id in live_app_keys(client).await? {
        let request = RevokeAppKeyRequest { workspace: WORKSPACE.into(), id };
        client.sign_in.revoke_app_key(client.operator.request(request)).await?;
    }
    Ok(())
}

pub async fn console_link(RegistryClient { sign_in, operator, .. }: &RegistryClient, user: &str) -> Result<String> {
    let (workspace, user) = (WORKSPACE.into(), user.into());
    let request = CreateSignInLinkRequest { workspace, user, lifetime_seconds: LINK_HOURS * 60 * 60 };
    Ok(sign_in.create_sign_in_link(operator.request(request)).await?.into_inner().url)
}
