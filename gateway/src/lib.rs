//! Translates HTTP protocols into gRPC calls. It decides nothing, opens no store and holds no secret.

mod assistant;
mod body;
mod client_address;
mod connections;
pub mod console;
mod credentials;
mod in_flight;
mod mcp;
mod oauth;
mod open;
mod origins;
mod panel;
mod remembering;
mod retry_after;
mod scim;
mod telemetry;
mod timeouts;

use std::{io, sync::Arc};

use axum::middleware::{from_fn_with_state, map_response};
use tokio::net::TcpListener;
use toolgate_proto::{Assistant, Gating};
use toolgate_rpc::{Lifecycle, Shutdown};
use url::Url;

use crate::{client_address::TrustedProxies, origins::Origins};

pub struct Config {
    pub gating: Gating,
    pub assistant: Assistant,
    pub registry: toolgate_proto::Registry,
    pub sign_in: toolgate_proto::SignIn,
    pub oauth: toolgate_proto::Oauth,
    pub scim: toolgate_proto::Scim,
    /// How many proxies in front of the gateway add to `X-Forwarded-For`.
    pub trusted_proxies: usize,
    /// Whether OAuth clients are told that they may name themselves by a metadata document. If not, they register.
    pub offers_client_documents: bool,
    /// Where clients reach the gateway. Its origin is always allowed.
    pub public_url: Url,
    /// Further origins whose pages may send requests.
    pub allowed_origins: Vec<String>,
    /// What `/readyz` reports. It must answer within a few seconds.
    pub readiness: Arc<dyn Lifecycle>,
}

/// Serves until `shutdown`, then finishes the requests in flight. Fails at once if an allowed origin is not an origin.
pub async fn serve(listener: TcpListener, config: Config, shutdown: Shutdown) -> io::Result<()> {
    let origins = Origins::new(&config.public_url, &config.allowed_origins)?;
    let trusted_proxies = TrustedProxies(config.trusted_proxies);
    let oauth =
        oauth::routes(config.oauth.clone(), &config.public_url, trusted_proxies, config.offers_client_documents);
    let console = console::Console {
        gating: config.gating.clone(),
        registry: config.registry,
        sign_in: config.sign_in,
        oauth: config.oauth,
        public_url: Arc::new(config.public_url.clone()),
        trusted_proxies,
    };
    let (gating, public_url) = (config.gating.clone(), console.public_url.clone());
    let services = assistant::Services { gating, assistant: config.assistant, public_url };
    let mcp = mcp::routes(config.gating.clone(), &config.public_url);
    let acting = telemetry::timed("mcp", mcp).merge(telemetry::observed("assistant", assistant::routes(services)));
    let acting = acting.route_layer(map_response(connections::note_admission));
    let acting = acting.route_layer(from_fn_with_state(origins, origins::guard));
    let routes = acting.merge(telemetry::observed("oauth", oauth));
    let scim = scim::routes(config.scim).route_layer(map_response(connections::note_admission));
    let routes = routes.merge(telemetry::observed("scim", scim));
    let routes = routes.merge(telemetry::observed("console", console::routes(console)));
    let routes = routes.merge(panel::routes()).merge(open::routes(config.gating, config.readiness, shutdown.announced));
    connections::serve(listener, routes, shutdown.due).await;
    Ok(())
}
