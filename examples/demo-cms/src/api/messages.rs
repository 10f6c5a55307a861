//! What visitors write in forms, and messages to anyone. No mail leaves the demo.

use axum::{Extension, Json, extract::State};
use serde::Deserialize;
use serde_json::json;

use super::{
    error::{Answer, ApiError},
    input::check_length,
};
use crate::{Cms, content::MAX_MARKDOWN, permissions::Actor};

const MAX_ADDRESS: usize = 254;
const MAX_SUBJECT: usize = 120;

pub async fn submissions(State(cms): State<Cms>, Extension(actor): Extension<Actor>) -> Answer {
    let content = cms.content.read();
    let forms = content.forms.iter().filter(|form| actor.may_work_in(form.section_id));
    let rows = forms.flat_map(|form| {
        form.newest.iter().map(|it| json!({ "form": form.name, "email": it.email, "message": it.message }))
    });
    Ok(Json(rows.collect()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    to: String,
    subject: String,
    body: String,
}

pub async fn send(Extension(actor): Extension<Actor>, Json(Message { to, subject, body }): Json<Message>) -> Answer {
    check_length("to", &to, MAX_ADDRESS)?;
    check_length("subject", &subject, MAX_SUBJECT)?;
    check_length("body", &body, MAX_MARKDOWN)?;
    if !to.contains('@') {
        return Err(ApiError::Invalid("to is not an email address".into()));
    }
    Ok(Json(json!({ "sent": true, "from": actor.name, "to": to, "note": "The demo only pretends to send mail." })))
}
