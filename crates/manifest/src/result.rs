//! What a manifest says is to become of a tool's answer.

use serde::{Deserialize, Serialize};

use crate::Mask;

/// A held call is bound to a digest of this form, so a field that is not set is not written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResultShape {
    pub fields: Option<FieldFilter>,
    /// Whether the app's 403 and 404 are both answered with `[]`.
    pub forbidden_is_empty: bool,
    /// The response header, in lower case, in which the app counts all that matches.
    pub total: Option<String>,
    /// The response header, in lower case, in which it links to the next page.
    pub next: Option<String>,
    /// The paths of secrets that their names do not give away.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hide: Vec<String>,
    /// The paths of secrets that may be shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reveal: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mask: Vec<Mask>,
    /// A condition on `response` under which a 2xx answer is a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_when: Option<String>,
    /// Whether outsiders can write the answer's text. `None` leaves that to the upstream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untrusted: Option<bool>,
    /// The paths whose values become known destinations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vouches: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldFilter {
    Keep(Vec<String>),
    Drop(Vec<String>),
}
