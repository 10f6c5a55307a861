//! Forms, campaigns and deliverables.

use std::time::SystemTime;

use axum::{
    Extension, Json,
    extract::{Path, State},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    error::{Answer, ApiError},
    input::require,
};
use crate::{
    Cms,
    change::Change,
    permissions::{Actor, Privilege},
    records::SEGMENTS,
};

pub async fn forms(State(cms): State<Cms>, Extension(actor): Extension<Actor>) -> Answer {
    let content = cms.content.read();
    Ok(Json(content.forms.iter().filter(|form| actor.may_work_in(form.section_id)).map(|form| json!(form)).collect()))
}

pub async fn form(State(cms): State<Cms>, Extension(actor): Extension<Actor>, Path(id): Path<u64>) -> Answer {
    let content = cms.content.read();
    let form = content.forms.iter().find(|form| form.id == id && actor.may_work_in(form.section_id));
    Ok(Json(json!(form.ok_or_else(|| ApiError::NotFound("no form with this id is in your sections".into()))?)))
}

pub async fn delete_form(State(cms): State<Cms>, Extension(actor): Extension<Actor>, Path(id): Path<u64>) -> Answer {
    require(actor, Privilege::Delete)?;
    let form = cms.content.write().forms.extract_if(.., |form| form.id == id).next();
    Ok(Json(json!({ "deleted": form.ok_or_else(|| ApiError::NotFound("no form has this id".into()))? })))
}

pub async fn campaigns(State(cms): State<Cms>, Extension(actor): Extension<Actor>) -> Answer {
    require(actor, Privilege::RunCampaigns)?;
    Ok(Json(json!(cms.content.read().campaigns)))
}

pub async fn audience(State(cms): State<Cms>, Extension(actor): Extension<Actor>, Path(id): Path<u64>) -> Answer {
    require(actor, Privilege::RunCampaigns)?;
    let content = cms.content.read();
    let campaign = content.campaigns.iter().find(|campaign| campaign.id == id);
    let campaign = campaign.ok_or_else(|| ApiError::NotFound("no campaign has this id".into()))?;
    let segments: Vec<_> = campaign.audience.iter().map(|known| known.segment).collect();
    Ok(Json(json!({ "name": campaign.name, "segments": segments })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Audience {
    segments: Vec<String>,
}

pub async fn set_audience(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Path(id): Path<u64>,
    Json(Audience { segments }): Json<Audience>,
) -> Answer {
    require(actor, Privilege::RunCampaigns)?;
    let known: Vec<_> = SEGMENTS.iter().map(|known| known.segment).collect();
    if !segments.iter().all(|name| known.contains(&name.as_str())) {
        return Err(ApiError::Invalid(format!("the segments are: {}", known.join(", "))));
    }
    let mut content = cms.content.write();
    let campaign = content.campaigns.iter_mut().find(|campaign| campaign.id == id);
    let campaign = campaign.ok_or_else(|| ApiError::NotFound("no campaign has this id".into()))?;
    campaign.audience = SEGMENTS.iter().copied().filter(|known| segments.contains(&known.segment.into())).collect();
    Ok(Json(json!(campaign)))
}

pub async fn deliverables(State(cms): State<Cms>, Extension(actor): Extension<Actor>) -> Answer {
    let content = cms.content.read();
    Ok(Json(
        content.deliverables.iter().filter(|work| actor.may_work_in(work.section_id)).map(|work| json!(work)).collect(),
    ))
}

pub async fn deliverable(State(cms): State<Cms>, Extension(actor): Extension<Actor>, Path(id): Path<u64>) -> Answer {
    let content = cms.content.read();
    let work = content.deliverables.iter().find(|work| work.id == id && actor.may_work_in(work.section_id));
    Ok(Json(json!(work.ok_or_else(|| ApiError::NotFound("no deliverable with this id is in your sections".into()))?)))
}

pub async fn approve(State(cms): State<Cms>, Extension(actor): Extension<Actor>, Path(id): Path<u64>) -> Answer {
    require(actor, Privilege::Approve)?;
    let mut content = cms.content.write();
    let work = content.deliverables.iter_mut().find(|work| work.id == id);
    let work = work.ok_or_else(|| ApiError::NotFound("no deliverable has this id".into()))?;
    if let Some(approval) = &work.approval {
        return Err(ApiError::Conflict(format!("{} has already approved it", approval.changed_by)));
    }
    work.approval = Some(Change::new(actor.name, SystemTime::now()));
    Ok(Json(json!(work)))
}
