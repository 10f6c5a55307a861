//! The call that the demo makes as it starts, so that a newcomer's first page is a card that waits for them.

use anyhow::{Context, Result, bail};
use toolgate_proto::{
    ActionStatus, Bearer, CallToolRequest, DecideActionRequest, Decision, ListOwnActionsRequest, Reason, Remote,
    Source, Surface, call_tool_response::Outcome, gating_service_server::GatingService,
};
use url::Url;

use super::set_up::{Ready, is_demo_label};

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

/// Skips `admin`'s calls that were parked with the revoked tokens of earlier runs. They can never run, and would stand
/// beside the new one until they expire.
pub async fn skip_earlier(gating: &Remote, ready: &Ready) {
    if let Err(error) = skip_waiting(gating, ready).await {
        tracing::warn!(%error, "the calls of an earlier demo still wait");
    }
}

async fn skip_waiting(gating: &Remote, ready: &Ready) -> Result<()> {
    let Some(token) = &ready.assistant_token else { return Ok(()) };
    let admin = Bearer::new(token)?;
    let request = ListOwnActionsRequest { status: ActionStatus::Pending.into(), ..Default::default() };
    let waiting = gating.list_own_actions(admin.request(request)).await?.into_inner().actions;
    for card in waiting.into_iter().filter(|card| card.is_own && is_demo_label(&card.client)) {
        let request =
            DecideActionRequest { id: card.id, approval_token: card.approval_token, decision: Decision::Skip.into() };
        gating.decide_action(admin.request(request)).await?;
    }
    Ok(())
}
