//! Says what an MCP server's reply means. The result's main block is judged and filtered as a route's answer is, and
//! every other block passes the same filter.

use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_TYPE},
};
use toolgate_policy::{self as policy, BodyFault, Refusal};

pub(super) use self::blocks::gather_text;
pub(crate) use self::result::ToolResult;
use self::result::{Kind, Parts};
use super::{
    body::{self, Body, DAMAGED},
    decode as decode_route,
    excerpt::excerpt,
    filter::Filter,
    json,
    output::Outcome,
    paging::SentRequest,
};

mod blocks;
mod result;

const ASKS_FOR_INPUT: &str = "the MCP server asks for more input before it goes on, and toolgate passes no such \
    request to a client or a person. The call was not finished; give what it needs as arguments, or do this in the app";
const DECLINED: &str = "The MCP server asked for input during this call, and toolgate declined: nobody was asked. Its \
    answer may show that it did less than was wanted.";
const SESSION_ENDED: &str = "the MCP server has forgotten this user's session, and refused the call. toolgate opens a \
    new session by itself but never sends a change twice, so call again if it is still wanted";
const NOT_MCP: &str = "the server's answer is not an MCP tool's result of at most 10,000 blocks";
/// In 2025-11-25, with a page for the person to open.
const NEEDS_URL_STEP: i64 = -32042;
const NEEDS_CAPABILITY: i64 = -32021;

/// What a server has said to one request.
pub(crate) enum Reply<T = ToolResult> {
    Result {
        result: T,
        is_damaged: bool,
    },
    /// Well-formed JSON.
    Error(String),
    /// The server, or something before it, answered with another status than 2xx and no error of JSON-RPC's.
    Http(policy::Reply),
    SessionEnded,
    Unreadable(BodyFault),
    NotMcp,
}

impl<T> Reply<T> {
    pub(crate) fn damaged_if(mut self, has_invalid_bytes: bool) -> Self {
        if let Self::Result { is_damaged, .. } = &mut self {
            *is_damaged |= has_invalid_bytes;
        }
        self
    }
}

pub(crate) fn error_code(error: &str) -> Option<i64> {
    json::members(error).find(|(key, _)| key == "code")?.1.parse().ok()
}

pub(crate) fn decode(reply: Reply, asked_for_input: bool, sent: &SentRequest<'_>) -> Outcome {
    let mut outcome = match reply {
        Reply::Result { result, is_damaged } => of_result(result, is_damaged, sent),
        Reply::Error(error) => of_error(error, sent),
        Reply::Http(reply) => decode_route(reply, sent),
        Reply::SessionEnded => Outcome::failed(
            Refusal::UpstreamFailed(SESSION_ENDED.into()),
            "the server had forgotten the session".into(),
        ),
        Reply::Unreadable(BodyFault::TooLarge) if !sent.is_change => {
            Outcome::failed(Refusal::ResultTooLarge, format!("the answer {}", BodyFault::TooLarge))
        }
        Reply::Unreadable(fault) => no_result(format!("the server's answer {fault}"), sent),
        Reply::NotMcp => no_result(NOT_MCP.into(), sent),
    };
    if asked_for_input {
        outcome.summary.insert_str(0, "a request for input was declined; ");
        match &mut outcome.answer {
            Ok(output) => output.notes.push(DECLINED.into()),
            Err(Refusal::UpstreamFailed(cause) | Refusal::UpstreamRefused(cause)) => cause.extend(["\n", DECLINED]),
            Err(_) => {}
        }
    }
    outcome
}

/// Unlike a route's, the status of a server's answer does not say that a change was made.
fn no_result(cause: String, sent: &SentRequest<'_>) -> Outcome {
    let refusal = if sent.is_change { Refusal::OutcomeUnknown } else { Refusal::UpstreamFailed };
    Outcome::failed(refusal(cause.clone()), cause)
}

