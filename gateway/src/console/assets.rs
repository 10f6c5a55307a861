//! The stylesheet and the script. A page names each with a digest of its text, so a browser keeps it until it changes.

use std::sync::LazyLock;

use axum::{extract::RawQuery, response::IntoResponse};
use http::header;
use toolgate_ids::sha256;

use super::{Access, Route};

pub static STYLESHEET: LazyLock<Asset> =
    LazyLock::new(|| Asset::new("/console/style.css", "text/css", include_str!("../../assets/console.css")));
pub static SCRIPT: LazyLock<Asset> =
    LazyLock::new(|| Asset::new("/console/script.js", "text/javascript", include_str!("../../assets/console.js")));

pub struct Asset {
    path: &'static str,
    media_type: &'static str,
    text: &'static str,
    digest: String,
}

impl Asset {
    fn new(path: &'static str, media_type: &'static str, text: &'static str) -> Self {
        Self { path, media_type, text, digest: format!("{:.16}", hex::encode(sha256(text.as_bytes()))) }
    }

    pub fn address(&self) -> String {
        format!("{}?{}", self.path, self.digest)
    }

    /// During an upgrade another replica's page may ask for its own version, which must not be cached as this one.
    fn answer(&self, digest: Option<&str>) -> impl IntoResponse + use<> {
        let caching = if digest == Some(&self.digest) { "max-age=31536000, immutable" } else { "no-store" };
        let media_type = format!("{}; charset=utf-8", self.media_type);
        ([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, caching.into())], self.text)
    }
}

pub fn routes() -> [Route; 2] {
    [&*STYLESHEET, &*SCRIPT].map(|asset| {
        Route::get(asset.path, Access::Open, async move |RawQuery(digest): RawQuery| asset.answer(digest.as_deref()))
    })
}
