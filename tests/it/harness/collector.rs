//! Stands in for an OTLP collector, and keeps what is exported to it.

use std::sync::mpsc::{Receiver, channel};

use axum::{Router, body::Bytes};
use tonic::transport::{Server, server::TcpIncoming};

pub struct Collector {
    pub url: String,
    received: Receiver<Bytes>,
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

    /// What has arrived since the last call. Protobuf leaves its strings readable.
    pub fn take_text(&self) -> String {
        self.received.try_iter().map(|body| String::from_utf8_lossy(&body).into_owned()).collect()
    }
}
