//! The credential on a gRPC request: putting it on, and reading it off.

use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
};

const RESOURCE: &str = "toolgate-resource";

/// A token, ready to be sent. It is marked sensitive, so `Debug` does not show it.
#[derive(Clone, Debug)]
pub struct Bearer {
    authorization: MetadataValue<Ascii>,
    resource: Option<MetadataValue<Ascii>>,
}

impl Bearer {
    pub fn new(token: &str) -> Result<Self, Status> {
        let value = MetadataValue::try_from(format!("Bearer {token}")).ok().filter(|_| token.is_ascii());
        let mut value = value.ok_or_else(|| Status::unauthenticated("a token is printable ASCII on one line"))?;
        value.set_sensitive(true);
        Ok(Self { authorization: value, resource: None })
    }

    /// Names the MCP endpoint to which the token was sent, so that one issued for another is refused.
    pub fn sent_to(self, resource: &str) -> Result<Self, Status> {
        let resource = resource.parse().map_err(|_| Status::internal("a resource's URL is ASCII"))?;
        Ok(Self { resource: Some(resource), ..self })
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.authorization.clone());
        if let Some(resource) = &self.resource {
            request.metadata_mut().insert(RESOURCE, resource.clone());
        }
        request
    }
}

/// Whether the request's token was sent to an MCP endpoint other than `resource`.
pub fn was_sent_elsewhere<T>(request: &Request<T>, resource: &str) -> bool {
    request.metadata().get(RESOURCE).is_some_and(|sent_to| sent_to != resource)
}

/// The token that a request carries, if any.
pub fn bearer_token<T>(request: &Request<T>) -> Option<&str> {
    let (scheme, token) = request.metadata().get("authorization")?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}
