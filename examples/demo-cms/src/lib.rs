//! A small CMS that trusts toolgate's assertions and makes its own permission decisions.
//!
//! Its public site is at `/`, its editing API at `/api` and its admin area at `/admin`. Its state is in memory, and
//! starts afresh each time.

mod admin;
mod api;
mod assertion;
mod change;
mod content;
mod document;
mod files;
mod markdown;
mod permissions;
mod public;
mod records;
mod section_id;
mod seed;
mod stand_in;

use std::{io, sync::Arc, time::SystemTime};

use axum::{
    extract::{Request, State},
    middleware,
};
use parking_lot::RwLock;
use tokio::net::TcpListener;

pub use crate::{admin::AdminArea, files::Files, stand_in::STAND_IN_PATH};
use crate::{assertion::Verifier, content::Content};

/// The workspace that [`manifest`] declares.
pub const WORKSPACE: &str = "demo";

pub struct DemoUser {
    pub name: &'static str,
    pub admin: bool,
}

/// The accounts that the CMS has. toolgate's users must have the same names.
pub const USERS: &[DemoUser] = &[DemoUser { name: "admin", admin: true }, DemoUser { name: "editor", admin: false }];

pub struct Config {
    /// Where toolgate publishes its keys. It need not answer until the first API request.
    pub jwks_url: String,
    /// The one workspace whose assertions are accepted.
    pub workspace: String,
    /// If `None`, nothing is served at `/admin`.
    pub admin_area: Option<AdminArea>,
    /// If `None`, the CMS keeps no log.
    pub files: Option<Arc<Files>>,
}

#[derive(Clone)]
struct Cms {
    content: Arc<RwLock<Content>>,
    verifier: Arc<Verifier>,
    files: Option<Arc<Files>>,
}

pub async fn serve(
    listener: TcpListener,
    config: Config,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let verifier = Verifier::new(config.jwks_url, &config.workspace).map_err(io::Error::other)?;
    let cms = Cms {
        content: Arc::new(RwLock::new(seed::content(SystemTime::now()))),
        verifier: Arc::new(verifier),
        files: config.files,
    };
    let admin = config.admin_area.map(|area| admin::routes(cms.clone(), area)).unwrap_or_default();
    let app = public::routes().merge(admin).merge(stand_in::routes()).nest("/api", api::routes(cms.clone()));
    let app = app.layer(middleware::map_request_with_state(cms.clone(), publish_due)).with_state(cms);
    axum::serve(listener, app).with_graceful_shutdown(shutdown).await
}

/// Content is seen only through requests, so catching up before each one keeps schedules exact with no timer.
async fn publish_due(State(cms): State<Cms>, request: Request) -> Request {
    cms.content.write().publish_due(SystemTime::now());
    request
}

/// The manifest for a CMS whose public site is at `base_url`. It ends inside `assistant`, so a `model` can be appended.
pub fn manifest(base_url: &str) -> String {
    manifest_with_links(base_url, base_url)
}

/// The same, for a CMS that toolgate reaches at `base_url` and people at `site_url`.
pub fn manifest_with_links(base_url: &str, site_url: &str) -> String {
    let paths = [("/api", base_url), ("/admin/pages/{id}", site_url), ("/admin/sites/{site}", site_url)];
    paths.into_iter().fold(include_str!("../manifest.yaml").into(), |manifest: String, (path, url)| {
        // A JSON string is also a quoted YAML one.
        let url = serde_json::Value::from(format!("{}{path}", url.trim_end_matches('/')));
        manifest.replacen(&format!(" http://127.0.0.1:7402{path}"), &format!(" {url}"), 1)
    })
}
