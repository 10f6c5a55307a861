//! The ways into the demo for a browser: the CMS's app key, and links to the console.

use anyhow::Result;
use toolgate_demo_cms::WORKSPACE;
use toolgate_proto::{Bearer, CreateAppKeyRequest, CreateSignInLinkRequest, ListAppKeysRequest, RevokeAppKeyRequest};

use crate::serve::all::Installation;

const APP_LABEL: &str = "Demo CMS";
const LINK_LIFETIME_SECONDS: u64 = 60 * 60;

pub async fn new_app_key(Installation { sign_in, operator, .. }: &Installation) -> Result<Bearer> {
    let request = CreateAppKeyRequest { workspace: WORKSPACE.into(), label: APP_LABEL.into() };
    Ok(Bearer::new(&sign_in.create_app_key(operator.request(request)).await?.into_inner().secret)?)
}

/// This also ends the tokens that they minted.
pub async fn revoke_earlier_app_keys(Installation { sign_in, operator, .. }: &Installation) -> Result<()> {
    let mut request = ListAppKeysRequest { workspace: WORKSPACE.into(), ..Default::default() };
    loop {
        let page = sign_in.list_app_keys(operator.request(request.clone())).await?.into_inner();
        for key in page.app_keys.into_iter().filter(|key| key.label == APP_LABEL && key.revoke_time.is_none()) {
            sign_in
                .revoke_app_key(operator.request(RevokeAppKeyRequest { workspace: key.workspace, id: key.id }))
                .await?;
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(());
        }
    }
}

pub async fn console_link(Installation { sign_in, operator, .. }: &Installation, user: &str) -> Result<String> {
    let (workspace, user) = (WORKSPACE.into(), user.into());
    let request = CreateSignInLinkRequest { workspace, user, lifetime_seconds: LINK_LIFETIME_SECONDS };
    Ok(sign_in.create_sign_in_link(operator.request(request)).await?.into_inner().url)
}
