//! The readiness check and the drain that a service offers to the process that hosts it.

/// The error says what stands in the way. Anyone may be shown it, so it holds no address and no store's own words.
pub type Readiness = Result<(), String>;

#[async_trait::async_trait]
pub trait Lifecycle: Send + Sync {
    /// Whether a write to the service's store would succeed now. The caller bounds the wait.
    async fn readiness(&self) -> Readiness;

    /// Finishes the work in flight and stops background tasks. Called once no new request can arrive.
    async fn drain(&self) {}
}
