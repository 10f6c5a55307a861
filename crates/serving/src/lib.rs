//! What every toolgate service needs in order to serve: caller checks, a clock, ids, the gRPC server and telemetry.

mod budget;
pub mod clock;
pub mod credentials;
mod grpc;
mod health;
pub mod ids;
mod incoming;
mod lifecycle;
mod peer;
mod places;
pub mod shutdown;
mod telemetry;
mod throttle;

pub use budget::{Budget, Charge};
pub use grpc::GrpcServer;
pub use lifecycle::Lifecycle;
pub use peer::{Peer, PeerError};
pub use places::{Place, Places};
pub use telemetry::Telemetry;