fn asks_for_input() -> Outcome {
    Outcome::failed(Refusal::UpstreamRefused(ASKS_FOR_INPUT.into()), "the server asked for input".into())
}

fn of_error(error: String, sent: &SentRequest<'_>) -> Outcome {
    let code = error_code(&error).unwrap_or_default();
    let words = excerpt(&Body::Json(error), &Filter::new(&sent.route.result, sent.secret));
    let cause = format!("the MCP server answered with an error: {words}");
    let refusal = match code {
        NEEDS_URL_STEP | NEEDS_CAPABILITY => return asks_for_input(),
        // These are about the request, and come before the tool runs.
        -32700 | -32602..=-32600 | -32020 => Refusal::UpstreamRefused(cause),
        _ if sent.is_change => Refusal::UpstreamFailed(format!(
            "{cause}. Part of the change may have been made: check before trying again"
        )),
        _ => Refusal::UpstreamFailed(cause),
    };
    Outcome::failed(refusal, format!("MCP error {code}"))
}

fn of_result(result: ToolResult, is_damaged: bool, sent: &SentRequest<'_>) -> Outcome {
    let filter = || Filter::new(&sent.route.result, sent.secret);
    match result.kind() {
        Kind::Complete => {}
        Kind::InputRequired => return asks_for_input(),
        Kind::Other => return no_result(NOT_MCP.into(), sent),
        Kind::Error => {
            let reply = as_answer(result.all_text());
            let body = reply.body.and_then(|bytes| body::read(&reply.headers, bytes));
            let words = excerpt(&body.map_or(Body::Empty, |(body, _)| body), &filter());
            let cause = format!("the MCP server's tool reports an error: {words}");
            let refusal = Refusal::UpstreamFailed(cause.trim_end_matches([':', ' ']).into());
            return Outcome::failed(refusal, "the tool reports an error".into());
        }
    }
    let Parts { before, main, after } = result.into_parts();
    let (has_main, others) = (!main.trim_ascii().is_empty(), before.len() + after.len());
    let mut outcome = decode_route(as_answer(main), sent);
    if let Ok(output) = &mut outcome.answer {
        if others > 0 {
            blocks::add_others([before, after], has_main, &filter(), output);
            outcome.summary.insert_str(0, &format!("{} blocks; ", others + usize::from(has_main)));
        }
        output.notes.extend(is_damaged.then(|| DAMAGED.into()));
    }
    outcome
}

/// The answer of a route that gave this text.
fn as_answer(text: String) -> policy::Reply {
    let headers = [(CONTENT_TYPE, HeaderValue::from_static("text/plain")), (CONTENT_LENGTH, text.len().into())];
    policy::Reply { status: StatusCode::OK, headers: HeaderMap::from_iter(headers), body: Ok(text.into()) }
}

/// For a rule or a target. It is not filtered, because nothing of it is shown as it is.
pub(crate) fn as_route(reply: Reply) -> policy::Reply {
    let failure = |words: &str| {
        let words = words.to_lowercase();
        let says_absent = ["not found", "no such", "does not exist"].iter().any(|phrase| words.contains(phrase));
        BodyFault::ToolError { says_absent }
    };
    let body = match reply {
        Reply::Http(reply) if matches!(reply.status.as_u16(), 401 | 403 | 408 | 429 | 500..) => return reply,
        Reply::Result { result, .. } => match result.kind() {
            Kind::Complete => Ok(result.into_parts().main.into_bytes()),
            Kind::Error => Err(failure(&result.all_text())),
            Kind::InputRequired | Kind::Other => Err(failure("")),
        },
        Reply::Unreadable(fault) => Err(fault),
        // A 404 is about the endpoint here, and never about the object.
        Reply::Http(_) | Reply::Error(_) | Reply::SessionEnded | Reply::NotMcp => Err(failure("")),
    };
    policy::Reply { status: StatusCode::OK, headers: HeaderMap::new(), body }
}
