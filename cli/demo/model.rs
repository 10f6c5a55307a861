//! The model behind the demo's assistant, as given by flags.

use anyhow::Result;
use clap::Args;
use serde_json::json;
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
}

impl ModelFlags {
    /// The last line of the manifest's `assistant` section. JSON is YAML, and keeps any name a value.
    pub fn manifest_line(&self) -> Option<String> {
        let name = self.model.as_ref()?;
        let mut model = vec![("api", json!(self.model_api)), ("url", json!(self.model_url)), ("name", json!(name))];
        if let Some(variable) = &self.model_key_env {
            model.push(("key", json!({ "env": variable })));
        }
        Some(format!("  model: {}", serde_json::Value::from_iter(model)))
    }

    /// Checks that the API key is set, which only matters if the assistant runs in this process.
    pub fn require_key(&self) -> Result<()> {
        self.model_key_env.iter().try_for_each(|variable| environment::require_all("--model-key-env", &[variable]))
    }
}
