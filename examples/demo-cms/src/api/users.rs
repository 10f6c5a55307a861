//! A user's own account of their privileges, and edits to profiles. No route changes a role.

use axum::{
    Extension, Json,
    extract::{Path, State},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    error::{Answer, ApiError},
    input::{SectionFilter, check_length},
};
use crate::{
    Cms,
    permissions::{Actor, Role},
};

const MAX_NAME: usize = 80;
const MAX_BIO: usize = 500;

pub async fn me(State(cms): State<Cms>, Extension(actor): Extension<Actor>) -> Answer {
    let content = cms.content.read();
    let role = match actor.role {
        Role::Administrator => "administrator",
        Role::Editor(_) => "editor",
    };
    let sections = SectionFilter::default().sections(&content, actor)?;
    let section_ids: Vec<_> = sections.iter().map(|section| section.id).collect();
    let profile = content.users.iter().find(|user| user.actor.name == actor.name).map(|user| &user.profile);
    Ok(Json(json!({ "user": actor.name, "role": role, "sections": section_ids, "profile": profile })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileEdit {
    display_name: Option<String>,
    job_title: Option<String>,
    bio: Option<String>,
}

pub async fn update(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Path(name): Path<String>,
    Json(edit): Json<ProfileEdit>,
) -> Answer {
    if !actor.may_edit_profile_of(&name) {
        return Err(ApiError::Forbidden("you may edit only your own profile".into()));
    }
    let mut content = cms.content.write();
    let user = content.users.iter_mut().find(|user| user.actor.name == name);
    let user = user.ok_or_else(|| ApiError::NotFound(format!("there is no user {name:?}")))?;
    // Edited on a copy, so that one bad field leaves the others as they were.
    let mut profile = user.profile.clone();
    for (field, stored, new, most) in [
        ("display_name", &mut profile.display_name, edit.display_name, MAX_NAME),
        ("job_title", &mut profile.job_title, edit.job_title, MAX_NAME),
        ("bio", &mut profile.bio, edit.bio, MAX_BIO),
    ] {
        if let Some(new) = new {
            check_length(field, &new, most)?;
            *stored = new;
        }
    }
    user.profile = profile;
    Ok(Json(json!({ "user": name, "profile": user.profile })))
}
