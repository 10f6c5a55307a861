//! `tools/call`: one request to gating, and its answer written straight into the response's bytes.

use rmcp::model::JsonObject;
use serde::Serialize;
use serde_json::value::RawValue;
use tonic::{Code, Status};
use toolgate_limits::{Budget, Charge};
use toolgate_proto::{
    CallToolRequest, CallToolResponse, Named, Reason, Refusal, Remote, Source, Surface, ToolResult,
    call_tool_response::Outcome,
};

use super::{
    Client, LARGE_ANSWER_BYTES, content, elicitation,
    envelope::Envelope,
    failure::{Failure, UNAVAILABLE},
    results::SERVER_META,
    version::Era,
};
use crate::in_flight;

const OUTCOME_UNKNOWN: &str =
    "the answer to this call was lost, and the call may have taken effect; check in the app before trying again";

const LEFT_OUT: &str = "The call was made, and succeeded. Its large answer is left out, because too many of this user's \
    large answers are still unread. Do not repeat a change; a read can be repeated shortly.";

/// The future borrows nothing, so that it can outlive the request's body.
pub fn send(
    client: &Client,
    name: &str,
    envelope: &Envelope<'_>,
) -> impl Future<Output = Result<CallToolResponse, Failure>> + use<> {
    let request = client.bearer.request(CallToolRequest {
        name: name.to_owned(),
        arguments_json: envelope.arguments.map_or("", RawValue::get).to_owned(),
        only_surface: Surface::Mcp.into(),
        source: Source::Mcp.into(),
        public_url: client.public_url.to_string(),
        decision_wait_ms: elicitation::decision_wait_ms(envelope),
        cut_long_answer: true,
        ..Default::default()
    });
    let gating = client.gating.clone();
    async move {
        match gating.call_tool(request).await {
            Ok(response) => Ok(response.into_inner()),
            Err(status) if status.code() == Code::Unauthenticated => Err(status.into()),
            Err(status) => {
                tracing::warn!(%status, "gating did not answer a call");
                Ok(CallToolResponse { outcome: Some(unanswered(&status)), ..Default::default() })
            }
        }
    }
}

/// Takes memory for a large result, or else leaves it out. It is never refused, since it may report a change.
pub async fn make_room(client: &mut Client, response: &mut CallToolResponse) -> Option<Charge> {
    let Some(Outcome::Result(result)) = &mut response.outcome else { return None };
    if result.text.len() + content::file_bytes(result) <= LARGE_ANSWER_BYTES {
        return None;
    }
    // The token may have been revoked since the call. All whose user is not known share one holder.
    let mut charge = client.authenticate().await.map_or_else(|_| Budget::of_process().open(()), in_flight::charge_to);
    if charge.grow(content::written_size(result)) {
        return Some(charge);
    }
    *result = ToolResult { text: LEFT_OUT.into(), notes: std::mem::take(&mut result.notes), ..Default::default() };
    None
}

/// A call that may have reached gating may have reached the app, whatever the status code says.
fn unanswered(status: &Status) -> Outcome {
    match Remote::never_sent(status) {
        true => refusal(Reason::Unavailable, UNAVAILABLE),
        false => refusal(Reason::OutcomeUnknown, OUTCOME_UNKNOWN),
    }
}

fn refusal(reason: Reason, message: &str) -> Outcome {
    Outcome::Refusal(Refusal { reason: reason.into(), message: message.to_owned(), ..Default::default() })
}

#[derive(Default, Serialize)]
struct Meta<'a> {
    #[serde(rename = "toolgate/actionId", skip_serializing_if = "str::is_empty")]
    action_id: &'a str,
    #[serde(rename = "toolgate/reason", skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(rename = "toolgate/retryAfterMs", skip_serializing_if = "Option::is_none")]
    retry_after_ms: Option<u64>,
    #[serde(rename = "toolgate/connectUrl", skip_serializing_if = "String::is_empty")]
    connect_url: String,
    #[serde(rename = "toolgate/cut", skip_serializing_if = "Option::is_none")]
    cut: Option<bool>,
    #[serde(rename = "toolgate/next", skip_serializing_if = "Option::is_none")]
    next: Option<Box<RawValue>>,
    #[serde(rename = "toolgate/ranAt", skip_serializing_if = "Option::is_none")]
    ran_at: Option<String>,
    #[serde(rename = "toolgate/untrusted", skip_serializing_if = "std::ops::Not::not")]
    is_untrusted: bool,
    #[serde(flatten)]
    server: Option<&'a JsonObject>,
}

