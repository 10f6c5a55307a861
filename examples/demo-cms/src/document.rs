//! The HTML document around a public page or an admin page.

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};

/// `policy` is its content security policy, and `assets` its stylesheet and scripts.
pub fn document(policy: &str, title: &str, assets: Markup, body: Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                (assets)
            }
            body { (body) }
        }
    };
    ([(header::CONTENT_SECURITY_POLICY, policy)], document).into_response()
}
