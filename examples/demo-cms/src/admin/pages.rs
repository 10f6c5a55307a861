//! A site's list of pages, and the editor that saves drafts.

use std::time::SystemTime;

use axum::{
    Extension, Form,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    Admin,
    frame::{Heading, frame, kept_text},
};
use crate::{
    change::Change,
    content::{Content, MAX_MARKDOWN, Page, PageId, Status},
    permissions::Actor,
};

#[derive(Deserialize)]
pub(super) struct Draft {
    pub markdown: String,
    base_revision: u64,
}

pub(super) async fn site(
    State(admin): State<Admin>,
    Extension(actor): Extension<Actor>,
    Path(key): Path<String>,
) -> Response {
    let content = admin.cms.content.read();
    let Some(site) = content.site(&key) else { return not_found(&admin, &content, actor) };
    let sections = content.sections.iter().filter(|section| section.id.site == key && actor.may_work_in(section.id));
    let sections: Vec<_> = sections.collect();
    let main = html! {
        p.facts { a href={ "/sites/" (site.key) } { "View the public site" } }
        @if sections.is_empty() { p.quiet { "You work in no section of this site." } }
        @for section in sections {
            h2 { (section.name) }
            ul {
                @for (id, page) in content.pages.iter().filter(|(_, page)| page.section_id == section.id) {
                    li { a href={ "/admin/pages/" (id) } { span { (page.latest.title) } (badge(page)) } }
                }
            }
        }
    };
    frame(&admin, &content, actor, Heading { title: site.name, site: Some(site.key) }, main)
}

pub(super) async fn editor(
    State(admin): State<Admin>,
    Extension(actor): Extension<Actor>,
    Path(id): Path<PageId>,
) -> Response {
    let content = admin.cms.content.read();
    match content.pages.get(&id).filter(|page| actor.may_work_in(page.section_id)) {
        Some(page) => frame(&admin, &content, actor, heading(page), form(page, &page.latest.markdown, None)),
        None => not_found(&admin, &content, actor),
    }
}

pub(super) async fn save(
    State(admin): State<Admin>,
    Extension(actor): Extension<Actor>,
    Path(id): Path<PageId>,
    Form(draft): Form<Draft>,
) -> Response {
    // Browsers send a text area's line breaks as CRLF.
    let markdown = draft.markdown.replace("\r\n", "\n");
    let mut content = admin.cms.content.write();
    let Some(page) = content.pages.get_mut(&id).filter(|page| actor.may_work_in(page.section_id)) else {
        let problem = "This page is gone, so your text was not saved.";
        let main = html! { p.problem role="alert" { (problem) } (kept_text(&markdown)) };
        let heading = Heading { title: "Not saved", site: None };
        return (StatusCode::NOT_FOUND, frame(&admin, &content, actor, heading, main)).into_response();
    };
    let saved = Redirect::to(&format!("/admin/pages/{id}")).into_response();
    // So a form that is sent twice saves once, and reports no conflict with itself.
    if markdown == page.latest.markdown {
        return saved;
    }
    let (status, problem) = if markdown.chars().count() > MAX_MARKDOWN {
        (StatusCode::UNPROCESSABLE_ENTITY, format!("a page holds at most {MAX_MARKDOWN} characters"))
    } else if draft.base_revision != page.latest.number {
        (
            StatusCode::CONFLICT,
            "the page changed while you were editing. Save again to put your text in its place".into(),
        )
    } else {
        page.revise(markdown, Change::new(actor.name, SystemTime::now()));
        return saved;
    };
    let (title, site) = (page.latest.title.clone(), Some(page.section_id.site));
    let main = form(page, &markdown, Some(&problem));
    (status, frame(&admin, &content, actor, Heading { title: &title, site }, main)).into_response()
}

fn heading(page: &Page) -> Heading<'_> {
    Heading { title: &page.latest.title, site: Some(page.section_id.site) }
}

fn form(page: &Page, markdown: &str, problem: Option<&str>) -> Markup {
    html! {
        p.facts {
            (badge(page))
            span.quiet { "Revision " (page.latest.number) ", by " (page.latest.change.changed_by) }
            @if page.live.is_some() { a href=(page.path()) { "View the public page" } }
        }
        p.problem role="alert" { @if let Some(problem) = problem { "Not saved: " (problem) "." } }
        form method="post" data-unsaved[problem.is_some()] {
            input type="hidden" name="base_revision" value=(page.latest.number);
            label for="markdown" { "Text, in Markdown" }
            // HTML drops a text area's first line break.
            textarea id="markdown" name="markdown" rows="16" { "\n" (markdown) }
            div.actions { button { "Save draft" } span.unsaved { "Unsaved changes" } }
        }
    }
}

fn badge(page: &Page) -> Markup {
    let (class, words) = match page.status() {
        Status::Draft => ("draft", "Draft"),
        Status::Published => ("published", "Published"),
        Status::Changed => ("changed", "Published, with a newer draft"),
    };
    html! { span.badge.(class) { (words) } }
}

fn not_found(admin: &Admin, content: &Content, actor: Actor) -> Response {
    let main = html! { p { "Nothing in your sections is at this address." } };
    (StatusCode::NOT_FOUND, frame(admin, content, actor, Heading { title: "Not found", site: None }, main))
        .into_response()
}
