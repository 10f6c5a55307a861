//! Fetches a client's metadata document. A stranger names its URL, so only public addresses are connected to,
//! or else the operator's proxy.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::{
    Client, ClientBuilder, Proxy, StatusCode,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{ACCEPT, CACHE_CONTROL},
    redirect::Policy,
};
use tokio::{net::lookup_host, sync::OnceCell, time::timeout};
use url::{Host, Url};

use super::clients::MAX_METADATA_BYTES;
use crate::web::bounded_body;

/// Shorter than the deadline of the gateway's request to the registry.
const FETCH_TIMEOUT: Duration = Duration::from_secs(3);
const LOOK_UP_TIMEOUT: Duration = Duration::from_millis(500);
/// The same message for every network failure, so that nobody learns which internal names exist.
const UNREACHABLE: &str = "no public https server gave it in time";

pub struct Document {
    pub body: Vec<u8>,
    /// The answer's `Cache-Control` header, or nothing.
    pub cache_control: String,
}

#[async_trait::async_trait]
pub trait Documents: Send + Sync {
    /// An error is the cause, in words for the person who is signing in.
    async fn fetch(&self, url: &Url) -> Result<Document, String>;
}

/// Its clients are made at first use, because loading the system's certificates is slow.
pub(super) struct PublicWeb {
    proxies: Matcher,
    direct: OnceCell<Client>,
    proxied: OnceCell<Client>,
}

impl PublicWeb {
    pub(super) fn new(proxies: Matcher) -> Self {
        Self { proxies, direct: OnceCell::new(), proxied: OnceCell::new() }
    }
}

#[async_trait::async_trait]
impl Documents for PublicWeb {
    async fn fetch(&self, url: &Url) -> Result<Document, String> {
        // An address in the URL itself would never pass through the resolver.
        let Some(Host::Domain(name)) = url.host() else { return Err("its host must be a name, not an address".into()) };
        let client = match url.as_str().parse().ok().and_then(|uri| self.proxies.intercept(&uri)) {
            Some(_) if is_known_as_internal(name).await => return Err(UNREACHABLE.into()),
            Some(proxy) => self.proxied.get_or_try_init(async || proxied_client(&proxy)?.build()).await,
            None => {
                let build = async || bounded_client().https_only(true).dns_resolver(PublicOnly).build();
                self.direct.get_or_try_init(build).await
            }
        };
        let client = client.map_err(|error| {
            tracing::error!(?error, "no https client for metadata documents");
            "toolgate cannot make https requests; the registry's log has the cause"
        })?;
        download(client, url).await
    }
}

fn proxied_client(through: &Intercept) -> reqwest::Result<ClientBuilder> {
    let mut proxy = Proxy::all(through.uri().to_string())?;
    if let Some(credentials) = through.basic_auth() {
        proxy = proxy.custom_http_auth(credentials.clone());
    }
    Ok(bounded_client().https_only(true).proxy(proxy))
}

/// Behind a proxy, public names often do not resolve, so only the proxy can judge a name that has no address here.
async fn is_known_as_internal(name: &str) -> bool {
    let addresses = timeout(LOOK_UP_TIMEOUT, lookup_host((name, 0))).await;
    !name.trim_end_matches('.').contains('.')
        || addresses.into_iter().flatten().flatten().any(|address| !is_public(address.ip()))
}

fn bounded_client() -> ClientBuilder {
    Client::builder()
        .no_proxy()
        .redirect(Policy::none())
        .timeout(FETCH_TIMEOUT)
        .pool_max_idle_per_host(0)
        .user_agent("toolgate")
}

async fn download(client: &Client, url: &Url) -> Result<Document, String> {
    let unreachable = |error: reqwest::Error| {
        let fix = "with no way to the internet, set HTTPS_PROXY here or --no-client-documents on the gateway";
        tracing::warn!(?error, "a client's metadata document could not be fetched; {fix}");
        UNREACHABLE
    };
    let response = client.get(url.clone()).header(ACCEPT, "application/json").send().await.map_err(unreachable)?;
    if response.status() != StatusCode::OK {
        return Err(format!("its server answered {}", response.status()));
    }
    let cache_control = response.headers().get(CACHE_CONTROL).and_then(|value| value.to_str().ok());
    let cache_control = cache_control.unwrap_or_default().to_owned();
    let body = bounded_body(response, MAX_METADATA_BYTES).await.map_err(unreachable)?;
    Ok(Document { body: body.ok_or("it is larger than 16 KiB")?, cache_control })
}

/// The connection is made to the very addresses that were judged, so a name cannot change its answer in between.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<SocketAddr> = lookup_host((name.as_str(), 0)).await?.collect();
            match addresses.iter().all(|address| is_public(address.ip())) {
                true => Ok(Box::new(addresses.into_iter()) as Addrs),
                false => Err("the name has an address that is not public".into()),
            }
        })
    }
}

/// Follows IANA's registries of special-purpose addresses.
fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224..=255, ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0 | 2, _]
                | [192, 88, 99, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
                // Azure's host agent, which is internal though its address is not.
                | [168, 63, 129, 16]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 leads to the IPv4 address in its last 32 bits.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] => {
                is_public(IpAddr::V4((u32::from(high) << 16 | u32::from(low)).into()))
            }
            [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
            [first, ..] => (0x2000..=0x3fff).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests;
