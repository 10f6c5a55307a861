//! Finding, reading and drafting pages.

use std::{collections::VecDeque, time::SystemTime};

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    error::{Answer, ApiError},
    input::{SectionFilter, check_length, reachable_page},
};
use crate::{
    Cms,
    change::Change,
    content::{MAX_MARKDOWN, Page, PageId, Status, Suggestion},
    permissions::Actor,
    section_id::SectionId,
};

pub const MAX_PAGES: usize = 200;
const MAX_TITLE: usize = 120;

#[derive(Serialize)]
pub struct Summary<'a> {
    id: PageId,
    title: &'a str,
    #[serde(flatten)]
    section_id: SectionId,
    page_type: &'a str,
    status: Status,
    revision: u64,
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    publish_at: Option<String>,
}

pub fn summary(id: PageId, page: &Page) -> Summary<'_> {
    Summary {
        id,
        title: &page.latest.title,
        section_id: page.section_id,
        page_type: page.page_type,
        status: page.status(),
        revision: page.latest.number,
        path: page.path(),
        publish_at: page.scheduled.as_ref().map(|(time, _)| humantime::format_rfc3339_seconds(*time).to_string()),
    }
}

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    query: String,
    status: Option<Status>,
    limit: Option<usize>,
}

pub async fn search(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Query(filter): Query<SectionFilter>,
    Query(search): Query<Search>,
) -> Answer {
    check_length("query", &search.query, MAX_TITLE)?;
    let query = search.query.to_lowercase();
    let has_every_word = |page: &Page| {
        let text = format!("{}\n{}", page.latest.title, page.latest.markdown).to_lowercase();
        query.split_whitespace().all(|word| text.contains(word))
    };
    let content = cms.content.read();
    let found = (filter.pages(&content, actor)?.into_iter())
        .filter(|(_, page)| search.status.is_none_or(|status| status == page.status()) && has_every_word(page))
        .take(search.limit.unwrap_or(MAX_PAGES));
    Ok(Json(found.map(|(id, page)| json!(summary(id, page))).collect()))
}

#[derive(Serialize)]
struct Detail<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    markdown: &'a str,
    published_revision: Option<u64>,
    revisions: Vec<RevisionEntry<'a>>,
    suggestions: &'a VecDeque<Suggestion>,
}

#[derive(Serialize)]
struct RevisionEntry<'a> {
    number: u64,
    #[serde(flatten)]
    change: &'a Change,
}

#[derive(Deserialize)]
pub struct WhichRevision {
    revision: Option<u64>,
}

pub async fn show(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Path(id): Path<PageId>,
    Query(which): Query<WhichRevision>,
) -> Answer {
    let mut content = cms.content.write();
    let page = &*reachable_page(&mut content, actor, id)?;
    let mut revisions: Vec<_> = [&page.latest].into_iter().chain(&page.earlier).collect();
    revisions.extend(page.live.as_ref().filter(|live| revisions.iter().all(|kept| kept.number != live.number)));
    let number = which.revision.unwrap_or(page.latest.number);
    let shown = revisions.iter().find(|revision| revision.number == number).ok_or_else(|| {
        ApiError::NotFound(format!("the page has no revision {number}; leave it out to see the ones that are kept"))
    })?;
    Ok(Json(json!(Detail {
        summary: Summary { revision: number, ..summary(id, page) },
        markdown: &shown.markdown,
        published_revision: page.live.as_ref().map(|live| live.number),
        revisions: revisions.iter().map(|kept| RevisionEntry { number: kept.number, change: &kept.change }).collect(),
        suggestions: &page.suggestions,
    })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewPage {
    site: String,
    section: String,
    title: String,
    markdown: String,
    page_type: Option<String>,
}

pub async fn create(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Json(new): Json<NewPage>,
) -> Result<(StatusCode, Json<serde_json::Value>), ApiError> {
    check_length("title", &new.title, MAX_TITLE)?;
    check_length("markdown", &new.markdown, MAX_MARKDOWN)?;
    let mut content = cms.content.write();
    let filter = SectionFilter { site: Some(new.site), section: Some(new.section) };
    let section = filter.sections(&content, actor)?.pop();
    let section = section.ok_or_else(|| ApiError::NotFound("you have no such section on this site".into()))?;
    let types: Vec<_> = section.page_types.iter().map(|page_type| page_type.key).collect();
    let page_type = types.iter().find(|key| new.page_type.as_deref().is_none_or(|wanted| wanted == **key));
    let page_type =
        page_type.ok_or_else(|| ApiError::Invalid(format!("this section's page types are: {}", types.join(", "))))?;

    let change = Change::new(actor.name, SystemTime::now());
    let page = Page::draft(section.id, page_type, new.title, new.markdown, change);
    if page.slug.is_empty() {
        return Err(ApiError::Invalid("title needs a letter or a digit".into()));
    }
    if let Some((id, _)) =
        content.pages.iter().find(|(_, old)| old.section_id == page.section_id && old.slug == page.slug)
    {
        return Err(ApiError::Conflict(format!("page {id} already has this title; update it, or choose another")));
    }
    if content.pages.len() >= MAX_PAGES {
        return Err(ApiError::Conflict(format!("the demo holds at most {MAX_PAGES} pages; restart it to clear them")));
    }
    let id = content.add_page(page);
    Ok((StatusCode::CREATED, Json(json!(summary(id, reachable_page(&mut content, actor, id)?)))))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewBody {
    markdown: String,
    base_revision: Option<u64>,
    as_suggestion: Option<bool>,
}

pub async fn update_body(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Path(id): Path<PageId>,
    Json(new): Json<NewBody>,
) -> Answer {
    check_length("markdown", &new.markdown, MAX_MARKDOWN)?;
    let mut content = cms.content.write();
    let page = reachable_page(&mut content, actor, id)?;
    let latest = page.latest.number;
    if new.base_revision.is_some_and(|base| base != latest) {
        return Err(ApiError::Conflict(format!("the page is now at revision {latest}; read it again before editing")));
    }
    let change = Change::new(actor.name, SystemTime::now());
    if new.as_suggestion == Some(true) {
        page.suggest(new.markdown, change);
        return Ok(Json(json!({ "id": id, "suggested_by": actor.name, "base_revision": latest })));
    }
    page.revise(new.markdown, change);
    Ok(Json(json!(summary(id, page))))
}
