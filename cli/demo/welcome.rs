//! What the demo prints: how to connect a client, and commands that work as they are when pasted into a shell.

use std::{env, path::Path, time::SystemTime};

use anyhow::Result;
use serde_json::{Map, Value, json};
use shlex::try_quote as quote;
use toolgate_demo_cms::WORKSPACE;
use toolgate_ids::ChatId;
use toolgate_proto::Named;
use url::Url;

use super::set_up::{DemoToken, Ready};
use crate::{output, settings::Settings};

const FIRST_TOOL: &str = "search_pages";
const FIRST_ARGUMENTS: &str = "{}";

/// A link for each user.
type Links = [(&'static str, String)];

/// What differs between the demo in one process and the demo in containers.
pub struct Deployment<'a> {
    pub public_url: &'a Url,
    pub site_url: &'a str,
    pub editor_links: &'a Links,
    /// How a person runs toolgate's commands.
    pub toolgate: &'a str,
    pub closing_note: &'a str,
}

pub fn print(ready: &Ready, deployment: Deployment, settings: &Settings) -> Result<()> {
    let Deployment { public_url, site_url, editor_links, toolgate, closing_note } = deployment;
    let base = public_url.as_str().trim_end_matches('/');
    let (mcp_url, assistant_url) = (format!("{base}/mcp"), format!("{base}/api/ai/assistant/messages"));
    if settings.json {
        let tokens: Map<_, _> = ready.tokens.iter().map(|token| (token.user.into(), json!(token.secret))).collect();
        return output::raw(json!({
            "mcpUrl": mcp_url,
            "siteUrl": site_url,
            "tokens": tokens,
            "editorLinks": Value::from_iter(editor_links.to_vec()),
            "consoleLinks": Value::from_iter(ready.console_links.clone()),
            "assistantUrl": assistant_url,
            "assistantToken": ready.assistant_token,
            "writeToolsOn": ready.write_tools_on,
        }));
    }
    let mut paragraphs = vec![format!("toolgate is running in front of a demo CMS. Its public site: {site_url}")];
    paragraphs.extend(list("Edit its pages, with the assistant beside them:", editor_links));
    paragraphs.extend(list("Open toolgate's console (each link works once, within an hour):", &ready.console_links));
    match ready.tokens.split_first() {
        Some((first, others)) => {
            paragraphs.push(first_steps(first, &mcp_url, toolgate)?);
            paragraphs.extend(others.iter().map(|token| format!("To act as {}, use {}", holder(token), token.secret)));
        }
        None => {
            paragraphs.push("The demo's users are disabled, so there is no token; see `toolgate user enable`.".into())
        }
    }
    if let Some(token) = &ready.assistant_token {
        paragraphs.push(first_message(token, &assistant_url, ready.has_model)?);
    }
    let tools = if ready.write_tools_on.is_empty() { "none".into() } else { ready.write_tools_on.join(", ") };
    paragraphs.push(format!("Write tools that are switched on: {tools}"));
    if ready.read_only {
        paragraphs.push("Read-only mode is on, so none of them runs; see `toolgate read-only`.".into());
    }
    paragraphs.push(format!("See every call on record:\n\n  {toolgate} audit list --workspace {WORKSPACE}"));
    paragraphs.push(closing_note.into());
    output::raw(paragraphs.join("\n\n"))
}

fn list(heading: &str, links: &Links) -> Option<String> {
    let lines: String = links.iter().map(|(user, link)| format!("\n  as {user:<6}  {link}")).collect();
    (!links.is_empty()).then(|| format!("{heading}\n{lines}"))
}

fn holder(token: &DemoToken) -> String {
    format!("{} (scope {})", token.user, token.scope.name())
}

fn first_steps(token: &DemoToken, mcp_url: &str, toolgate: &str) -> Result<String> {
    let (holder, secret, url) = (holder(token), &token.secret, quote(mcp_url)?);
    let server = json!({ "type": "http", "url": mcp_url, "headers": { "Authorization": format!("Bearer {secret}") } });
    let configuration = json!({ "mcpServers": { "toolgate-demo": server } });
    let params = format!(r#"{{"name":"{FIRST_TOOL}","arguments":{FIRST_ARGUMENTS}}}"#);
    Ok(format!(
        r#"Give an MCP client this configuration, and it acts as {holder}:

{configuration:#}

Or make a first call from another terminal, in either way:

  curl -sS {url} -H 'Authorization: Bearer {secret}' -H 'Content-Type: application/json' -d '{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}'

  TOOLGATE_TOKEN={secret} {toolgate} call {FIRST_TOOL} --args '{FIRST_ARGUMENTS}'"#
    ))
}

fn first_message(token: &str, url: &str, has_model: bool) -> Result<String> {
    let opening = match has_model {
        true => "Ask the assistant from a terminal, as admin:",
        false => {
            "The assistant needs a model: start the demo again with flags such as\n\
             --model-api openai-chat --model-url http://127.0.0.1:11434/v1 --model NAME. Then ask it, as admin:"
        }
    };
    // Each demo begins a new chat. The message has no id, so that it can be edited and sent again.
    let input = json!({
        "threadId": ChatId::new(SystemTime::now()).to_string(),
        "runId": "1",
        "messages": [{ "role": "user", "content": "What is this page about?" }],
        "forwardedProps": { "url": "/admin/pages/1" },
    });
    let url = quote(url)?;
    Ok(format!(
        "{opening}\n\n  curl -sSN {url} -H 'Authorization: Bearer {token}' -H 'Content-Type: application/json' -d '{input}'"
    ))
}

/// This program and its data folder, from any directory. Under `cargo run` it is not on the PATH.
pub fn own_command(data: &Path) -> Result<String> {
    let is_on_path = env::args_os().next().is_some_and(|name| name == "toolgate");
    let program = if is_on_path { "toolgate".into() } else { env::current_exe()? };
    let data = std::path::absolute(data)?;
    Ok(format!("{} --data {}", quote(&program.to_string_lossy())?, quote(&data.to_string_lossy())?))
}
