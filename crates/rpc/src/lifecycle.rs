//! The readiness check and the drain that a service offers to the process that hosts it.

#[async_trait::async_trait]
pub trait Lifecycle: Send + Sync {
    /// Whether the service's store answers now. The caller bounds the wait.
    async fn is_ready(&self) -> bool;

    /// Finishes the work in flight and stops background tasks. Called once no new request can arrive.
    async fn drain(&self) {}
}
