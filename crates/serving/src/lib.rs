//! What every toolgate service needs in order to serve: caller checks, a clock, ids, the gRPC server and telemetry.

pub mod clock;
pub mod credentials;
pub mod ids;
mod lifecycle;

pub use lifecycle::Lifecycle;
