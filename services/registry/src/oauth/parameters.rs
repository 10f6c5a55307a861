//! The parameters of an OAuth request, and the refusals that OAuth has a code for.

use tonic::{Status, metadata::MetadataValue};
use toolgate_proto::OAUTH_ERROR;
use url::{Url, form_urlencoded};

use crate::failure::Failure;

const MAX_BYTES: usize = 8 << 10;

#[derive(Debug)]
pub(super) struct Refusal {
    pub code: &'static str,
    pub description: String,
}

pub(super) fn refusal(code: &'static str, description: impl Into<String>) -> Refusal {
    Refusal { code, description: description.into() }
}

impl From<Refusal> for Failure {
    fn from(Refusal { code, description }: Refusal) -> Self {
        let mut status = Status::invalid_argument(description);
        status.metadata_mut().insert(OAUTH_ERROR, MetadataValue::from_static(code));
        status.into()
    }
}

pub(super) struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub(super) fn parse(encoded: &str) -> Result<Self, Refusal> {
        if encoded.len() > MAX_BYTES {
            return Err(refusal("invalid_request", "a request's parameters are at most 8 KiB"));
        }
        // OAuth reads an empty parameter as an absent one.
        let pairs = form_urlencoded::parse(encoded.as_bytes()).into_owned();
        Ok(Self(pairs.filter(|(_, value)| !value.is_empty()).collect()))
    }

    pub(super) fn optional(&self, name: &'static str) -> Result<Option<&str>, Refusal> {
        let mut values = self.values(name);
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            (_, Some(_)) => Err(refusal("invalid_request", format!("{name} is given twice; send it once"))),
        }
    }

    pub(super) fn required(&self, name: &'static str) -> Result<&str, Refusal> {
        self.optional(name)?.ok_or_else(|| refusal("invalid_request", format!("{name} is missing")))
    }

    /// Every resource that the request names must be `ours` or its origin. Naming none means ours, as there is no other.
    pub(super) fn check_resource(&self, ours: &str) -> Result<(), Refusal> {
        let origin = Url::parse(ours).map(|ours| ours.origin().ascii_serialization()).unwrap_or_default();
        let is_ours =
            |named| Url::parse(named).is_ok_and(|url| [ours, &origin].contains(&url.as_str().trim_end_matches('/')));
        match self.values("resource").all(is_ours) {
            true => Ok(()),
            false => Err(refusal("invalid_target", format!("the only resource here is {ours}"))),
        }
    }

    fn values(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}
