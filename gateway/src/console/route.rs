//! A console route, with who may use it. The router is made from these, and so is the test that sweeps it.

use axum::{
    Extension,
    extract::Request,
    handler::Handler,
    middleware::{Next, from_extractor_with_state, from_fn_with_state},
    response::IntoResponse,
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
        let handler = match self.access {
            Access::Open => return self.handler,
            Access::SignedIn => self.handler,
            Access::Auditor => self.handler.route_layer(from_extractor_with_state::<Auditor, _>(console.clone())),
            Access::Admin => self.handler.route_layer(from_extractor_with_state::<Admin, _>(console.clone())),
        };
        handler.route_layer(from_fn_with_state(console.clone(), signed_in))
    }
}

/// The answer carries the person, for the frame around an error.
async fn signed_in(person: Person, request: Request, next: Next) -> impl IntoResponse {
    (Extension(person), next.run(request).await)
}
