//! What the runs of one process share.

use tokio_util::sync::CancellationToken;
use tonic::Status;
use toolgate_clock::SharedClock;
use toolgate_models::Models;

use crate::{
    peers::{Gate, MessageLimiter},
    preamble::Preambles,
    store::Store,
};

pub(crate) struct Context {
    pub store: Store,
    pub preambles: Preambles,
    pub models: Models,
    pub gate: Gate,
    pub limiter: MessageLimiter,
    pub clock: SharedClock,
    /// Cancelled when the process drains.
    pub stopping: CancellationToken,
}

impl Context {
    /// The store reads and writes no chat before this has succeeded once.
    pub(crate) async fn require_key(&self) -> Result<(), Status> {
        self.store.key.get_or_try_init(async || self.gate.transcript_key().await.map(Into::into)).await.map(drop)
    }
}
