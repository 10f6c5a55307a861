//! The routes that change what visitors see.

use std::{collections::BTreeSet, time::SystemTime};

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    error::{Answer, ApiError},
    input::{SectionFilter, reachable_page, require, unknown_site},
    pages::{MAX_PAGES, summary},
    pending,
};
use crate::{
    Cms,
    content::{Content, Page, PageId, Status},
    permissions::{Actor, Privilege},
};

fn publishable_page(content: &mut Content, actor: Actor, id: PageId) -> Result<&mut Page, ApiError> {
    let page = Some(reachable_page(content, actor, id)?).filter(|page| page.status() != Status::Published);
    page.ok_or_else(|| ApiError::Conflict("this page's newest revision is already published".into()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reviewed {
    revision: u64,
}

/// With a revision, it publishes only if that is still the newest.
pub async fn publish_page(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Path(id): Path<PageId>,
    reviewed: Option<Json<Reviewed>>,
) -> Answer {
    let mut content = cms.content.write();
    let page = publishable_page(&mut content, actor, id)?;
    let latest = page.latest.number;
    if reviewed.is_some_and(|reviewed| reviewed.revision != latest) {
        return Err(ApiError::Conflict(format!("the page is now at revision {latest}; review that before publishing")));
    }
    page.publish();
    Ok(Json(json!(summary(id, page))))
}

pub async fn publish_pending(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Json(filter): Json<SectionFilter>,
) -> Answer {
    let mut content = cms.content.write();
    let published = json!(pending::changes(&content, actor, &filter)?);
    let ids: BTreeSet<_> = filter.pages(&content, actor)?.into_iter().map(|(id, _)| id).collect();
    content.pages.iter_mut().filter(|(id, _)| ids.contains(id)).for_each(|(_, page)| page.publish());
    content.menu.iter_mut().filter(|item| ids.contains(&item.page_id)).for_each(|item| item.published = true);
    Ok(Json(json!({ "published": published })))
}

/// How the pages in `?id=1&id=2` stand. Those that the user cannot reach are left out.
pub async fn scheduled(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Query(ids): Query<Vec<(String, PageId)>>,
) -> Answer {
    let content = cms.content.read();
    let mut pages = SectionFilter::default().pages(&content, actor)?;
    pages.retain(|(id, _)| ids.iter().any(|(_, wanted)| wanted == id));
    let name = format!("{} {}", pages.len(), if pages.len() == 1 { "page" } else { "pages" });
    Ok(Json(json!({ "name": name, "pages": Vec::from_iter(pages.into_iter().map(|(id, page)| summary(id, page))) })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    ids: Vec<PageId>,
    publish_at: String,
    /// Unless this is true, the request is a dry run.
    #[serde(default)]
    confirm: bool,
}

/// A dry run and a real one make the same checks. A page that fails does not stop the others.
pub async fn schedule(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Json(Schedule { ids, publish_at, confirm }): Json<Schedule>,
) -> Answer {
    let time = humantime::parse_rfc3339(&publish_at).ok().filter(|time| *time > SystemTime::now());
    let time = time.ok_or_else(|| {
        let now = humantime::format_rfc3339_seconds(SystemTime::now());
        ApiError::Invalid(format!("publish_at must be a future time in UTC; it is now {now}"))
    })?;
    if ids.len() > MAX_PAGES || BTreeSet::from_iter(&ids).len() < ids.len() {
        return Err(ApiError::Invalid(format!("ids must name at most {MAX_PAGES} pages, each once")));
    }
    let mut content = cms.content.write();
    let (mut results, mut failed) = (Vec::new(), 0);
    for id in ids {
        results.push(match publishable_page(&mut content, actor, id) {
            Ok(page) => {
                if confirm {
                    page.schedule(time);
                }
                json!({ "id": id, "ok": true, "title": page.latest.title, "revision": page.latest.number })
            }
            Err(error) => {
                failed += 1;
                json!({ "id": id, "ok": false, "error": error.to_string() })
            }
        });
    }
    let (good, bad) = if confirm { ("scheduled", "failed") } else { ("wouldSchedule", "wouldFail") };
    Ok(Json(json!({
        "dryRun": !confirm, "publishAt": publish_at, good: results.len() - failed, bad: failed, "results": results,
    })))
}

pub async fn promote(State(cms): State<Cms>, Extension(actor): Extension<Actor>, Path(site): Path<String>) -> Answer {
    require(actor, Privilege::Promote)?;
    let mut content = cms.content.write();
    let Some(environments) = content.environments.iter_mut().find(|known| known.site == site) else {
        return Err(unknown_site(&content, &site));
    };
    if environments.production == environments.staging {
        return Err(ApiError::Conflict("production already has the settings of staging".into()));
    }
    environments.production = environments.staging;
    Ok(Json(json!(environments)))
}

pub async fn delete_page(State(cms): State<Cms>, Extension(actor): Extension<Actor>, Path(id): Path<PageId>) -> Answer {
    require(actor, Privilege::Delete)?;
    let mut content = cms.content.write();
    let answer = json!({ "deleted": summary(id, reachable_page(&mut content, actor, id)?) });
    content.pages.remove(&id);
    content.menu.retain(|item| item.page_id != id);
    Ok(Json(answer))
}
