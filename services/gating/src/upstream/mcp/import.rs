//! Lists a server's tools for the importer, in the same way as the gate does, so that the pins agree.

use std::{sync::Arc, time::Duration};

use anyhow::{anyhow, ensure};
use http::{HeaderMap, Method};
use serde_json::Value;
use tokio::time::Instant;
use toolgate_domain::{Scope, Surface};
use toolgate_limits::parsed_size;
use toolgate_manifest::{self as manifest, Groups};
use toolgate_policy::{Caller, Member, Refusal, Upstream};
use url::Url;

use super::{
    LISTING_TIMEOUT, Link,
    listing::{self, Pages, Unlisted},
};
use crate::{
    identity::Credential,
    upstream::http::{Client, HttpUpstream},
};

const MOST_PARSED_BYTES: usize = 512 << 20;
const CLOSING_TIMEOUT: Duration = Duration::from_secs(1);

pub struct McpListing {
    pub server_name: Option<String>,
    /// Each definition as the server gave it.
    pub tools: Vec<Value>,
}

/// `headers` go with every request, and may hold a credential.
pub async fn list_mcp_tools(url: &Url, headers: HeaderMap) -> anyhow::Result<McpListing> {
    let settings = manifest::Upstream::of_server(url.clone());
    let upstream = Upstream { name: "import".into(), origin: settings.origin(), binding: None, settings };
    let app = HttpUpstream::new(Arc::new(upstream), &Client::new()?, None);
    let caller = Caller::new(Member::default(), &Groups::default(), Scope::Read, Surface::Mcp);
    let (slot, credential) = (app.slot(&caller, Instant::now() + LISTING_TIMEOUT).await?, Credential::NONE);
    let link = Link { headers: Some(&headers), ..app.link(&credential, &slot, LISTING_TIMEOUT) };
    let (dialect, server_name) = listing::open(link).await.map_err(in_words)?;
    let (mut pages, mut tools, mut parsed) = (Pages::default(), Vec::new(), 0);
    while let Some(page) = pages.next(link, &dialect).await.map_err(in_words)? {
        parsed += parsed_size(page.as_bytes());
        ensure!(parsed <= MOST_PARSED_BYTES, "the server's tools would take over the limit of 512 MiB in memory");
        tools.append(&mut serde_json::from_str(&page)?);
    }
    if dialect.has_session() {
        // A server ends a session by itself in time, so a failure here does no harm.
        let _ = link.within(CLOSING_TIMEOUT).tell(&dialect, Method::DELETE, String::new()).await;
    }
    Ok(McpListing { server_name, tools })
}

fn in_words(unlisted: Unlisted) -> anyhow::Error {
    match unlisted.into() {
        Refusal::ListingFailed(cause) => anyhow!(cause),
        Refusal::ListingRefused(status) => anyhow!("the server answered HTTP {status}, so it wants a valid credential"),
        other => other.into(),
    }
}
