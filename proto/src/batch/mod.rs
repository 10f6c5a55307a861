//! Requests that share one gRPC exchange, since an exchange costs more than most of the methods on a call's path.

mod client;
mod server;

pub(crate) use client::Batcher;
pub use server::{Batches, Method, NotAdmitted};
use tonic::{
    Status,
    codegen::http::{HeaderMap, HeaderName, HeaderValue},
};

use crate::BatchedHeader;

const MOST_REQUESTS: usize = 64;
/// A server counts larger messages against its memory, and may refuse them.
pub const MAX_BATCH_BYTES: usize = 64 << 10;

/// For each service, those of its methods that a batch may name.
pub mod methods {
    use std::sync::Arc;

    use super::Method;

    include!(concat!(env!("OUT_DIR"), "/batched.rs"));
}

fn encode_headers(headers: &HeaderMap) -> Vec<BatchedHeader> {
    let encode = |(name, value): (&HeaderName, &HeaderValue)| BatchedHeader {
        name: name.as_str().into(),
        value: value.as_bytes().into(),
    };
    headers.iter().map(encode).collect()
}

fn decode_headers(headers: Vec<BatchedHeader>) -> Result<HeaderMap, Status> {
    let mut decoded = HeaderMap::new();
    for BatchedHeader { name, value } in headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let added = header.and_then(|(name, value)| decoded.try_append(name, value).ok());
        added.ok_or_else(|| Status::invalid_argument("a batch holds a header that HTTP does not allow"))?;
    }
    Ok(decoded)
}
