//! Why a model gave no turn, in our own words: a provider's are read to tell the cause, and then dropped.

use serde_json::Value;

use crate::MAX_TOOLS;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    #[error("The model could not be reached ({0}). Check that it is running, and `assistant.model.url`.")]
    Unreachable(String),
    #[error("The model stopped answering. Send your message again.")]
    TimedOut,
    #[error("The model's key is missing or was refused. Check `assistant.model.key`.")]
    KeyRefused,
    #[error("The model's server has no such model or route. Check `assistant.model`: its `api`, `url` and `name`.")]
    NotFound,
    #[error("The model's server answered with a redirect, which is not followed. Correct `assistant.model.url`.")]
    Redirected,
    #[error("The model's account has reached its spending limit. Raise it with the provider.")]
    SpendLimit,
    #[error("The model's provider is limiting requests. Try again in a minute.")]
    RateLimited,
    #[error("The model is overloaded or failing. Try again in a minute.")]
    Overloaded,
    #[error("This chat and its tools no longer fit the model's context. Start a new chat, or raise the context size.")]
    ContextFull,
    #[error("The model, or its server, is not set up to call tools. Switch that on, or choose another model.")]
    NoToolSupport,
    #[error(
        "The model's server refused the request (HTTP {0}). The assistant's log has the error's code and request id."
    )]
    Rejected(u16),
    #[error(
        "The model, or a content filter, declined. It will not be sent that part of the chat again. Try other words."
    )]
    Declined,
    #[error("The model's answer was cut off, and no call in it was run. Send your message again.")]
    CutOff,
    #[error("The model's answer was cut off at its length limit, and no call in it was run. Ask for less at once.")]
    TooLong,
    #[error("The model's server did not answer as its API should. Check `assistant.model`: its `api` and `url`.")]
    Malformed,
    #[error("A model takes at most {MAX_TOOLS} tools, and was offered {0}.")]
    TooManyTools(usize),
}

/// Phrases by which providers name causes that their status does not tell apart.
const PHRASES: [(&[&str], ModelError); 4] = [
    (
        &["enforced_spend_limit_reached", "insufficient_quota", "billing_error", "credit balance"],
        ModelError::SpendLimit,
    ),
    (
        &["context_length_exceeded", "exceed_context_size", "prompt is too long", "maximum context length"],
        ModelError::ContextFull,
    ),
    (&["does not support tools", "--enable-auto-tool-choice", "--jinja"], ModelError::NoToolSupport),
    (FILTER_PHRASES, ModelError::Declined),
];

const FILTER_PHRASES: &[&str] = &[
    "\"content_filter\"",
    "\"invalid_prompt\"",
    "\"bio_policy\"",
    "content_policy_violation",
    "ContentPolicyViolation",
    "ResponsibleAIPolicyViolation",
    "content management policy",
    "content filtering policy",
    "moderation_blocked",
    "requires moderation",
    "data_inspection_failed",
    "DataInspectionFailed",
    "Content Exists Risk",
    "Content violates usage guidelines",
    "PROHIBITED_CONTENT",
];

impl ModelError {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Unreachable(_) => "model_unreachable",
            Self::TimedOut => "model_timed_out",
            Self::KeyRefused => "model_key_refused",
            Self::NotFound => "model_not_found",
            Self::Redirected => "model_redirected",
            Self::SpendLimit => "model_spend_limit",
            Self::RateLimited => "model_rate_limited",
            Self::Overloaded => "model_overloaded",
            Self::ContextFull => "model_context_full",
            Self::NoToolSupport => "model_without_tools",
            Self::Rejected(_) => "model_rejected",
            Self::Declined => "model_declined",
            Self::CutOff => "model_cut_off",
            Self::TooLong => "model_answer_too_long",
            Self::Malformed => "model_malformed",
            Self::TooManyTools(_) => "too_many_tools",
        }
    }

    /// Whether a file in the request may be its cause. Servers that take no images say so with 400, 404 or 500, and one
    /// that takes no long request may close the connection.
    pub fn may_be_for_a_file(&self) -> bool {
        use ModelError::*;
        matches!(self, Rejected(_) | NotFound | Overloaded | ContextFull | Declined | CutOff | Malformed)
    }

    pub(crate) fn from_response(status: u16, body: &str) -> Self {
        let named = PHRASES.into_iter().find(|(phrases, _)| phrases.iter().any(|phrase| body.contains(phrase)));
        match (status, named) {
            (300..=399, _) => Self::Redirected,
            (_, Some((_, cause))) => cause,
            (401 | 403, _) => Self::KeyRefused,
            (402, _) => Self::SpendLimit,
            (404 | 405, _) => Self::NotFound,
            (413, _) => Self::ContextFull,
            (429, _) => Self::RateLimited,
            (408 | 409 | 500.., _) => Self::Overloaded,
            _ => Self::Rejected(status),
        }
    }

    /// For an error object that came in the stream, after HTTP 200.
    pub(crate) fn from_event(error: &Value) -> Self {
        let is = |kind: &str| error["type"] == kind || error["code"] == kind;
        let status = match error["code"].as_u64().and_then(|code| u16::try_from(code).ok()) {
            Some(status @ 400..600) => status,
            _ if is("rate_limit_error") || is("rate_limit_exceeded") => 429,
            _ if is("invalid_request_error") => 400,
            _ => 500,
        };
        Self::from_response(status, &error.to_string())
    }

    pub(crate) fn from_transport(error: &reqwest::Error) -> Self {
        if error.is_connect() || error.is_builder() {
            // The innermost cause, such as "Connection refused", is the one that does not repeat the URL.
            let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
            Self::Unreachable(causes.last().map_or_else(|| "no connection".to_owned(), ToString::to_string))
        } else if error.is_timeout() {
            Self::TimedOut
        } else {
            Self::CutOff
        }
    }
}
