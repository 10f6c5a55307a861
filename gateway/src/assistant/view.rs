//! Says which resource a page of the app shows.

use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use toolgate_proto::ResolveViewRequest;

use super::{error::ApiError, input::Input, person::Person};

#[derive(Deserialize)]
pub struct Page {
    url: String,
}

pub async fn resolve(person: Extension<Person>, Input(Page { url }): Input<Page>) -> Result<Json<Value>, ApiError> {
    let view = person.gating.resolve_view(person.credential.request(ResolveViewRequest { url })).await?.into_inner();
    let [kind, id] = [view.resource_type, view.resource_id].map(|text| Some(text).filter(|text| !text.is_empty()));
    Ok(Json(json!({ "resourceType": kind, "resourceId": id })))
}
