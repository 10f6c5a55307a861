//! What a manifest says of the in-app assistant.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::view::{Address, InView, View};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AssistantSettings {
    pub model: Option<Model>,
    /// The operator's own words for the system prompt.
    pub instructions: Option<String>,
    /// How long a chat is kept after its last message.
    pub transcript_ttl: Duration,
    pub views: Vec<View>,
}

impl Default for AssistantSettings {
    fn default() -> Self {
        Self { model: None, instructions: None, transcript_ttl: Duration::from_hours(30 * 24), views: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub api: ModelApi,
    pub url: Url,
    pub name: String,
    /// The assistant service reads the key from this variable, so it is never stored.
    pub key_variable: Option<String>,
    /// Sent with every request, by their names in lower case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, ModelHeader>,
    /// Further fields of every request's body.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub body: Map<String, Value>,
    /// The most that the model may write in one turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelHeader {
    Text(String),
    /// The variable of the assistant service that holds the value.
    Variable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelApi {
    Anthropic,
    OpenaiResponses,
    OpenaiChat,
}

impl ModelApi {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::OpenaiResponses, Self::OpenaiChat];

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenaiResponses => "openai-responses",
            Self::OpenaiChat => "openai-chat",
        }
    }
}

impl AssistantSettings {
    /// What the page at `url`, an absolute URL or a path, shows according to the first view that matches it.
    pub fn view_of(&self, url: &str) -> Option<InView> {
        let address = Address::parse(url)?;
        self.views.iter().find_map(|view| view.matching(&address))
    }
}
