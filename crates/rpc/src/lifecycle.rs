//! What the process that hosts a service asks of it.

#[async_trait::async_trait]
pub trait Lifecycle: Send + Sync {
    /// Whether its store answers now. The caller bounds the wait.
    async fn is_ready(&self) -> bool;

    /// Finishes the work in hand and stops background tasks. Called once no new request can arrive.
    async fn drain(&self) {}
}
