//! Calls the tools of `toolgate demo` over gRPC: `TOOLGATE_TOKEN=… cargo run --example caller [URL]`, with admin's token.
//!
//! It uses only what tonic generates from the `.proto` files, so it also works with a build of your own.

use std::{env, time::Duration};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tonic::{Request, transport::Channel};
use toolgate_proto::{
    CallToolRequest, ListToolsRequest, Reason, call_tool_response::Outcome, gating_service_client::GatingServiceClient,
};

struct Gate {
    client: GatingServiceClient<Channel>,
    token: String,
}

impl Gate {
    fn request<T>(&self, message: T) -> Result<Request<T>> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", format!("Bearer {}", self.token).parse()?);
        request.set_timeout(Duration::from_secs(60));
        Ok(request)
    }

    async fn call(&mut self, name: &str, arguments: Value) -> Result<Outcome> {
        let call = CallToolRequest { name: name.into(), arguments_json: arguments.to_string(), ..Default::default() };
        loop {
            // A gRPC error is never retried: the call may have run.
            let answer = self.client.call_tool(self.request(call.clone())?).await?.into_inner();
            match answer.outcome.context("an outcome that is newer than this caller")? {
                Outcome::Refusal(refusal) if refusal.reason() == Reason::RateLimited => {
                    tokio::time::sleep(Duration::from_millis(refusal.retry_after_ms)).await;
                }
                outcome => return Ok(outcome),
            }
        }
    }
}

fn result(outcome: Outcome) -> Result<Value> {
    match outcome {
        Outcome::Result(result) => Ok(serde_json::from_str(&result.text)?),
        Outcome::Refusal(refusal) => bail!("{}: {}", refusal.reason().as_str_name(), refusal.message),
        held => bail!("the call is held: {held:?}"),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let token = env::var("TOOLGATE_TOKEN").context("set TOOLGATE_TOKEN to admin's token from `toolgate demo`")?;
    let url = env::args().nth(1).unwrap_or_else(|| "http://127.0.0.1:7401".into());
    let client = GatingServiceClient::connect(url.clone()).await.with_context(|| format!("cannot reach {url}"))?;
    // A result can be 8 MiB, twice the default limit.
    let mut gate = Gate { client: client.max_decoding_message_size(16 << 20), token };

    let tools = gate.client.list_tools(gate.request(ListToolsRequest { all: true, ..Default::default() })?).await?;
    let names: Vec<_> = tools.into_inner().tools.into_iter().map(|tool| tool.name).collect();
    println!("Tools: {}", names.join(", "));

    // A low-risk write runs at once. The CMS wants a new title each time.
    let title = format!("From Rust {}", std::time::UNIX_EPOCH.elapsed()?.as_millis());
    let draft = json!({ "site": "main", "section": "blog", "title": title, "markdown": "Sent over gRPC." });
    let page = result(gate.call("create_page_from_markdown", draft).await?)?;
    let id = page.get("id").context("the draft has no id")?;
    println!("Drafted page {id}");

    // A refusal is an answer. Branch on its reason, as its message may change.
    match gate.call("publish_page", json!({ "id": id, "confirm": true })).await? {
        Outcome::Refusal(refusal) if refusal.reason() == Reason::NotPreviewed => println!("Refused: preview it first"),
        other => bail!("expected a refusal, but got {}", result(other)?),
    }

    // A high-risk call takes two: one for the preview, which is for a person to read, and one to confirm it.
    match gate.call("publish_page", json!({ "id": id })).await? {
        Outcome::Preview(preview) => println!("Preview: {}", preview.envelope_json),
        other => bail!("expected a preview, but got {}", result(other)?),
    }
    println!("Published: {}", result(gate.call("publish_page", json!({ "id": id, "confirm": true })).await?)?);
    Ok(())
}
