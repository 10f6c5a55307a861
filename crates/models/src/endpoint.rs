//! Where a model is, and which API it speaks.

use reqwest::header::HeaderMap;
use secrecy::SecretString;
use serde_json::{Map, Value};
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    OpenaiResponses,
    OpenaiChat,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::OpenaiResponses, Self::OpenaiChat];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenaiResponses => "openai-responses",
            Self::OpenaiChat => "openai-chat",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub api: Api,
    /// The API's base. With no path, `/v1` is meant.
    pub url: Url,
    pub name: String,
    pub key: Option<SecretString>,
    /// Sent with every request. Each value should be marked as sensitive, so that `Debug` hides it.
    pub headers: HeaderMap,
    /// Further fields of every request's body. `null` removes an optional field that would otherwise be sent.
    pub body: Map<String, Value>,
}

impl Endpoint {
    pub fn new(api: Api, url: Url, name: String) -> Self {
        Self { api, url, name, key: None, headers: HeaderMap::new(), body: Map::new() }
    }

    pub(crate) fn route(&self) -> Url {
        let route = match self.api {
            Api::Anthropic => "/messages",
            Api::OpenaiResponses => "/responses",
            Api::OpenaiChat => "/chat/completions",
        };
        let base = match self.url.path().trim_end_matches('/') {
            "" => "/v1",
            path => path.strip_suffix(route).unwrap_or(path),
        };
        let mut url = self.url.clone();
        url.set_path(&format!("{base}{route}"));
        url
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_people_write_it() {
        for (written, path) in [
            ("", "/v1/chat/completions"),
            ("/v1/", "/v1/chat/completions"),
            ("/v1/chat/completions", "/v1/chat/completions"),
            ("/openai?version=2", "/openai/chat/completions?version=2"),
        ] {
            let url = format!("https://models.example{written}").parse().unwrap();
            let endpoint = Endpoint::new(Api::OpenaiChat, url, String::new());
            assert_eq!(endpoint.route().as_str(), format!("https://models.example{path}"));
        }
    }
}
