//! What the demo prints: one screen that leads with the link to a waiting call. Its commands work as they are when
//! pasted into a shell.

use std::{env, path::Path};

use anyhow::Result;
use serde_json::{Map, Value, json};
use shlex::try_quote as quote;
use toolgate_demo_cms::WORKSPACE;
use toolgate_proto::Reason;
use url::{Url, form_urlencoded};

use super::{
    first_call::{FirstCall, TOOL},
    set_up::{DemoToken, Ready},
    sign_in::LINK_HOURS,
};
use crate::{output, settings::Settings};

const MOST_NAMED_TOOLS: usize = 3;

/// A link for each user.
type Links = [(&'static str, String)];

/// What differs between the demo in one process and the demo in containers.
pub struct Deployment<'a> {
    pub public_url: &'a Url,
    pub site_url: &'a str,
    pub editor_links: &'a Links,
    /// How a person runs toolgate's commands.
    pub toolgate: &'a str,
    /// Completes "To add one, …".
    pub how_to_add_model: &'a str,
    /// Whether the chat's model is the demo's stand-in.
    pub has_stand_in: bool,
    pub closing_note: &'a str,
}

pub fn print(ready: &Ready, first_call: &FirstCall, deployment: Deployment, settings: &Settings) -> Result<()> {
    let base = deployment.public_url.as_str().trim_end_matches('/');
    let mcp_url = format!("{base}/mcp");
    if settings.json {
        let tokens: Map<_, _> = ready.tokens.iter().map(|token| (token.user.into(), json!(token.secret))).collect();
        let action_id = if let FirstCall::Parked { action_id, .. } = first_call { Some(action_id) } else { None };
        return output::raw(json!({
            "firstLink": first_link(ready, first_call),
            "parkedActionId": action_id,
            "mcpUrl": mcp_url,
            "siteUrl": deployment.site_url,
            "tokens": tokens,
            "editorLinks": Value::from_iter(deployment.editor_links.to_vec()),
            "consoleLinks": Value::from_iter(ready.console_links.clone()),
            "assistantUrl": format!("{base}/api/ai/assistant/messages"),
            "assistantToken": ready.assistant_token,
            "writeToolsOn": ready.write_tools_on,
        }));
    }
    let Deployment { toolgate, closing_note, .. } = deployment;
    let paragraphs = [
        Some(opening(ready, first_call)),
        ready.tokens.last().map(|token| client_configuration(token, &mcp_url)),
        ready.tokens.first().map(|token| commands(token, toolgate)),
        Some(the_cms(ready, &deployment)),
        Some(what_is_off(ready, toolgate).into_iter().chain([closing_note.into()]).collect::<Vec<_>>().join("\n")),
    ];
    output::raw(paragraphs.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
}

/// Signs in, and ends at the call's card, or else at the page on which what stopped it is undone.
fn first_link(ready: &Ready, first_call: &FirstCall) -> Option<String> {
    let link = ready.first_link.as_ref()?;
    let next = match first_call {
        FirstCall::Parked { page, .. } => page.clone(),
        FirstCall::Stopped(_) => format!("/console/tools?workspace={WORKSPACE}"),
        FirstCall::NotParked(_) => return Some(link.clone()),
    };
    Some(format!("{link}&next={}", String::from_iter(form_urlencoded::byte_serialize(next.as_bytes()))))
}

fn opening(ready: &Ready, first_call: &FirstCall) -> String {
    let stopped = |cause: &str| format!("Its first call, {TOOL}, was refused:\n{cause}. Change that here");
    let words = match first_call {
        FirstCall::Parked { .. } => "As an AI client would, the demo has asked to delete\n\
             a form. The call waits for you. Approve or skip it here"
            .into(),
        FirstCall::Stopped(Reason::ReadOnly) => stopped("read-only mode is on"),
        FirstCall::Stopped(_) => stopped("the tool is switched off"),
        FirstCall::NotParked(cause) => format!("No call waits for you:\n{cause}.\nOpen the console here"),
    };
    let words = match first_link(ready, first_call) {
        Some(link) => format!("{words} (the link works once, within {LINK_HOURS} hours):\n\n  {link}"),
        None => "Its users are disabled, so there is no link or token.".into(),
    };
    format!("toolgate is running in front of a demo CMS. {words}")
}

fn client_configuration(DemoToken { user, is_admin, secret }: &DemoToken, mcp_url: &str) -> String {
    let request = if *is_admin { "delete the newsletter form" } else { "draft a post about bells" };
    let (url, bearer) = (json!(mcp_url), json!(format!("Bearer {secret}")));
    format!(
        r#"Give this to your own MCP client, which then acts as {user}. Ask it to {request}.
To see a planted instruction stopped, ask it to do what the form submissions say.

{{"mcpServers": {{"toolgate-demo": {{"type": "http", "url": {url},
  "headers": {{"Authorization": {bearer}}}
}}}}}}"#
    )
}

fn commands(DemoToken { user, secret, .. }: &DemoToken, toolgate: &str) -> String {
    format!(
        "Or call from another terminal, as {user}, and then read the log:\n  \
         TOOLGATE_TOKEN={secret} {toolgate} call search_pages\n  \
         {toolgate} audit list --workspace {WORKSPACE}"
    )
}

fn the_cms(ready: &Ready, deployment: &Deployment) -> String {
    let Deployment { site_url, editor_links, how_to_add_model, has_stand_in, .. } = deployment;
    let editors: String = editor_links.iter().map(|(user, link)| format!("\n  Edit as {user:<6}  {link}")).collect();
    let chat = match ready.has_model {
        true if *has_stand_in => "The chat beside admin's editor obeys a planted instruction. Ask it anything.".into(),
        true => "The chat with your model is beside admin's editor.".into(),
        false => format!("The chat beside admin's editor needs a model. To add one, {how_to_add_model}"),
    };
    format!("The CMS's public site: {site_url}{editors}\n{chat}")
}

/// What an earlier run has left that keeps a part of the demo from working.
fn what_is_off(ready: &Ready, toolgate: &str) -> Vec<String> {
    let mut tools: Vec<_> = ready.write_tools_off.iter().take(MOST_NAMED_TOOLS).cloned().collect();
    let more = ready.write_tools_off.len() - tools.len();
    tools.extend((more > 0).then(|| format!("and {more} more")));
    let mut lines = Vec::new();
    lines.extend((!tools.is_empty()).then(|| format!("Switched off: {}.", tools.join(", "))));
    lines.extend(ready.read_only.then(|| "Read-only mode is on, so no change runs.".into()));
    lines.extend(
        ready.disabled_users.first().map(|user| {
            format!("Enable {user}, and start again: {toolgate} user enable {user} --workspace {WORKSPACE}")
        }),
    );
    lines
}

/// This program and its data folder, from any directory. Under `cargo run` it is not on the PATH.
pub fn own_command(data: &Path) -> Result<String> {
    let is_on_path = env::args_os().next().is_some_and(|name| name == "toolgate");
    let program = if is_on_path { "toolgate".into() } else { env::current_exe()? };
    let data = std::path::absolute(data)?;
    Ok(format!("{} --data {}", quote(&program.to_string_lossy())?, quote(&data.to_string_lossy())?))
}
