//! The log line of a failed request: its status, the error's type and code, and the provider's id for the request.
//!
//! A provider's message is never logged. Some servers put one in `type` or `code`, so only a single word is taken.

use reqwest::Response;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use crate::{Endpoint, ModelError};

const REQUEST_ID_HEADERS: [&str; 5] =
    ["request-id", "x-request-id", "apim-request-id", "x-amzn-requestid", "mistral-correlation-id"];
const MAX_WORD_BYTES: usize = 100;
/// A shorter value, such as `1` or `eu`, is part of many words by chance, and is looked for only as a whole word.
const MIN_SECRET_BYTES: usize = 8;

/// What an error's body or event calls the error.
#[derive(Default)]
pub(crate) struct Labels {
    kind: Option<String>,
    code: Option<String>,
    /// The field of the request that is at fault.
    param: Option<String>,
    request_id: Option<String>,
}

impl Labels {
    pub(crate) fn of(body: &Value) -> Self {
        // Gemini puts its error in a list.
        let body = body.get(0).unwrap_or(body);
        let nested = ["/error", "/response/error"].iter().find_map(|at| body.pointer(at).filter(|it| it.is_object()));
        let error = nested.unwrap_or(body);
        Self {
            kind: word(&error["type"]).or_else(|| word(&error["status"])),
            code: word(&error["code"]).or_else(|| word(error.pointer("/details/error_code")?)),
            param: word(&error["param"]),
            request_id: word(&body["request_id"]).or_else(|| word(&error["request_id"])),
        }
    }
}

fn word(value: &Value) -> Option<String> {
    let text = value.as_str().map(str::to_owned).or_else(|| value.as_i64().map(|number| number.to_string()))?;
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.[]".contains(&byte);
    ((1..=MAX_WORD_BYTES).contains(&text.len()) && text.bytes().all(fits)).then_some(text)
}

pub(crate) struct FailureLog {
    status: u16,
    request_id: Option<String>,
    /// The key and the configured headers' values, which a server may echo anywhere.
    secrets: Vec<SecretString>,
}

impl FailureLog {
    pub(crate) fn new(endpoint: &Endpoint, response: &Response) -> Self {
        let header = |name: &&str| word(&response.headers().get(*name)?.to_str().ok()?.into());
        let values = endpoint.headers.values().filter_map(|value| value.to_str().ok());
        let sent = values.chain(endpoint.key.as_ref().map(ExposeSecret::expose_secret));
        Self {
            status: response.status().as_u16(),
            request_id: REQUEST_ID_HEADERS.iter().find_map(header),
            secrets: sent.flat_map(str::split_whitespace).map(Into::into).collect(),
        }
    }

    pub(crate) fn write(&self, error: &ModelError, labels: &Labels) {
        let request_id = self.request_id.as_ref().or(labels.request_id.as_ref());
        let [error_type, error_code, error_param, request_id] =
            [labels.kind.as_ref(), labels.code.as_ref(), labels.param.as_ref(), request_id]
                .map(|word| word.map(String::as_str).filter(|word| !self.holds_secret(word)));
        let (code, status) = (error.code(), self.status);
        // Not a warning, of which repeats are left out: each has its own request id.
        tracing::info!(code, status, error_type, error_code, error_param, request_id, "a request to the model failed");
    }

    fn holds_secret(&self, word: &str) -> bool {
        let mut secrets = self.secrets.iter().map(ExposeSecret::expose_secret);
        secrets.any(|secret| word == secret || (secret.len() >= MIN_SECRET_BYTES && word.contains(secret)))
    }
}
