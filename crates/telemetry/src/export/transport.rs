//! The client of the collector, over gRPC or HTTP. The exporters of a process's services share it.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use http::{HeaderMap, Request, Response};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use opentelemetry_http::{Bytes, HttpClient, HttpError, hyper::HyperClient};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig};
use tokio::runtime::Handle;
use tonic::{metadata::MetadataMap, transport::Channel};

use super::{settings::Settings, tls};

type Connector = HttpsConnector<HttpConnector>;

pub(super) struct Transport {
    settings: Settings,
    client: Client,
}

enum Client {
    Grpc(Channel),
    Http(Arc<RuntimeHttpClient>),
}

impl Transport {
    /// Connects at the first export. Must be called on the runtime, which then drives the connections.
    pub(super) fn new(settings: Settings) -> Result<Self> {
        let client = match settings.protocol {
            Protocol::Grpc => {
                // The library sets no timeout on a channel that it is given.
                let endpoint = Channel::builder(settings.endpoint.clone());
                let endpoint = endpoint.connect_timeout(settings.timeout).timeout(settings.timeout);
                Client::Grpc(endpoint.connect_with_connector_lazy(connector(&settings, "h2")?))
            }
            _ => Client::Http(Arc::new(RuntimeHttpClient {
                client: HyperClient::new(connector(&settings, "http/1.1")?, settings.timeout, None),
                headers: settings.headers.clone(),
                runtime: Handle::try_current()?,
            })),
        };
        Ok(Self { settings, client })
    }

    pub(super) fn exporter(&self) -> Result<SpanExporter> {
        let Settings { protocol, endpoint, headers, timeout, .. } = &self.settings;
        Ok(match &self.client {
            Client::Grpc(channel) => SpanExporter::builder()
                .with_tonic()
                .with_channel(channel.clone())
                .with_metadata(MetadataMap::from_headers(headers.clone()))
                .with_timeout(*timeout)
                .build()?,
            Client::Http(client) => SpanExporter::builder()
                .with_http()
                .with_shared_http_client(client.clone())
                .with_protocol(*protocol)
                .with_endpoint(endpoint.to_string())
                .with_timeout(*timeout)
                .build()?,
        })
    }
}

/// Uses TLS if the endpoint's scheme is `https`.
fn connector(settings: &Settings, alpn_protocol: &str) -> Result<Connector> {
    let mut tls = tls::client_config(settings.tls.as_ref())?;
    tls.alpn_protocols = vec![alpn_protocol.into()];
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    Ok((tcp, tls).into())
}

/// Sends each request on the runtime, because the SDK exports from a thread that has none.
#[derive(Debug)]
struct RuntimeHttpClient {
    client: HyperClient<Connector>,
    headers: HeaderMap,
    runtime: Handle,
}

#[async_trait::async_trait]
impl HttpClient for RuntimeHttpClient {
    async fn send_bytes(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        request.headers_mut().extend(self.headers.clone());
        let client = self.client.clone();
        let response = self.runtime.spawn(async move { client.send_bytes(request).await }).await?;
        response.map_err(|error| {
            // The library reports only "network error", which would hide a cause such as an untrusted certificate.
            let error = anyhow!(error);
            tracing::warn!(cause = format!("{error:#}"), "the collector cannot be reached");
            error.into()
        })
    }
}
