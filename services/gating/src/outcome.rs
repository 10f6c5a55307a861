//! How a call ended: what its caller is told, and what the log says of it.

use toolgate_proto::{self as pb, call_tool_response::Outcome as Wire};

use crate::{answer::Paging, refusal::Refusal};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Output {
    pub text: String,
    pub is_json: bool,
    pub record_count: Option<u64>,
    pub paging: Paging,
}

impl Output {
    pub(crate) fn text(text: String) -> Self {
        Self { text, is_json: false, record_count: None, paging: Paging::default() }
    }

    pub(crate) fn json(text: String, record_count: Option<u64>) -> Self {
        Self { text, is_json: true, record_count, paging: Paging::default() }
    }
}

pub(crate) struct Outcome {
    pub answer: Result<Output, Refusal>,
    /// What went wrong, for the log. It is set beside a good answer when the app's refusal is passed on as `[]`.
    pub failure: Option<Refusal>,
    /// For the log, so it holds nothing of the arguments or of the answer's content.
    pub summary: String,
}

impl Outcome {
    pub(crate) fn succeeded(output: Output, summary: String) -> Self {
        Self { answer: Ok(output), failure: None, summary }
    }

    pub(crate) fn failed(refusal: Refusal, summary: String) -> Self {
        Self { answer: Err(refusal.clone()), failure: Some(refusal), summary }
    }
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        Self::failed(refusal, String::new())
    }
}

pub(crate) fn response(action_id: String, answer: Result<pb::ToolResult, Refusal>) -> pb::CallToolResponse {
    let outcome = match answer {
        Ok(result) => Wire::Result(result),
        Err(refusal) => Wire::Refusal(refusal.into()),
    };
    pb::CallToolResponse { action_id, outcome: Some(outcome) }
}
