//! Why a run that has started ends badly, in words for the person.

use tonic::{Code, Status};
use toolgate_models::ModelError;

use crate::{
    limits,
    store::{StoreError, Unfinished},
};

pub(crate) enum Failure {
    NoModel,
    /// The manifest names a model whose settings this version cannot read.
    UnreadableModel,
    /// Holds the name of the variable that should have the key.
    NoModelKey(String),
    /// The variable that should have this header's value is not set, or holds what no header can.
    NoModelHeader {
        name: String,
        variable: String,
    },
    Model(ModelError),
    EmptyAnswer,
    StepLimit,
    TimeLimit,
    TokenLimit,
    ChatFull,
    HungUp,
    /// The person asked for that.
    Stopped,
    Stopping,
    /// Gating would not carry out a decision, and its card stays open.
    DecisionRefused(Status),
    DecisionLost,
    /// Gating or the store did not serve a request.
    Service(Status),
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Service(error.into())
    }
}

impl From<&Failure> for Unfinished {
    fn from(failure: &Failure) -> Self {
        let (code, message) = failure.code_and_message();
        Self { code: code.into(), message }
    }
}

impl Failure {
    /// Clients branch on the code.
    pub(crate) fn code_and_message(&self) -> (&'static str, String) {
        let used = |limit| format!("the assistant stopped at its limit of {limit}; send a message to let it go on");
        match self {
            Self::NoModel => (
                "no_model",
                "no model is set; add `assistant: { model: { api, url, name } }` to the manifest and apply it, or \
                 start `toolgate demo` with --model-api, --model-url and --model"
                    .into(),
            ),
            Self::UnreadableModel => (
                "no_model",
                "the assistant service cannot read the settings of the manifest's model; upgrade it".into(),
            ),
            Self::NoModelKey(variable) => (
                "no_model_key",
                format!("the model's key is missing; set {variable} in the environment of the assistant service"),
            ),
            Self::NoModelHeader { name, variable } => (
                "no_model_key",
                format!(
                    "the model's header {name} has no usable value; set {variable} to one line of text in the \
                     environment of the assistant service"
                ),
            ),
            Self::Model(error) => (error.code(), error.to_string()),
            Self::EmptyAnswer => ("model_empty", "the model gave an empty answer".into()),
            Self::StepLimit => ("step_limit", used(format!("{} steps", limits::STEPS))),
            Self::TimeLimit => ("time_limit", used(format!("{} minutes", limits::RUN_TIME.as_secs() / 60))),
            Self::TokenLimit => ("token_limit", used(format!("{} tokens", limits::RUN_TOKENS))),
            Self::ChatFull => {
                ("chat_full", format!("this chat has reached {} MiB; begin a new one", limits::CHAT_BYTES >> 20))
            }
            Self::HungUp => ("hung_up", "the client stopped reading".into()),
            Self::Stopped => ("stopped", "you stopped this answer".into()),
            Self::Stopping => ("unavailable", "the assistant is stopping; send a message again shortly".into()),
            Self::DecisionRefused(status) => {
                ("decision_refused", format!("the call still waits: {}", status.message()))
            }
            Self::DecisionLost => (
                "outcome_unknown",
                "the gate did not answer the decision; send it again, which runs nothing twice".into(),
            ),
            Self::Service(status) => match status.code() {
                Code::Unauthenticated => ("unauthenticated", status.message().into()),
                Code::PermissionDenied => ("admin_only", status.message().into()),
                _ => ("unavailable", status.message().into()),
            },
        }
    }
}
