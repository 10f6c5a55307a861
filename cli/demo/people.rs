//! The ways into the demo for a browser: the CMS's app key, and links to the console.

use anyhow::Result;
use toolgate_demo_cms::WORKSPACE;
use toolgate_proto::{CreateAppKeyRequest, CreateSignInLinkRequest, ListAppKeysRequest, RevokeAppKeyRequest};

use super::set_up::Access;
use crate::pages;

const APP_LABEL: &str = "Demo CMS";
const LINK_LIFETIME_SECONDS: u64 = 60 * 60;

/// In place of any earlier one.
pub async fn new_app_key(access: &Access) -> Result<String> {
    revoke_earlier_app_keys(access).await?;
    let Access { sign_in, operator, .. } = access;
    let request = CreateAppKeyRequest { workspace: WORKSPACE.into(), label: APP_LABEL.into() };
    Ok(sign_in.create_app_key(operator.request(request)).await?.into_inner().secret)
}

/// The ids of the CMS's keys that still work.
pub async fn live_app_keys(Access { sign_in, operator, .. }: &Access) -> Result<Vec<String>> {
    let app_keys = pages::all(async |page_token| {
        let request = ListAppKeysRequest { workspace: WORKSPACE.into(), page_token, ..Default::default() };
        let page = sign_in.list_app_keys(operator.request(request)).await?.into_inner();
        Ok((page.app_keys, page.next_page_token))
    });
    let live = app_keys.await?.into_iter().filter(|key| key.label == APP_LABEL && key.revoke_time.is_none());
    Ok(live.map(|key| key.id).collect())
}

/// This also ends the tokens that they minted.
pub async fn revoke_earlier_app_keys(access: &Access) -> Result<()> {
    for id in live_app_keys(access).await? {
        let request = RevokeAppKeyRequest { workspace: WORKSPACE.into(), id };
        access.sign_in.revoke_app_key(access.operator.request(request)).await?;
    }
    Ok(())
}

pub async fn console_link(Access { sign_in, operator, .. }: &Access, user: &str) -> Result<String> {
    let (workspace, user) = (WORKSPACE.into(), user.into());
    let request = CreateSignInLinkRequest { workspace, user, lifetime_seconds: LINK_LIFETIME_SECONDS };
    Ok(sign_in.create_sign_in_link(operator.request(request)).await?.into_inner().url)
}
