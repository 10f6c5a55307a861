//! The gRPC server and client of a toolgate process, with their credentials, health checks, TLS and shutdown.

use std::time::Duration;

mod checked;
pub mod connections;
pub mod credentials;
mod grpc;
mod health;
mod health_port;
mod incoming;
mod lifecycle;
mod peer;
mod reloading;
mod requests;
pub mod shutdown;
pub mod tls;

pub use grpc::GrpcServer;
pub use health::HostedServices;
pub use health_port::HealthPort;
pub use lifecycle::{Lifecycle, Readiness};
pub use peer::{Peer, PeerError};
pub use reloading::Reloading;
pub use requests::UntilRead;
pub use shutdown::Shutdown;
pub use tls::Tls;

/// How often a quiet peer is pinged, and how long it has to answer.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
