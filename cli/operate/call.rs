//! `toolgate call`: one tool call with a user's token, as any gRPC client would make it.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use serde_json::{Value, json};
use tonic::Code;
use toolgate_proto::{
    ActionStatus, Bearer, CallToolRequest, Named, Parked, Preview, Reason, Refusal, Surface, ToolResult,
    call_tool_response::Outcome, gating_service_server::GatingService,
};

use super::{
    call_files,
    connection::{failure, find},
};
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
    /// Give a file as this argument. May be repeated
    #[arg(long, value_name = "ARGUMENT=PATH")]
    file: Vec<String>,
    /// Save the answer's file under this new name, and any further ones with .2, .3 and so on after it
    #[arg(long, value_name = "PATH")]
    save: Option<PathBuf>,
}

impl Call {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let token = environment::optional(TOKEN)?
            .with_context(|| format!("set {TOKEN} to a user's token; `toolgate token create` makes one"))?;
        let bearer = Bearer::new(&token).context(TOKEN)?;
        let peer = find(GATING_URL, settings)?;
        let (only_surface, arguments_json) = (Surface::Mcp.into(), call_files::add_to(self.args, &self.file)?);
        self.save.as_deref().map(call_files::check_free).transpose()?;
        let request = CallToolRequest { name: self.tool, arguments_json, only_surface, ..Default::default() };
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
            Outcome::Result(result) => {
                let printed = print_result(&answer.action_id, &result, settings);
                match &self.save {
                    Some(path) => call_files::save(&result.files, path)?,
                    None if result.files.is_empty() || settings.json => {}
                    None => output::note("A file is not printed. --save PATH writes it, and --json has it as base64."),
                }
                printed
            }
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
        let files = result.files.iter().map(|file| call_files::as_argument(&file.name, &file.media_type, &file.data));
        let files = if result.files.is_empty() { "" } else { &format!(r#","files":{}"#, Value::from_iter(files)) };
        output::raw(format_args!(r#"{{"actionId":{},"result":{value}{files}}}"#, json!(action_id)))
    } else if result.text.is_empty() && !result.files.is_empty() {
        Ok(())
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
