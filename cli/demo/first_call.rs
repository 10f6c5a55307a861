//! The call that the demo makes as it starts, so that a newcomer's first page is a card that waits for them.

use anyhow::{Context, Result, bail};
use toolgate_proto::{
    Bearer, CallToolRequest, Reason, Remote, Source, Surface, call_tool_response::Outcome,
    gating_service_server::GatingService,
};
use url::Url;

use super::set_up::Ready;

pub const TOOL: &str = "delete_form";
/// docs/demo.md and the welcome leave this form alone, and use another.
const ARGUMENTS: &str = r#"{"id":2}"#;

pub enum FirstCall {
    /// `page` is the path and query of its card.
    Parked {
        action_id: String,
        page: String,
    },
    /// By a switch or by read-only mode, which an earlier run has left so.
    Stopped(Reason),
    NotParked(String),
}

/// Asks as `admin`'s MCP client would. The demo runs whatever comes of it.
pub async fn make(gating: &Remote, ready: &Ready, public_url: &Url) -> FirstCall {
    park(gating, ready, public_url).await.unwrap_or_else(|error| {
        let cause = error.downcast_ref::<tonic::Status>().map_or_else(|| error.to_string(), |it| it.message().into());
        FirstCall::NotParked(cause)
    })
}

async fn park(gating: &Remote, ready: &Ready, public_url: &Url) -> Result<FirstCall> {
    let token = ready.admin_token().context("the user admin is disabled")?;
    let request = CallToolRequest {
        name: TOOL.into(),
        arguments_json: ARGUMENTS.into(),
        only_surface: Surface::Mcp.into(),
        source: Source::Mcp.into(),
        public_url: public_url.to_string(),
        ..Default::default()
    };
    let answer = gating.call_tool(Bearer::new(&token.secret)?.request(request)).await?.into_inner();
    match answer.outcome {
        Some(Outcome::Parked(parked)) => {
            let page = Url::parse(&parked.approval_url)?[url::Position::BeforePath..].into();
            Ok(FirstCall::Parked { action_id: answer.action_id, page })
        }
        Some(Outcome::Refusal(refusal)) => match refusal.reason() {
            reason @ (Reason::Disabled | Reason::ReadOnly) => Ok(FirstCall::Stopped(reason)),
            _ => bail!(refusal.message),
        },
        _ => bail!("it did not wait for a person"),
    }
}
