//! Runs the built binary as its users do, and stands on both sides of it: as the client and as the app.
//!
//! Most tests start a [`Scene`]. A test that brings its own app starts a [`Stack`], and one about start-up itself
//! takes [`toolgate`] and a [`Process`].

mod app;
mod certificates;
mod collector;
mod command;
mod grpc;
mod mcp;
mod process;
mod provider;
mod relay;
mod scene;
mod sign_in;
mod stack;
mod topology;

use std::time::Duration;

pub use app::{App, Reply, Seen};
pub use certificates::{Authority, Certificate};
pub use collector::{Collector, Span};
pub use command::{Command, Output, toolgate};
pub use grpc::as_holder_of;
pub use mcp::{Answer, Mcp, VERSIONS, http};
pub use process::{Port, Process};
pub use provider::Provider;
pub use relay::Relay;
pub use scene::Scene;
pub use sign_in::follow_sign_in_link;
pub use stack::{Stack, Token};
pub(crate) use topology::on_every_topology;
pub use topology::{Service, Topology};

/// How long a test waits for anything. It is only reached by a test that fails.
const PATIENCE: Duration = Duration::from_secs(60);

/// Asks until `probe` has an answer, for what comes true by itself a moment later.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, polling).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}
