//! The model behind the demo's assistant, as given by flags.

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Map, Value, json};
use toolgate_demo_cms::STAND_IN_PATH;
use toolgate_manifest::ModelApi;
use url::Url;

use crate::settings::{environment, values};

#[derive(Args)]
#[command(next_help_heading = "The assistant's model")]
pub struct ModelFlags {
    /// The API that the model speaks; openai-chat fits llama.cpp, Ollama and vLLM
    #[arg(long, value_name = "API", requires = "model")]
    #[arg(value_parser = ModelApi::ALL.map(ModelApi::name))]
    model_api: Option<String>,
    /// The API's base URL, such as http://127.0.0.1:11434/v1
    #[arg(long, value_name = "URL", value_parser = values::web_url, requires = "model")]
    model_url: Option<Url>,
    /// The model's name
    #[arg(long, value_name = "NAME", requires_all = ["model_api", "model_url"])]
    model: Option<String>,
    /// The environment variable that holds the API key, if the API takes one
    #[arg(long, value_name = "VARIABLE", requires = "model")]
    model_key_env: Option<String>,
    /// A header for every request to the model; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "model")]
    model_header: Vec<String>,
    /// A header whose value is a secret in an environment variable; may be repeated
    #[arg(long, value_name = "NAME=VARIABLE", requires = "model")]
    model_header_env: Vec<String>,
    /// Further fields for every request, such as {"reasoning_effort":"low"}
    #[arg(long, value_name = "JSON", value_parser = json_object, requires = "model")]
    model_body: Option<Map<String, Value>>,
    /// The most that the model may write in one turn [default: 8192]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..), requires = "model")]
    model_max_output_tokens: Option<u32>,
}

fn json_object(text: &str) -> Result<Map<String, Value>, &'static str> {
    serde_json::from_str(text).or(Err(r#"expected a JSON object, such as {"reasoning_effort":"low"}"#))
}

/// Not a parser for clap, whose error would repeat the value.
fn pairs<'a>(flag: &str, given: &'a [String]) -> Result<Vec<(&'a str, &'a str)>> {
    let pairs = given.iter().map(|pair| pair.split_once('=')).collect::<Option<_>>();
    pairs.with_context(|| format!("{flag} has no `=`; write it between the header's name and the rest"))
}

/// In place of [`ModelFlags::manifest_line`], for the stand-in that the CMS serves.
pub fn stand_in_line(cms_url: &str) -> String {
    let model = json!({ "api": "openai-chat", "url": format!("{cms_url}{STAND_IN_PATH}"), "name": "stand-in" });
    format!("  model: {model}")
}

impl ModelFlags {
    /// The last line of the manifest's `assistant` section. JSON is YAML, and keeps any name a value.
    pub fn manifest_line(&self) -> Result<Option<String>> {
        let Some(name) = &self.model else { return Ok(None) };
        let mut model = vec![("api", json!(self.model_api)), ("url", json!(self.model_url)), ("name", json!(name))];
        if let Some(variable) = &self.model_key_env {
            model.push(("key", json!({ "env": variable })));
        }
        let texts = pairs("--model-header", &self.model_header)?.into_iter().map(|(name, text)| (name, json!(text)));
        let variables = self.header_variables()?.into_iter().map(|(name, variable)| (name, json!({ "env": variable })));
        let headers: Vec<_> = texts.chain(variables).collect();
        model.extend((!headers.is_empty()).then(|| ("headers", Value::from_iter(headers))));
        model.extend(self.model_body.clone().map(|body| ("body", body.into())));
        model.extend(self.model_max_output_tokens.map(|most| ("max_output_tokens", most.into())));
        Ok(Some(format!("  model: {}", Value::from_iter(model))))
    }

    /// Checks that the API key and secret headers are set, which only matters if the assistant runs in this process.
    pub fn require_secrets(&self) -> Result<()> {
        self.model_key_env.iter().try_for_each(|variable| environment::require_all("--model-key-env", &[variable]))?;
        let variables: Vec<_> = self.header_variables()?.into_iter().map(|(_, variable)| variable).collect();
        environment::require_all("--model-header-env", &variables)
    }

    fn header_variables(&self) -> Result<Vec<(&str, &str)>> {
        pairs("--model-header-env", &self.model_header_env)
    }
}
