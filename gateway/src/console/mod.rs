//! The console: pages made on the server, which need no script and load nothing from another host.
//!
//! A module of pages has a `routes() -> Vec<Route>`, listed in [`table`]. Its handlers take `State<Console>` and a
//! [`Person`] or an [`Admin`], and give a [`Page`], a form's [`Outcome`] or an [`Error`].

mod admin;
mod approvals;
mod assets;
mod card;
mod caution;
mod connections;
mod consent;
mod credentials;
mod destinations;
mod error;
mod guard;
mod inbox;
mod links;
mod navigation;
mod outcome;
mod page;
mod parts;
mod person;
mod route;
mod session;
mod sign_in;
mod spelling;
mod standing;
mod target;
mod text;
mod time;
mod words;

use std::sync::Arc;

use axum::{Router, extract::FromRef, middleware::from_fn_with_state, response::Redirect, routing::any};
use http::{HeaderMap, StatusCode};
use toolgate_proto::{Gating, Oauth, Registry, SignIn};
use url::Url;

pub use self::route::{Access, Route};
use self::{
    error::Error,
    outcome::Outcome,
    page::Page,
    parts::{Tone, badge, empty, notice},
    person::{Admin, Auditor, Person},
    text::{pretty_json, visible},
};
use crate::{client_address::TrustedProxies, credentials::Cookie};

const HOME: &str = "/console/approvals";
const SIGN_IN: &str = "/console/sign-in";

#[derive(Clone)]
pub(crate) struct Console {
    pub gating: Gating,
    pub registry: Registry,
    pub sign_in: SignIn,
    pub oauth: Oauth,
    pub public_url: Arc<Url>,
    pub trusted_proxies: TrustedProxies,
}

impl FromRef<Console> for TrustedProxies {
    fn from_ref(state: &Console) -> Self {
        state.trusted_proxies
    }
}

impl Console {
    /// The session's cookie.
    fn cookie(&self) -> Cookie {
        Cookie::session(&self.public_url)
    }

    /// The two parts of the session's cookie.
    fn secret_and_workspace<'a>(&self, headers: &'a HeaderMap) -> Option<(&'a str, &'a str)> {
        self.cookie().read(headers)?.split_once('.')
    }
}

/// Every route of the console.
pub fn table() -> Vec<Route> {
    let mut routes = Vec::from(assets::routes());
    let to_home = |path| Route::get(path, Access::Open, async || Redirect::to(HOME));
    routes.extend(["/", "/console", "/console/"].map(to_home));
    routes.extend(sign_in::routes());
    routes.extend(session::routes());
    routes.extend(admin::routes());
    routes.extend(inbox::routes());
    routes.extend(approvals::routes());
    routes.extend(connections::routes());
    routes.extend(consent::routes());
    routes.extend(credentials::routes());
    routes.extend(destinations::routes());
    routes
}

pub(crate) fn routes(console: Console) -> Router {
    let no_page = async || Error::new(StatusCode::NOT_FOUND, "there is no page at this address");
    (table().into_iter())
        .fold(Router::new(), |router, route| router.route(route.path, route.guarded(&console)))
        .route("/console/{*rest}", any(no_page))
        .route_layer(from_fn_with_state(console.clone(), guard::protect))
        .with_state(console)
}
