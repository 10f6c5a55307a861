//! The public site. It needs no sign-in, and reads only what is published or in production.

use axum::{
    Router,
    extract::{Path, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use maud::{Markup, html};

use crate::{
    Cms,
    content::{Content, Page, Revision, Site},
    document::document,
    markdown,
};

const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn routes() -> Router<Cms> {
    Router::new()
        .route("/", get(all_sites))
        .route("/style.css", get(([(header::CONTENT_TYPE, "text/css")], include_str!("public.css"))))
        .route("/sites/{site}", get(home))
        .route("/sites/{site}/{section}/{slug}", get(page))
        .fallback(async || not_found())
}

async fn all_sites(State(cms): State<Cms>) -> Response {
    let sites = cms.content.read().sites;
    let list = html! { ul { @for site in sites { li { a href={ "/sites/" (site.key) } { (site.name) } } } } };
    frame("Sites", plain_header(), list)
}

async fn home(State(cms): State<Cms>, Path(site): Path<String>) -> Response {
    let content = cms.content.read();
    let Some(site) = content.site(&site) else { return not_found() };
    let sections = html! {
        @for section in content.sections.iter().filter(|section| section.id.site == site.key) {
            h2 { (section.name) }
            ul {
                @for (page, live) in live_pages(&content).filter(|(page, _)| page.section_id == section.id) {
                    li { a href=(page.path()) { (live.title) } }
                }
            }
        }
    };
    frame(site.name, site_header(&content, site), sections)
}

async fn page(State(cms): State<Cms>, Path((site, section, slug)): Path<(String, String, String)>) -> Response {
    let content = cms.content.read();
    let found = live_pages(&content)
        .find(|(page, _)| page.section_id.site == site && page.section_id.section == section && page.slug == slug);
    let (Some(site), Some((_, live))) = (content.site(&site), found) else { return not_found() };
    frame(&live.title, site_header(&content, site), markdown::render(&live.markdown))
}

fn not_found() -> Response {
    let text = html! { p { "Nothing is published at this address." } };
    (StatusCode::NOT_FOUND, frame("Not found", plain_header(), text)).into_response()
}

fn live_pages(content: &Content) -> impl Iterator<Item = (&Page, &Revision)> {
    content.pages.values().filter_map(|page| Some((page, page.live.as_ref()?)))
}

fn plain_header() -> Markup {
    html! { a href="/" { "Demo CMS" } }
}

fn site_header(content: &Content, site: &Site) -> Markup {
    let links = content.menu.iter().filter(|item| item.published).filter_map(|item| {
        let page = content.pages.get(&item.page_id)?;
        (page.section_id.site == site.key && page.live.is_some()).then(|| (page.path(), &item.label))
    });
    html! {
        a href={ "/sites/" (site.key) } { (site.name) }
        nav { @for (path, label) in links { a href=(path) { (label) } } }
        @if let Some(banner) = content.environments(site).and_then(|known| known.production.banner) {
            aside { (banner) }
        }
    }
}

fn frame(title: &str, header: Markup, main: Markup) -> Response {
    let body = html! {
        header { (header) }
        main { h1 { (title) } (main) }
        footer { "toolgate's demo CMS shows only what is published. " a href="/" { "All sites" } }
    };
    document(POLICY, title, html! { link rel="stylesheet" href="/style.css"; }, body)
}
