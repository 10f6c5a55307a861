//! A call that is parked, or lacks an identity, as a URL elicitation. A call asks at most once, so no client loops.
//!
//! What a client says on its retry grants nothing: it only chooses whether gating waits for its own records to change.

use serde_json::{Value, json};
use toolgate_proto::{CallToolResponse, Parked, call_tool_response::Outcome};

use super::{envelope::Envelope, results::SERVER_META, version::Era};

/// The key of our one request in `inputRequests`, and of its answer in `inputResponses`.
pub const KEY: &str = "approval";
/// Under the minute after which the official clients give up on a request.
const DECISION_WAIT_MS: u32 = 45_000;

/// `accept` says that the person has agreed to open the link, not that they have decided.
pub fn decision_wait_ms(envelope: &Envelope) -> u32 {
    if envelope.elicited.as_deref() == Some("accept") { DECISION_WAIT_MS } else { 0 }
}

/// Whether the client can open a link, and has not been asked to yet.
pub fn may_ask(envelope: &Envelope, era: Era) -> bool {
    era == Era::Modern && envelope.opens_urls && !envelope.is_retry
}

/// The `inputRequests` that ask the client to open a page, if the call can go on once the person has been there.
pub fn requests(response: &CallToolResponse) -> Option<Value> {
    let (message, url) = match response.outcome.as_ref()? {
        Outcome::Parked(parked) if !parked.approval_url.is_empty() => {
            let title = &parked.action.as_ref()?.title;
            (format!("{}Open this page to approve or skip: {title}", caution(parked)), &parked.approval_url)
        }
        Outcome::Refusal(refusal) if !refusal.connect_url.is_empty() && !refusal.was_sent => {
            ("Open this page to connect your account at the app".into(), &refusal.connect_url)
        }
        _ => return None,
    };
    let params = json!({ "mode": "url", "message": message, "url": url });
    Some(json!({ KEY: { "method": "elicitation/create", "params": params } }))
}

/// Why untrusted text made the call wait, if it did, to stand before another sentence. The destinations are left to
/// the page, since a client may turn one into a link.
pub fn caution(parked: &Parked) -> String {
    let caution = parked.action.as_ref().and_then(|action| action.caution.as_ref());
    caution.map(|caution| format!("{} ", caution.because)).unwrap_or_default()
}

/// The `result` of a call that has such requests.
pub fn request(response: &CallToolResponse) -> Option<Value> {
    let requests = requests(response)?;
    let mut meta = SERVER_META.clone();
    meta.insert("toolgate/actionId".into(), response.action_id.as_str().into());
    Some(json!({
        "resultType": "input_required",
        "inputRequests": requests,
        // Marks the retry of a client that sends no answer. Its value is never read.
        "requestState": "asked",
        "_meta": meta,
    }))
}
