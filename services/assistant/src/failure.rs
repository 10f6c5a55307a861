//! Why a run that has started ends badly, in words for the person.

use tonic::{Code, Status};
use toolgate_models::ModelError;
use toolgate_proto as pb;

use crate::{limits, store::Fault};

pub(crate) enum Failure {
    NoModel,
    /// The variable that should hold it.
    NoModelKey(String),
    Model(ModelError),
    StepLimit,
    TimeLimit,
    TokenLimit,
    ChatFull,
    HungUp,
    Stopping,
    /// Gating would not carry out a decision, and its card stays open.
    DecisionRefused(Status),
    DecisionLost,
    /// Gating or the store did not serve a request.
    Service(Status),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Service(fault.into())
    }
}

impl From<Failure> for pb::RunFailed {
    fn from(failure: Failure) -> Self {
        let used = |limit| format!("the assistant stopped at its limit of {limit}; send a message to let it go on");
        let (code, message) = match failure {
            Failure::NoModel => (
                "no_model",
                "no model is set; add `assistant: { model: { api, url, name } }` to the manifest and apply it, or \
                 start `toolgate demo` with --model-api, --model-url and --model"
                    .into(),
            ),
            Failure::NoModelKey(variable) => (
                "no_model_key",
                format!("the model's key is missing; set {variable} in the environment of the assistant service"),
            ),
            Failure::Model(error) => (error.code(), error.to_string()),
            Failure::StepLimit => ("step_limit", used(format!("{} steps", limits::STEPS))),
            Failure::TimeLimit => ("time_limit", used(format!("{} minutes", limits::RUN_TIME.as_secs() / 60))),
            Failure::TokenLimit => ("token_limit", used(format!("{} tokens", limits::RUN_TOKENS))),
            Failure::ChatFull => {
                ("chat_full", format!("this chat has reached {} MiB; begin a new one", limits::CHAT_BYTES >> 20))
            }
            Failure::HungUp => ("hung_up", "the client stopped reading".into()),
            Failure::Stopping => ("unavailable", "the assistant is stopping; send a message again shortly".into()),
            Failure::DecisionRefused(status) => {
                ("decision_refused", format!("the call still waits: {}", status.message()))
            }
            Failure::DecisionLost => (
                "outcome_unknown",
                "the gate did not answer the decision; send it again, which runs nothing twice".into(),
            ),
            Failure::Service(status) => match status.code() {
                Code::Unauthenticated => ("unauthenticated", status.message().into()),
                Code::PermissionDenied => ("admin_only", status.message().into()),
                _ => ("unavailable", status.message().into()),
            },
        };
        Self { code: code.into(), message }
    }
}
