//! Stands in for an OTLP collector, and keeps what is exported to it.

use std::sync::mpsc::{Receiver, channel};

use axum::{Router, body::Bytes};
use opentelemetry_proto::tonic::{collector::trace::v1::ExportTraceServiceRequest, common::v1::any_value::Value};
use prost::Message;
use tonic::transport::{Server, server::TcpIncoming};

pub struct Collector {
    pub url: String,
    received: Receiver<Bytes>,
}

#[derive(Debug)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub trace: String,
    pub id: String,
    /// Empty for a root.
    pub parent: String,
    /// All that was exported of it, to search in.
    pub whole: String,
}

impl Collector {
    pub fn start() -> Self {
        let (sender, received) = channel();
        let routes = Router::new().fallback(async move |body: Bytes| {
            sender.send(body).ok();
            [("content-type", "application/grpc"), ("grpc-status", "0")]
        });
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", incoming.local_addr().unwrap());
        tokio::spawn(Server::builder().add_routes(routes.into()).serve_with_incoming(incoming));
        Self { url, received }
    }

    /// The spans that have arrived since the last call.
    pub fn take_spans(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        // A gRPC message follows a flag and a length.
        let exports = self.received.try_iter().map(|body| ExportTraceServiceRequest::decode(&body[5..]).unwrap());
        for batch in exports.flat_map(|export| export.resource_spans) {
            let name = batch.resource.unwrap().attributes.into_iter().find(|pair| pair.key == "service.name");
            let Some(Value::StringValue(service)) = name.unwrap().value.unwrap().value else { panic!("no name") };
            spans.extend(batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
                service: service.clone(),
                whole: format!("{span:?}"),
                trace: hex::encode(span.trace_id),
                id: hex::encode(span.span_id),
                parent: hex::encode(span.parent_span_id),
                name: span.name,
            }));
        }
        spans
    }

    /// What has arrived since the last call. Protobuf leaves its strings readable.
    pub fn take_text(&self) -> String {
        self.received.try_iter().map(|body| String::from_utf8_lossy(&body).into_owned()).collect()
    }
}
