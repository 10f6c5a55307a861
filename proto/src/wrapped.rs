//! A service with something around every method, behind the same trait as the service itself.

use std::{pin::Pin, sync::Arc};

use tonic::{Request, Response, Status, metadata::AsciiMetadataValue};

use crate::{TRACEPARENT, unavailable::mark_own};

/// What a service's method gives.
pub type Answering<'a, T> = Pin<Box<dyn Future<Output = Result<Response<T>, Status>> + Send + 'a>>;

pub trait Wrapper: Send + Sync + 'static {
    /// `method` is a full name, such as `toolgate.v1.AuditService/Append`. `answering` has not begun.
    fn wrap<'a, T: 'a>(
        &self,
        method: &'static str,
        traceparent: Option<AsciiMetadataValue>,
        answering: Answering<'a, T>,
    ) -> Answering<'a, T>;
}

/// Implements each service's trait that `S` does, and marks the service's own UNAVAILABLE.
pub struct Wrapped<S, W> {
    pub service: Arc<S>,
    pub wrapper: W,
}

include!(concat!(env!("OUT_DIR"), "/wrapped.rs"));
