//! A workspace's model as gating names it, completed with the secrets in this process's environment.

use std::env;

use http::{HeaderName, HeaderValue};
use toolgate_models::{Api, Endpoint};
use toolgate_proto::{self as pb, model_header::Value};

use crate::{failure::Failure, limits::STEP_OUTPUT_TOKENS};

/// Only a request to the model fails for lack of one: a chat can still be read, and its cards decided.
pub(crate) struct ModelSetting(pub Option<pb::Model>);

impl ModelSetting {
    pub(crate) fn endpoint(&self) -> Result<Endpoint, Failure> {
        let model = self.0.as_ref().ok_or(Failure::NoModel)?;
        let (api, url) = Api::from_name(&model.api).zip(model.url.parse().ok()).ok_or(Failure::UnreadableModel)?;
        let mut endpoint = Endpoint::new(api, url, model.name.clone());
        if !model.key_variable.is_empty() {
            let missing = || Failure::NoModelKey(model.key_variable.clone());
            endpoint.key = Some(read(&model.key_variable).ok_or_else(missing)?.into());
        }
        for pb::ModelHeader { name, value } in &model.headers {
            let mut value = match value.as_ref().ok_or(Failure::UnreadableModel)? {
                Value::Text(text) => HeaderValue::try_from(text).or(Err(Failure::UnreadableModel))?,
                Value::Variable(variable) => read(variable)
                    .and_then(|text| HeaderValue::try_from(text.trim()).ok())
                    .ok_or_else(|| Failure::NoModelHeader { name: name.clone(), variable: variable.clone() })?,
            };
            value.set_sensitive(true);
            let name = HeaderName::try_from(name).or(Err(Failure::UnreadableModel))?;
            endpoint.headers.try_insert(name, value).or(Err(Failure::UnreadableModel))?;
        }
        if !model.body_json.is_empty() {
            endpoint.body = serde_json::from_str(&model.body_json).or(Err(Failure::UnreadableModel))?;
        }
        Ok(endpoint)
    }

    pub(crate) fn api(&self) -> Option<Api> {
        Api::from_name(&self.0.as_ref()?.api)
    }

    pub(crate) fn max_output_tokens(&self) -> u32 {
        self.0.as_ref().map(|model| model.max_output_tokens).filter(|most| *most > 0).unwrap_or(STEP_OUTPUT_TOKENS)
    }
}

fn read(variable: &str) -> Option<String> {
    env::var(variable).ok().filter(|text| !text.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_of_an_unknown_api_is_not_reported_as_a_missing_one() {
        let endpoint = |api: &str| {
            let model = pb::Model { api: api.into(), url: "http://localhost".into(), ..Default::default() };
            ModelSetting(Some(model)).endpoint()
        };
        assert!(endpoint("openai-chat").is_ok_and(|endpoint| endpoint.api == Api::OpenaiChat));
        assert!(matches!(endpoint("newer-api"), Err(Failure::UnreadableModel)));
    }
}
