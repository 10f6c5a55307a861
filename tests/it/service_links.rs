//! What joins the parts in production: TLS between services and to stores and apps, replicas, and rolling restarts.

mod health;
mod mutual_tls;
mod restarts;
mod stores;
mod upstream_ca;

/// What the tests' certificates name.
const LOOPBACK: &[&str] = &["127.0.0.1"];
