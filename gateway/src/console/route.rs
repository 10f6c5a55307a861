//! A console route, with who may use it. The router is made from these, and so is the test that sweeps it.

use axum::{
    handler::Handler,
    middleware::from_extractor_with_state,
    routing::{MethodRouter, get, post},
};
use http::Method;

use super::{Admin, Auditor, Console, Person};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Open,
    SignedIn,
    /// An auditor or an administrator.
    Auditor,
    Admin,
}

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    handler: MethodRouter<Console>,
}

impl Route {
    pub(crate) fn get<T: 'static>(path: &'static str, access: Access, handler: impl Handler<T, Console>) -> Self {
        Self { method: Method::GET, path, access, handler: get(handler) }
    }

    pub(crate) fn post<T: 'static>(path: &'static str, access: Access, handler: impl Handler<T, Console>) -> Self {
        Self { method: Method::POST, path, access, handler: post(handler) }
    }

    /// Puts the access check before the handler, so that it runs before any input is parsed.
    pub(super) fn guarded(self, console: &Console) -> MethodRouter<Console> {
        match self.access {
            Access::Open => self.handler,
            Access::SignedIn => self.handler.route_layer(from_extractor_with_state::<Person, _>(console.clone())),
            Access::Auditor => self.handler.route_layer(from_extractor_with_state::<Auditor, _>(console.clone())),
            Access::Admin => self.handler.route_layer(from_extractor_with_state::<Admin, _>(console.clone())),
        }
    }
}
