//! Domain values as gRPC messages and statuses.

use tonic::{Code, Status};
use toolgate_domain::{Reason, Risk};
use toolgate_policy::{Caller, Refusal};
use toolgate_proto::{self as pb, BadEnum, call_tool_response::Outcome};

use crate::{
    callers::{CallerContext, Token},
    discovery::listing::ListedTool,
    pipeline::{Chat, ConnectError, DecisionError, Hold, Response, Standing},
    results::ToolError,
};

const MOST_TYPED_BYTES: usize = 64 << 10;

/// Names the field of a request whose enum is missing or unknown.
pub(super) fn field<T>(name: &str, decoded: Result<T, BadEnum>) -> Result<T, Status> {
    decoded.map_err(|cause| Status::invalid_argument(format!("`{name}`: {cause}")))
}

/// For the methods whose response has no field for a refusal.
pub(super) fn status(refusal: Refusal) -> Status {
    let code = match (&refusal, refusal.reason()) {
        (Refusal::RuleReadFailed(_) | Refusal::TargetUnreadable(_) | Refusal::RenewalFailed { .. }, _)
        | (_, Reason::Unavailable) => Code::Unavailable,
        (_, Reason::RateLimited) => Code::ResourceExhausted,
        (_, Reason::AdminOnly) => Code::PermissionDenied,
        _ => Code::FailedPrecondition,
    };
    let pb::Refusal { message, retry_after_ms, .. } = ToolError::from(refusal).into();
    let mut status = Status::new(code, message);
    if retry_after_ms > 0 {
        status.metadata_mut().insert(pb::RETRY_AFTER_MS, retry_after_ms.into());
    }
    status
}

impl From<DecisionError> for Status {
    fn from(error: DecisionError) -> Self {
        match error {
            DecisionError::NotFound => Self::not_found("you have no parked action with this id"),
            DecisionError::WrongToken => {
                Self::permission_denied("this is not the action's approval token; list the action again")
            }
            DecisionError::Refused(refusal) => status(refusal),
        }
    }
}

impl From<ConnectError> for Status {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::Invalid(invalid) => invalid,
            ConnectError::Refused(refusal) => status(refusal),
        }
    }
}

impl From<pb::ChatFacts> for Chat {
    fn from(pb::ChatFacts { untrusted_tools, mut typed }: pb::ChatFacts) -> Self {
        let mut room = MOST_TYPED_BYTES;
        typed.retain(|message| room.checked_sub(message.len() + 1).map(|left| room = left).is_some());
        Self { untrusted_tools, typed }
    }
}

impl From<Response> for pb::CallToolResponse {
    fn from(Response { action_id, content, hold, ran_at, untrusted_tool, .. }: Response) -> Self {
        let outcome = match (content.map(pb::ToolResult::from), hold) {
            (Err(error), _) => Outcome::Refusal(error.into()),
            (Ok(result), None) => Outcome::Result(result),
            (Ok(envelope), Some(Hold::Preview { expires })) => {
                Outcome::Preview(pb::Preview { envelope_json: envelope.text, expire_time: expires.map(Into::into) })
            }
            (Ok(envelope), Some(Hold::Parked { card, approval_url })) => {
                Outcome::Parked(pb::Parked { envelope_json: envelope.text, action: Some((*card).into()), approval_url })
            }
        };
        Self {
            action_id: action_id.map(|id| id.to_string()).unwrap_or_default(),
            outcome: Some(outcome),
            run_time: ran_at.map(Into::into),
            untrusted_tool: untrusted_tool.unwrap_or_default(),
        }
    }
}

impl From<Standing> for pb::GetParkedCallResponse {
    fn from(Standing { response, time, updated, expires, link_was_shown, was_withdrawn }: Standing) -> Self {
        Self {
            call: Some(response.into()),
            time: Some(time.into()),
            update_time: Some(updated.into()),
            expire_time: expires.map(Into::into),
            link_was_shown,
            was_withdrawn,
        }
    }
}

impl From<&CallerContext> for pb::Caller {
    fn from(context: &CallerContext) -> Self {
        let Caller { workspace, user, groups, role, token_scope, surface, .. } = context.caller.clone();
        let Token { id, label, kind, .. } = &context.token;
        Self {
            workspace,
            user,
            groups,
            admin: role.admin,
            auditor: role.auditor,
            highest_scope: role.highest_scope.map_or(0, pb::Scope::encode),
            token_id: id.to_string(),
            scope: pb::Scope::encode(context.caller.scope().unwrap_or(token_scope)),
            surface: pb::Surface::encode(surface),
            token_label: label.clone(),
            kind: pb::TokenKind::encode(*kind),
        }
    }
}

impl From<ListedTool> for pb::Tool {
    fn from(tool: ListedTool) -> Self {
        Self {
            name: tool.name,
            title: tool.title,
            description: tool.description,
            domain: tool.domain,
            effect: pb::Effect::encode(tool.effect),
            input_schema_json: tool.input_schema_json,
            read_only: !tool.effect.changes_state(),
            destructive: tool.effect.risk() == Risk::High,
            asks_first: tool.asks_first,
            wraps: tool.is_wrapper,
        }
    }
}
