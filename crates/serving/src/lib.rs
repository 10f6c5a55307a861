//! What every toolgate service needs in order to serve: caller checks, a clock, ids, the gRPC server and telemetry.

mod budget;
pub mod clock;
pub mod credentials;
mod grpc;
mod health;
mod health_port;
pub mod ids;
mod incoming;
mod lifecycle;
mod peer;
mod places;
mod reloading;
pub mod shutdown;
mod telemetry;
mod throttle;
pub mod tls;

pub use budget::{Budget, Charge};
pub use grpc::GrpcServer;
pub use health::Hosted;
pub use health_port::HealthPort;
pub use lifecycle::Lifecycle;
pub use peer::{Peer, PeerError};
pub use places::{Place, Places};
pub use reloading::Reloading;
pub use shutdown::Shutdown;
pub use telemetry::{Observed, Telemetry, metrics, trace};
pub use tls::Tls;
