//! The admin area: signed-in pages with toolgate's chat panel beside them.

mod frame;
mod pages;
mod session;
mod token;

use axum::{
    Router,
    http::header,
    middleware,
    routing::{get, post},
};
use toolgate_ids::random_secret;
use toolgate_proto::{Bearer, SignIn};
use url::Url;

use crate::{Cms, USERS};

/// What the admin area needs of toolgate, and the secrets by which its users enter.
#[derive(Clone)]
pub struct AdminArea {
    /// Where browsers reach the gateway.
    gateway: Url,
    sign_in: SignIn,
    app_key: Bearer,
    secrets: Vec<(&'static str, String)>,
}

impl AdminArea {
    pub fn new(gateway: Url, sign_in: SignIn, app_key: Bearer) -> Self {
        Self { gateway, sign_in, app_key, secrets: USERS.iter().map(|user| (user.name, random_secret(""))).collect() }
    }

    /// Each user's sign-in link, for a CMS at `base_url`. It works for as long as this process runs.
    pub fn links(&self, base_url: &str) -> Vec<(&'static str, String)> {
        self.secrets.iter().map(|(user, secret)| (*user, format!("{base_url}/admin/enter/{secret}"))).collect()
    }
}

#[derive(Clone)]
struct Admin {
    cms: Cms,
    area: AdminArea,
}

pub(crate) fn routes(cms: Cms, area: AdminArea) -> Router<Cms> {
    let admin = Admin { cms, area };
    Router::new()
        .route("/admin/sites/{site}", get(pages::site))
        .route("/admin/pages/{id}", get(pages::editor).post(pages::save))
        .route("/admin/assistant-token", post(token::mint))
        .route_layer(middleware::from_fn_with_state(admin.clone(), session::admit))
        .route("/admin/enter/{secret}", get(session::enter))
        .route("/admin/admin.css", get(([(header::CONTENT_TYPE, "text/css")], include_str!("admin.css"))))
        .route("/admin/admin.js", get(([(header::CONTENT_TYPE, "text/javascript")], include_str!("admin.js"))))
        .with_state(admin)
}