/// Appends the `result` object to `out`. The app's JSON is copied, never parsed, so its numbers stay exact.
pub fn write_result(out: &mut Vec<u8>, response: CallToolResponse, era: Era) -> Result<(), Failure> {
    let server = (era == Era::Modern).then(|| &*SERVER_META);
    let mut meta = Meta { action_id: &response.action_id, server, ..Meta::default() };
    meta.is_untrusted = !response.untrusted_tool.is_empty();
    meta.ran_at = response.run_time.map(|time| toolgate_proto::Timestamp { nanos: 0, ..time }.to_string());
    let plain = |text, is_json| ToolResult { text, is_json, ..Default::default() };
    // An outcome that this gateway does not know comes from a newer gating.
    let result = match response.outcome.unwrap_or_else(|| refusal(Reason::OutcomeUnknown, OUTCOME_UNKNOWN)) {
        Outcome::Result(mut result) => {
            meta.cut = result.cut.map(|_| true);
            meta.next = (!result.next_call_json.is_empty())
                .then(|| RawValue::from_string(std::mem::take(&mut result.next_call_json)))
                .transpose()?;
            result
        }
        Outcome::Preview(preview) => plain(preview.envelope_json, true),
        Outcome::Parked(parked) => plain(parked.envelope_json, true),
        Outcome::Refusal(refusal) if refusal.reason() == Reason::UnknownTool => {
            return Err(Failure::invalid_params(refusal.message));
        }
        Outcome::Refusal(refusal) => {
            meta.reason = Some(refusal.reason().name());
            meta.retry_after_ms = (refusal.reason() == Reason::RateLimited).then_some(refusal.retry_after_ms);
            meta.connect_url = refusal.connect_url;
            plain(refusal.message, false)
        }
    };
    out.reserve(content::written_size(&result) - content::file_bytes(&result));
    out.extend_from_slice(br#"{"content":"#);
    content::write(out, &result, &response.action_id)?;
    let ToolResult { text, is_json, notes, .. } = result;
    // Some clients show a model only `structuredContent`, which would hide the notes.
    if is_json && notes.is_empty() && (era == Era::Modern || text.starts_with('{')) {
        out.extend_from_slice(br#","structuredContent":"#);
        out.extend_from_slice(text.as_bytes());
    }
    if era == Era::Modern {
        out.extend_from_slice(br#","resultType":"complete""#);
    }
    out.extend_from_slice(if meta.reason.is_some() { br#","isError":true"# } else { br#","isError":false"# });
    out.extend_from_slice(br#","_meta":"#);
    serde_json::to_writer(&mut *out, &meta)?;
    out.push(b'}');
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use toolgate_proto::ToolResult;

    use super::*;

    fn written(outcome: Option<Outcome>, era: Era) -> Value {
        let mut out = Vec::new();
        write_result(&mut out, CallToolResponse { action_id: "act_1".into(), outcome, ..Default::default() }, era)
            .unwrap();
        serde_json::from_slice(&out).unwrap()
    }

    #[test]
    fn any_text_comes_back_as_one_block_and_json_also_as_structure() {
        let mut random = fastrand::Rng::with_seed(3);
        for length in 0..200 {
            let text: String =
                (0..length).filter_map(|_| random.choice(['"', '\\', '}', '\n', '\0', 'a', '🙂'])).collect();
            let plain =
                written(Some(Outcome::Result(ToolResult { text: text.clone(), ..Default::default() })), Era::Modern);
            assert_eq!(plain["content"], json!([{ "type": "text", "text": text }]));
            assert_eq!(plain.get("structuredContent"), None);

            let value = json!({ "text": text, "n": random.u64(..) });
            let outcome =
                Outcome::Result(ToolResult { text: format!("{value:#}"), is_json: true, ..Default::default() });
            assert_eq!(written(Some(outcome), Era::Legacy)["structuredContent"], value);
        }
    }

    #[test]
    fn a_call_that_may_have_left_is_never_called_unavailable() {
        let lost = [Status::unavailable("reset"), Status::cancelled("late"), Status::internal("h2")];
        for outcome in lost.iter().map(|status| Some(unanswered(status))).chain([None]) {
            let result = written(outcome, Era::Legacy);
            assert_eq!(result["isError"], true);
            assert_eq!(result["_meta"]["toolgate/reason"], "outcome_unknown");
        }
    }
}
