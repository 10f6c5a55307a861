//! `toolgate call`: one tool call with a user's token, as any gRPC client would make it.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use serde_json::json;
use tonic::Code;
use toolgate_proto::{
    ActionStatus, Bearer, CallToolRequest, Named, Parked, Preview, Reason, Refusal, Surface, ToolResult,
    call_tool_response::Outcome, gating_service_server::GatingService,
};

use super::connection::{failure, find};
use crate::{
    output,
    settings::{
        CALL_TIMEOUT, Settings,
        environment::{self, GATING_URL},
    },
};

const TOKEN: &str = "TOOLGATE_TOKEN";

#[derive(Args)]
pub struct Call {
    tool: String,
    /// The arguments, as a JSON object. A tool that asks first answers with a preview and changes nothing: to run it,
    /// call it again with the same arguments and "confirm": true among them
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
}

impl Call {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let token = environment::optional(TOKEN)?
            .with_context(|| format!("set {TOKEN} to a user's token; `toolgate token create` makes one"))?;
        let bearer = Bearer::new(&token).context(TOKEN)?;
        let peer = find(GATING_URL, settings)?;
        let only_surface = Surface::Mcp.into();
        let request =
            CallToolRequest { name: self.tool, arguments_json: self.args, only_surface, ..Default::default() };
        let answer = match peer.remote(CALL_TIMEOUT).call_tool(bearer.request(request)).await {
            Ok(answer) => answer.into_inner(),
            Err(status) if status.code() == Code::Unauthenticated => {
                bail!(
                    "{TOKEN} is refused: {}\nThis command takes a token made with `--surface mcp`. \
                     `toolgate token list` shows each token's state, and `toolgate token create` makes a new one",
                    status.message()
                )
            }
            Err(status) => return Err(failure(&peer, &status)),
        };
        let outcome = answer.outcome.context("the answer is of a kind that this toolgate does not know; upgrade it")?;
        if let Some(note) = why_nothing_changed(&outcome) {
            output::note(&format!("Nothing has changed: {note}"));
        }
        match outcome {
            Outcome::Result(result) => print_result(&answer.action_id, &result, settings),
            Outcome::Preview(Preview { envelope_json: text, .. })
            | Outcome::Parked(Parked { envelope_json: text, .. }) => {
                print_result(&answer.action_id, &ToolResult { text, is_json: true, ..Default::default() }, settings)
            }
            Outcome::Refusal(refusal) => Err(report_refusal(&answer.action_id, &refusal, settings)),
        }
    }
}

/// A note for a preview or a parked call, which exits with 0 and so could be mistaken for a call that ran.
fn why_nothing_changed(outcome: &Outcome) -> Option<&'static str> {
    match outcome {
        Outcome::Preview(_) => Some(r#"this is a preview. To run it, repeat the call with "confirm": true in --args."#),
        Outcome::Parked(parked) => match parked.action.as_ref()?.status() {
            ActionStatus::Pending => {
                Some("the call is parked. Once it is approved at approvalUrl, repeat it for its result.")
            }
            ActionStatus::Skipped => Some("the call was skipped."),
            _ => None,
        },
        Outcome::Result(_) | Outcome::Refusal(_) => None,
    }
}

fn print_result(action_id: &str, result: &ToolResult, settings: &Settings) -> Result<()> {
    result.notes.iter().for_each(|note| output::note(note));
    if settings.json {
        // The app's JSON is not parsed, so its numbers stay as written. A line break in JSON is only ever white space.
        let value = if result.is_json { result.text.replace(['\r', '\n'], "") } else { json!(result.text).to_string() };
        output::raw(format_args!(r#"{{"actionId":{},"result":{value}}}"#, json!(action_id)))
    } else if io::stdout().is_terminal() {
        output::text(&result.text)
    } else {
        output::raw(&result.text)
    }
}

fn report_refusal(action_id: &str, refusal: &Refusal, settings: &Settings) -> anyhow::Error {
    let (reason, message) = (refusal.reason().name(), &refusal.message);
    if settings.json {
        let retry = Some(refusal.retry_after_ms).filter(|&ms| ms > 0);
        // The refusal decides the exit status, whether or not anyone reads this.
        let _ =
            output::raw(json!({ "actionId": action_id, "reason": reason, "message": message, "retryAfterMs": retry }));
    }
    // The message for an unknown tool already starts with the reason.
    if refusal.reason() == Reason::UnknownTool { anyhow!("{message}") } else { anyhow!("{reason}: {message}") }
}
