//! A refusal, in the shape of RFC 7644, section 3.12.

use scim_v2::schema_urns::ERROR;
use serde_json::{Value, json};

#[derive(Debug, PartialEq)]
pub struct Error {
    pub status: u16,
    pub scim_type: Option<&'static str>,
    pub detail: String,
}

impl Error {
    pub fn new(status: u16, detail: impl Into<String>) -> Self {
        Self { status, scim_type: (status == 409).then_some("uniqueness"), detail: detail.into() }
    }

    pub fn bad_request(scim_type: &'static str, detail: impl Into<String>) -> Self {
        Self { scim_type: Some(scim_type), ..Self::new(400, detail) }
    }

    pub fn invalid_value(detail: impl Into<String>) -> Self {
        Self::bad_request("invalidValue", detail)
    }

    pub fn to_json(&self) -> Value {
        let kind = self.scim_type.map(|kind| ("scimType", kind.into()));
        let members = [("schemas", json!([ERROR])), ("status", self.status.to_string().into())];
        members.into_iter().chain(kind).chain([("detail", self.detail.as_str().into())]).collect()
    }
}
