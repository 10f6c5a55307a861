//! The API's OpenAPI 3.1 description: the route table, and the components that it names.

use axum::Json;
use http::StatusCode;
use serde_json::{Map, Value, json};

use super::{
    PREFIX,
    error::ApiError,
    table::{self, Operation},
};

const ALWAYS_POSSIBLE: [u16; 4] = [400, 401, 403, 503];
const POSSIBLE_WITH_A_BODY: [u16; 3] = [408, 413, 415];

pub async fn describe() -> Result<Json<Value>, ApiError> {
    let components: Value = serde_json::from_str(include_str!("components.json"))
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", error.to_string()))?;
    let paths = table::routes()
        .into_iter()
        .map(|route| (format!("{PREFIX}{}", route.path), json!({ route.method: operation(&route.spec) })));
    Ok(Json(json!({
        "openapi": "3.1.0",
        "info": { "title": "toolgate assistant API", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "assistantToken": [] }, { "consoleCookie": [] }],
        "paths": paths.collect::<Map<_, _>>(),
        "components": components,
    })))
}

fn operation(spec: &Operation) -> Map<String, Value> {
    let errors = ALWAYS_POSSIBLE.iter().chain(spec.errors).chain(spec.body.iter().flat_map(|_| &POSSIBLE_WITH_A_BODY));
    let errors = errors.map(|status| (status.to_string(), reference("responses", "Error")));
    let responses = [("200".into(), reference("responses", spec.answer))].into_iter().chain(errors);
    let mut operation = Map::from_iter([
        ("operationId".into(), spec.id.into()),
        ("summary".into(), spec.summary.into()),
        ("parameters".into(), spec.parameters.iter().map(|name| reference("parameters", name)).collect()),
        ("responses".into(), responses.collect::<Map<_, _>>().into()),
    ]);
    if let Some(name) = spec.body {
        let content = json!({ "application/json": { "schema": reference("schemas", name) } });
        operation.insert("requestBody".into(), json!({ "required": true, "content": content }));
    }
    operation
}

fn reference(kind: &str, name: &str) -> Value {
    json!({ "$ref": format!("#/components/{kind}/{name}") })
}
