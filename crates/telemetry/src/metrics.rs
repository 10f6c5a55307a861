//! The process's Prometheus metrics, and the port that serves them.
//!
//! A label's value is a `&'static str`, so nothing that a caller sends can become one.

use std::{
    net::SocketAddr,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, Result};
use axum::{Router, response::IntoResponse, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use parking_lot::Mutex;
pub use prometheus_client::metrics::{counter::Counter, gauge::Gauge, histogram::Histogram};
use prometheus_client::{
    encoding::text::encode,
    metrics::family::Family,
    registry::{Metric, Registry},
};
use tokio_util::task::AbortOnDropHandle;

use crate::environment::setting;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const BUCKET_SECONDS: [f64; 15] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30.];

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| Mutex::new(Registry::with_prefix("toolgate")));
static SERVED: AtomicBool = AtomicBool::new(false);

/// A metric for each set of values of `N` labels.
pub type Labelled<M, const N: usize> = Family<[(&'static str, &'static str); N], M>;

/// Metrics that are registered at first use, and cost nothing unless they are served.
pub struct Metrics<T>(LazyLock<T>);

impl<T> Metrics<T> {
    pub const fn new(register: fn() -> T) -> Self {
        Self(LazyLock::new(register))
    }

    pub fn get(&self) -> Option<&T> {
        SERVED.load(Ordering::Relaxed).then(|| &*self.0)
    }
}

/// `name` gets the prefix `toolgate_`, and a counter's also the suffix `_total`.
pub fn register<M: Metric + Clone>(name: &str, help: &str, metric: M) -> M {
    REGISTRY.lock().register(name, help, metric.clone());
    metric
}

pub fn seconds() -> Histogram {
    Histogram::new(BUCKET_SECONDS)
}

pub fn seconds_by<const N: usize>() -> Labelled<Histogram, N> {
    Family::new_with_constructor(seconds)
}

pub fn status_class(status: StatusCode) -> &'static str {
    match status.as_u16() {
        ..300 => "2xx",
        300..400 => "3xx",
        400..500 => "4xx",
        _ => "5xx",
    }
}

/// Serves `/metrics`, if an address is set, until the handle is dropped.
pub(super) fn serve() -> Result<Option<AbortOnDropHandle<std::io::Result<()>>>> {
    let Some(address) = setting("TOOLGATE_METRICS_LISTEN") else { return Ok(None) };
    let address: SocketAddr =
        address.parse().context("TOOLGATE_METRICS_LISTEN must be an address and a port, such as 127.0.0.1:7402")?;
    let listener = std::net::TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; choose another address with TOOLGATE_METRICS_LISTEN"))?;
    listener.set_nonblocking(true)?;
    let routes = Router::new().route("/metrics", get(scrape));
    let server = axum::serve(tokio::net::TcpListener::from_std(listener)?, routes);
    SERVED.store(true, Ordering::Relaxed);
    Ok(Some(AbortOnDropHandle::new(tokio::spawn(server.into_future()))))
}

async fn scrape() -> Result<impl IntoResponse, StatusCode> {
    let mut text = String::new();
    encode(&mut text, &REGISTRY.lock()).or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}
