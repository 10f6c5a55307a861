//! The chat panel's files. They hold nothing private, so a page on any origin may load them.

use axum::{Router, response::IntoResponse, routing::get};
use http::{HeaderMap, StatusCode, header};
use toolgate_ids::sha256;

macro_rules! assets {
    ($($path:literal),+ $(,)?) => { &[$(($path, include_str!(concat!("../assets", $path)))),+] };
}

const FILES: &[(&str, &str)] = assets![
    "/panel.js",
    "/panel/answer.js",
    "/panel/api.js",
    "/panel/card.js",
    "/panel/caution.js",
    "/panel/chart.js",
    "/panel/chat-list.js",
    "/panel/chat.js",
    "/panel/chats.js",
    "/panel/composer.js",
    "/panel/conversation.css",
    "/panel/conversation.js",
    "/panel/dom.js",
    "/panel/exact.js",
    "/panel/frame.css",
    "/panel/icons.js",
    "/panel/markdown.js",
    "/panel/outcome.js",
    "/panel/scroller.js",
    "/panel/setup.js",
    "/panel/step.js",
    "/panel/storage.js",
    "/panel/words.js",
];

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |router, &(path, text)| {
        let kind = if path.ends_with(".css") { "text/css; charset=utf-8" } else { "text/javascript; charset=utf-8" };
        let tag = format!("\"{}\"", hex::encode(sha256(text.as_bytes())));
        let answer = async move |asked: HeaderMap| {
            let unchanged = asked.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag);
            let headers = [
                (header::CONTENT_TYPE, kind),
                (header::ETAG, &tag),
                // Checked at each load, so that the modules of two versions are not mixed.
                (header::CACHE_CONTROL, "no-cache"),
                (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
                (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            ];
            if unchanged {
                (StatusCode::NOT_MODIFIED, headers).into_response()
            } else {
                (headers, text).into_response()
            }
        };
        router.route(path, get(answer))
    })
}
