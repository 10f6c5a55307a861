//! What a decision lets gating send. No other crate can make these types, so nothing is sent without a decision.

use std::{path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use toolgate_ids::ActionId;
use toolgate_manifest::{Arguments, ResultShape};

use crate::{
    caller::Caller,
    catalog::{BuiltIn, Catalog, Database, Route, Tool, Upstream},
    refusal::Refusal,
};

/// Proof that one call has passed every step. `C` is the user's credential for the app.
///
/// Only `decide` makes one:
///
/// ```compile_fail,E0451
/// fn forge<'a>(terms: toolgate_policy::Terms<'a>, request: toolgate_policy::Request<'a, ()>) {
///     let _ = toolgate_policy::Permit { terms, request };
/// }
/// ```
///
/// And it serves once:
///
/// ```compile_fail,E0382
/// fn send_twice(permit: toolgate_policy::Permit<'_, ()>) {
///     permit.split();
///     permit.split();
/// }
/// ```
pub struct Permit<'a, C> {
    terms: Terms<'a>,
    request: Request<'a, C>,
}

/// The tool that a permit is for, and the condition on which its request may be sent.
pub struct Terms<'a> {
    tool: &'a Tool,
    release: Release,
    skip: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    AtOnce,
    /// The request asks the app for a dry run, whose answer is shown in a preview or on a card.
    DryRun,
    /// Only after winning the claim on this preview.
    Confirmed(ActionId),
    /// Only after winning the claim on this parked call.
    Approved(ActionId),
}

impl Release {
    /// The preview or parked call that has to be claimed.
    pub fn held(self) -> Option<ActionId> {
        match self {
            Self::Confirmed(held) | Self::Approved(held) => Some(held),
            Self::AtOnce | Self::DryRun => None,
        }
    }
}

/// One variant for each kind of upstream.
pub enum Request<'a, C> {
    Http(Box<HttpRequest<'a, C>>),
    Sql(SqlRequest<'a>),
    Log(LogRequest<'a>),
    BuiltIn(BuiltInRequest),
}

#[non_exhaustive]
pub struct HttpRequest<'a, C> {
    pub route: &'a Route,
    /// It has no identity on it yet.
    pub message: http::Request<String>,
    pub credential: C,
}

#[non_exhaustive]
pub struct SqlRequest<'a> {
    pub database: &'a Database,
    /// As the SQL guard rewrote it. `None` asks for the schema.
    pub statement: Option<String>,
    pub result: &'a ResultShape,
}

#[non_exhaustive]
pub struct LogRequest<'a> {
    /// The tool's files, by name.
    pub logs: &'a IndexMap<String, PathBuf>,
    pub arguments: Arguments,
    pub result: &'a ResultShape,
}

#[non_exhaustive]
pub struct BuiltInRequest {
    pub tool: BuiltIn,
    pub arguments: Arguments,
}

/// A read that toolgate makes as the user on behalf of a call. It has no record of its own.
#[non_exhaustive]
pub struct Lookup {
    pub upstream: Arc<Upstream>,
    /// It has no identity on it yet.
    pub message: http::Request<String>,
}

impl<'a, C> Permit<'a, C> {
    pub(crate) fn new(tool: &'a Tool, release: Release, skip: u64, request: Request<'a, C>) -> Self {
        Self { terms: Terms { tool, release, skip }, request }
    }

    pub fn release(&self) -> Release {
        self.terms.release
    }

    pub(crate) fn request(&self) -> &Request<'a, C> {
        &self.request
    }

    pub fn split(self) -> (Terms<'a>, Request<'a, C>) {
        (self.terms, self.request)
    }
}

impl<'a> Terms<'a> {
    pub fn tool(&self) -> &'a Tool {
        self.tool
    }

    pub fn release(&self) -> Release {
        self.release
    }

    /// How many items of the answer's list the caller wants passed over.
    pub fn skip(&self) -> u64 {
        self.skip
    }

    /// False only for a read that runs at once, which is recorded after its answer has come.
    pub fn is_recorded_first(&self) -> bool {
        self.tool.effect.changes_state() || self.release != Release::AtOnce
    }
}

impl BuiltInRequest {
    /// The reads with which `describe_capabilities` asks each app for the user's privileges.
    pub fn privilege_lookups<'a>(
        &self,
        catalog: &'a Catalog,
        caller: &'a Caller,
    ) -> impl Iterator<Item = (&'a Route, Result<Lookup, Refusal>)> + use<'a> {
        let routes = catalog.definitions.privilege_routes.iter();
        let open = routes.filter(|route| route.upstream.settings.is_open_to(&caller.groups));
        open.map(|route| (route, PrivilegesRoute(route).lookup()))
    }
}

/// The route on which an app says who the user is. It may be read on behalf of any call to that app.
#[derive(Clone, Copy)]
pub struct PrivilegesRoute<'a>(&'a Route);

impl<'a> PrivilegesRoute<'a> {
    pub fn of(upstream: &Upstream, catalog: &'a Catalog) -> Option<Self> {
        catalog.definitions.privilege_routes.iter().find(|route| route.upstream.name == upstream.name).map(Self)
    }

    pub fn upstream(self) -> &'a Upstream {
        &self.0.upstream
    }

    pub fn lookup(self) -> Result<Lookup, Refusal> {
        Ok(Lookup { upstream: self.0.upstream.clone(), message: self.0.build(&Arguments::default())? })
    }
}
