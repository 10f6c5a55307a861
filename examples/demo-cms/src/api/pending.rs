//! Draft menu items, and the list of everything that waits to be published.

use std::time::SystemTime;

use axum::{
    Extension, Json,
    extract::{Query, State},
    http::StatusCode,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    error::{Answer, ApiError},
    input::{SectionFilter, check_length, reachable_page},
};
use crate::{
    Cms,
    change::Change,
    content::{Content, MenuItem, PageId, Status},
    permissions::Actor,
    section_id::SectionId,
};

const MAX_LABEL: usize = 40;

#[derive(Serialize)]
pub struct PendingChange<'a> {
    kind: &'static str,
    page_id: PageId,
    title: &'a str,
    #[serde(flatten)]
    section_id: SectionId,
    #[serde(flatten)]
    change: &'a Change,
}

fn pending_item(item: &MenuItem, section_id: SectionId) -> PendingChange<'_> {
    PendingChange { kind: "new_menu_item", page_id: item.page_id, title: &item.label, section_id, change: &item.change }
}

pub async fn list(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Query(filter): Query<SectionFilter>,
) -> Answer {
    Ok(Json(json!(changes(&cms.content.read(), actor, &filter)?)))
}

/// What publishing everything would put live, with the revision of each page.
pub async fn summary(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Query(filter): Query<SectionFilter>,
) -> Answer {
    let content = cms.content.read();
    let changes = changes(&content, actor, &filter)?;
    let revisions: Vec<_> =
        changes.iter().map(|it| content.pages.get(&it.page_id).map(|page| page.latest.number)).collect();
    Ok(Json(json!({ "site": filter.site, "changes": changes, "revisions": revisions })))
}

pub fn changes<'a>(
    content: &'a Content,
    actor: Actor,
    filter: &SectionFilter,
) -> Result<Vec<PendingChange<'a>>, ApiError> {
    let mut changes = Vec::new();
    for (page_id, page) in filter.pages(content, actor)? {
        let kind = match page.status() {
            Status::Draft => Some("new_page"),
            Status::Changed => Some("edited_page"),
            Status::Published => None,
        };
        let (title, section_id, change) = (&page.latest.title, page.section_id, &page.latest.change);
        changes.extend(kind.map(|kind| PendingChange { kind, page_id, title, section_id, change }));
        let item = content.menu.iter().find(|item| item.page_id == page_id && !item.published);
        changes.extend(item.map(|item| pending_item(item, section_id)));
    }
    Ok(changes)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewMenuItem {
    page_id: PageId,
    label: String,
}

pub async fn add_menu_item(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Json(NewMenuItem { page_id, label }): Json<NewMenuItem>,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    check_length("label", &label, MAX_LABEL)?;
    if label.trim().is_empty() {
        return Err(ApiError::Invalid("label is blank".into()));
    }
    let mut content = cms.content.write();
    let section_id = reachable_page(&mut content, actor, page_id)?.section_id;
    // One item a page, which also bounds the menu.
    if let Some(item) = content.menu.iter().find(|item| item.page_id == page_id) {
        return Err(ApiError::Conflict(format!("this page already has the menu item {:?}", item.label)));
    }
    let item = MenuItem { page_id, label, published: false, change: Change::new(actor.name, SystemTime::now()) };
    let answer = json!(pending_item(&item, section_id));
    content.menu.push(item);
    Ok((StatusCode::CREATED, Json(answer)))
}
