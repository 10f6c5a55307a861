//! What every toolgate service needs in order to serve: caller checks, a clock, ids, the gRPC server and telemetry.

pub mod clock;
pub mod credentials;
mod grpc;
mod health;
pub mod ids;
mod lifecycle;
mod peer;
pub mod shutdown;
mod telemetry;

pub use grpc::GrpcServer;
pub use lifecycle::Lifecycle;
pub use peer::{Peer, PeerError};
pub use telemetry::Telemetry;
