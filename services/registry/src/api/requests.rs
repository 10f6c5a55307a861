//! Turns the fields of requests into domain values.

use std::{str::FromStr, time::Duration};

use tonic::Status;
use toolgate_domain::{Scope, Surface};
use toolgate_ids::BadId;
use toolgate_proto as pb;

use crate::{
    names::check_text,
    oauth::AuthorizationRequest,
    people::{Refresh, TokenRequest},
};

/// The bounds on a request's `lifetime_seconds`.
pub(super) struct Lifetime {
    default: Duration,
    max: Duration,
    too_long: &'static str,
}

impl Lifetime {
    const API_TOKEN: Self = Self {
        default: Duration::from_hours(30 * 24),
        max: Duration::from_hours(3653 * 24),
        too_long: "a token lasts at most 3653 days (ten years)",
    };
    pub(super) const MINTED_TOKEN: Self = Self {
        default: Duration::from_mins(15),
        max: Duration::from_hours(1),
        too_long: "a minted token lasts at most an hour",
    };
    pub(super) const SIGN_IN_LINK: Self = Self {
        default: Duration::from_mins(15),
        max: Duration::from_hours(24),
        too_long: "a sign-in link lasts at most 24 hours",
    };

    /// Zero asks for the default.
    pub(super) fn parse(&self, seconds: u64) -> Result<Duration, Status> {
        let lifetime = if seconds == 0 { self.default } else { Duration::from_secs(seconds) };
        if lifetime <= self.max { Ok(lifetime) } else { Err(Status::invalid_argument(self.too_long)) }
    }
}

/// `None` for printable text that is not such an id. The caller answers as it would for an id that nothing has.
pub(super) fn id<T: FromStr<Err = BadId>>(what: &str, text: &str) -> Result<Option<T>, Status> {
    check_text(what, text)?;
    Ok(text.parse().ok())
}

pub(super) fn optional_scope(number: i32) -> Result<Option<Scope>, Status> {
    pb::Scope::decode_optional(number).map_err(|_| bad_scope())
}

pub(super) fn scope(number: i32) -> Result<Scope, Status> {
    optional_scope(number)?.ok_or_else(bad_scope)
}

fn bad_scope() -> Status {
    Status::invalid_argument("a token's scope must be read, content or full")
}

impl TryFrom<pb::CreateTokenRequest> for TokenRequest {
    type Error = Status;

    fn try_from(request: pb::CreateTokenRequest) -> Result<Self, Status> {
        let pb::CreateTokenRequest { workspace, user, scope, surface, lifetime_seconds, label, request_id } = request;
        let scope = self::scope(scope)?;
        let surface = pb::Surface::decode_optional(surface)
            .map_err(|_| Status::invalid_argument("a token's surface must be mcp or assistant"))?;
        let lifetime = Lifetime::API_TOKEN.parse(lifetime_seconds)?;
        check_text("a token's label", &label)?;
        Ok(Self { workspace, user, scope, surface: surface.unwrap_or(Surface::Mcp), lifetime, label, request_id })
    }
}

impl From<pb::Authorization> for AuthorizationRequest {
    fn from(pb::Authorization { query, issuer, resource }: pb::Authorization) -> Self {
        Self { query, issuer, resource }
    }
}

impl From<pb::Refresh> for Refresh {
    fn from(pb::Refresh { workspace, user, upstream, sealed, id }: pb::Refresh) -> Self {
        Self { workspace, user, upstream, sealed, id }
    }
}
