//! An OTLP collector that takes gRPC and HTTP on one port, with TLS or without, and keeps what is exported to it.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{
        Arc,
        mpsc::{Receiver, Sender, channel},
    },
};

use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Request, Response,
    body::{Bytes, Incoming},
    header::CONTENT_TYPE,
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
    trace::v1::status::StatusCode,
};
use prost::Message;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

use super::Certificate;

const GRPC: &str = "application/grpc";
const JSON: &str = "application/json";
/// A gRPC message follows a flag and a length.
const GRPC_PREFIX_BYTES: usize = 5;

pub struct Collector {
    pub url: String,
    received: Receiver<Request<Bytes>>,
}

#[derive(Debug)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub trace: String,
    pub id: String,
    /// Empty for a root.
    pub parent: String,
    pub attributes: BTreeMap<String, String>,
    pub resource: BTreeMap<String, String>,
    pub events: usize,
    pub failed: bool,
    /// All that was exported of the span, to search in.
    pub whole: String,
    /// The path of the request that exported the span.
    pub path: String,
    /// The headers of that request.
    pub headers: HeaderMap,
}

impl Collector {
    pub fn start() -> Self {
        Self::listen(None)
    }

    /// With `mutual`, a client must show a certificate from the CA that issued `own`.
    pub fn with_tls(own: &Certificate, mutual: bool) -> Self {
        let roots = toolgate_pem::authorities("ca", &std::fs::read_to_string(&own.ca).unwrap()).unwrap();
        let provider = Arc::new(default_provider());
        let clients = match mutual {
            true => WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build().unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let chain = vec![CertificateDer::from_pem_file(&own.cert).unwrap()];
        let key = PrivateKeyDer::from_pem_file(&own.key).unwrap();
        let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let mut tls = tls.with_client_cert_verifier(clients).with_single_cert(chain, key).unwrap();
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Self::listen(Some(Arc::new(tls).into()))
    }

    fn listen(tls: Option<TlsAcceptor>) -> Self {
        let (sender, received) = channel();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
        let listener = TcpListener::from_std(listener).unwrap();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, sender) = (tls.clone(), sender.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => serve(tls.accept(stream).await.ok()?, sender).await,
                        None => serve(stream, sender).await,
                    }
                });
            }
        });
        Self { url, received }
    }

    /// The spans that have arrived since the last call.
    pub fn take_spans(&self) -> Vec<Span> {
        self.received.try_iter().flat_map(|request| spans(&request)).collect()
    }

    /// What has arrived since the last call. Protobuf leaves its strings readable.
    pub fn take_text(&self) -> String {
        self.received.try_iter().map(|request| String::from_utf8_lossy(request.body()).into_owned()).collect()
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    kept: Sender<Request<Bytes>>,
) -> Option<()> {
    let answer = service_fn(|request: Request<Incoming>| {
        let kept = kept.clone();
        async move {
            let (head, body) = request.into_parts();
            let content_type = head.headers[CONTENT_TYPE].clone();
            kept.send(Request::from_parts(head, body.collect().await?.to_bytes())).ok();
            let empty_message: &[u8] = match content_type.to_str().unwrap() {
                GRPC => &[0; GRPC_PREFIX_BYTES],
                JSON => b"{}",
                _ => b"",
            };
            let grpc_ok = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
            let trailers = (content_type == GRPC).then_some(Ok::<_, Infallible>(grpc_ok));
            let body = Full::new(Bytes::from(empty_message)).with_trailers(std::future::ready(trailers));
            Ok::<_, hyper::Error>(Response::builder().header(CONTENT_TYPE, content_type).body(body).unwrap())
        }
    });
    auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), answer).await.ok()
}

fn spans(request: &Request<Bytes>) -> Vec<Span> {
    let body = &request.body()[..];
    let export = match request.headers()[CONTENT_TYPE].to_str().unwrap() {
        GRPC => ExportTraceServiceRequest::decode(&body[GRPC_PREFIX_BYTES..]).unwrap(),
        JSON => serde_json::from_slice(body).unwrap(),
        _ => ExportTraceServiceRequest::decode(body).unwrap(),
    };
    let mut spans = Vec::new();
    for batch in export.resource_spans {
        let resource = as_text(batch.resource.unwrap().attributes);
        spans.extend(batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
            service: resource["service.name"].clone(),
            resource: resource.clone(),
            whole: format!("{span:?}"),
            trace: hex::encode(span.trace_id),
            id: hex::encode(span.span_id),
            parent: hex::encode(span.parent_span_id),
            name: span.name,
            attributes: as_text(span.attributes),
            events: span.events.len(),
            failed: span.status.is_some_and(|status| status.code() == StatusCode::Error),
            path: request.uri().path().into(),
            headers: request.headers().clone(),
        }));
    }
    spans
}

fn as_text(attributes: Vec<KeyValue>) -> BTreeMap<String, String> {
    let mut texts = BTreeMap::new();
    for KeyValue { key, value, .. } in attributes {
        let text = match value.unwrap().value.unwrap() {
            Value::StringValue(text) => text,
            Value::IntValue(number) => number.to_string(),
            other => format!("{other:?}"),
        };
        assert_eq!(texts.insert(key.clone(), text), None, "OTLP allows {key} only once");
    }
    texts
}
