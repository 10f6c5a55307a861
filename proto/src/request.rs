//! The credential on a gRPC request: putting it on, and reading it off.

use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
};

/// A token, ready to be sent. It is marked sensitive, so `Debug` does not show it.
#[derive(Clone, Debug)]
pub struct Bearer(MetadataValue<Ascii>);

impl Bearer {
    pub fn new(token: &str) -> Result<Self, Status> {
        let value = MetadataValue::try_from(format!("Bearer {token}")).ok().filter(|_| token.is_ascii());
        let mut value = value.ok_or_else(|| Status::unauthenticated("a token is printable ASCII on one line"))?;
        value.set_sensitive(true);
        Ok(Self(value))
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.0.clone());
        request
    }
}

/// The token that a request carries, if any.
pub fn bearer_token<T>(request: &Request<T>) -> Option<&str> {
    let (scheme, token) = request.metadata().get("authorization")?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}
