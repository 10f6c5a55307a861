//! The manifest's model, as the message that the assistant gets.

use toolgate_manifest::{Model, ModelHeader};
use toolgate_proto::{self as pb, model_header::Value};

pub(super) fn to_message(model: &Model) -> pb::Model {
    let headers = model.headers.iter().map(|(name, value)| pb::ModelHeader {
        name: name.clone(),
        value: Some(match value {
            ModelHeader::Text(text) => Value::Text(text.clone()),
            ModelHeader::Variable(variable) => Value::Variable(variable.clone()),
        }),
    });
    pb::Model {
        api: model.api.name().into(),
        url: model.url.to_string(),
        name: model.name.clone(),
        key_variable: model.key_variable.clone().unwrap_or_default(),
        headers: headers.collect(),
        body_json: serde_json::Value::from(model.body.clone()).to_string(),
        max_output_tokens: model.max_output_tokens.unwrap_or_default(),
    }
}
