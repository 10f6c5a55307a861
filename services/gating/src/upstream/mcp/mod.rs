//! An MCP server as an upstream, over Streamable HTTP. A tool is called only while it fits its pin, as the server has
//! lately listed it for the same user.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, StatusCode};
use tokio::time::{Instant, timeout_at};
use toolgate_clock::SharedClock;
use toolgate_manifest::mcp::ServerTool;
use toolgate_policy::{Caller, Definitions, Refusal, Reply};

use self::{
    link::Answer,
    listing::{Pages, Unlisted},
    pins::Pins,
    protocol::Dialect,
    sessions::{Listed, Session, Sessions},
};
use super::{StopCheck, http::NoReply};
use crate::{identity::Credential, results};

#[cfg(test)]
mod fuzz;
mod import;
mod link;
mod listing;
mod messages;
mod pins;
mod protocol;
mod sessions;

pub use import::{McpListing, list_mcp_tools};
pub(crate) use link::Link;

/// The most time for opening a session and listing its tools.
const LISTING_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Server {
    pins: Arc<Pins>,
    sessions: Sessions,
    clock: SharedClock,
}

/// Which listing a pin may be checked against.
#[derive(Clone, Copy)]
pub(crate) enum Freshness {
    /// For a decision. The call that it permits then seldom has to wait for another.
    Recent,
    WithinAMinute,
    Since(Instant),
}

impl Server {
    pub(super) fn new(definitions: &Arc<Definitions>, upstream: &str, clock: SharedClock) -> Self {
        Self { pins: Arc::new(Pins::new(definitions, upstream)), sessions: Sessions::new(definitions, upstream), clock }
    }

    /// What [`Self::check`] would say, if it can without asking the server.
    pub(crate) fn known(
        &self,
        tool: &ServerTool,
        (caller, credential): (&Caller, &Credential),
        freshness: Freshness,
    ) -> Option<Result<(), Refusal>> {
        let now = self.clock.now();
        let listed = self.sessions.of(caller, credential, now).listed(freshness, now)?;
        Some(self.pins.check(tool, &listed.standings).map(drop))
    }

    pub(crate) async fn check(&self, tool: &ServerTool, link: Link<'_>, freshness: Freshness) -> Result<(), Refusal> {
        let session = self.sessions.of(link.slot.caller, link.credential, self.clock.now());
        self.pins.check(tool, &self.listed(&session, link, freshness).await?.standings).map(drop)
    }

    /// Only a change has `stops`. A read is sent again if the server has forgotten the session, and a change never is.
    pub(super) async fn call(
        &self,
        message: &http::Request<String>,
        link: Link<'_>,
        stops: Option<&dyn StopCheck>,
    ) -> Result<Answer<results::mcp::ToolResult>, NoReply> {
        let tool: &Arc<ServerTool> =
            message.extensions().get().ok_or(NoReply::Stopped(Refusal::Unavailable("catalog")))?;
        let session = self.sessions.of(link.slot.caller, link.credential, self.clock.now());
        let mut may_repeat = stops.is_none();
        loop {
            let listed = self.listed(&session, link, Freshness::WithinAMinute).await.map_err(NoReply::Stopped)?;
            let mirrored = self.pins.check(tool, &listed.standings).map_err(NoReply::Stopped)?;
            let answer =
                link.ask(&listed.dialect, listed.dialect.call(&tool.name, message.body(), mirrored), stops).await?;
            if answer.tools_have_changed {
                listed.outdate();
            }
            if !matches!(answer.reply, results::mcp::Reply::SessionEnded) {
                return Ok(answer);
            }
            session.end(&listed);
            if !std::mem::take(&mut may_repeat) {
                return Ok(answer);
            }
        }
    }

    /// For a rule, a target or `privileges`: the tool's answer as an app's route would give it.
    pub(super) async fn look_up(&self, message: &http::Request<String>, link: Link<'_>) -> Result<Reply, NoReply> {
        match self.call(message, link, None).await {
            Err(NoReply::Stopped(Refusal::ListingRefused(status))) => {
                Ok(Reply { status, headers: HeaderMap::new(), body: Ok(Vec::new()) })
            }
            answer => Ok(results::mcp::as_route(answer?.reply)),
        }
    }

    /// A user's calls take turns to ask, and those that waited share the answer, or the failure.
    async fn listed(&self, session: &Session, link: Link<'_>, freshness: Freshness) -> Result<Arc<Listed>, Refusal> {
        if let Some(listed) = session.listed(freshness, self.clock.now()) {
            return Ok(listed);
        }
        Box::pin(async {
            let (began, link) = (Instant::now(), link.within(LISTING_TIMEOUT));
            let turn = timeout_at(link.deadline, session.last_failure.lock()).await;
            let mut last_failure = turn.map_err(|_| Unlisted::from(NoReply::TimedOut(link.timeout)))?;
            if let Some(listed) = session.listed(freshness, self.clock.now()) {
                return Ok(listed);
            }
            if let Some((_, refusal)) = last_failure.as_ref().filter(|(failed, _)| *failed > began) {
                return Err(refusal.clone());
            }
            let listed = self.list(session, link).await.map_err(Refusal::from);
            *last_failure = listed.as_ref().err().map(|refusal| (Instant::now(), refusal.clone()));
            listed
        })
        .await
    }

    async fn list(&self, session: &Session, link: Link<'_>) -> Result<Arc<Listed>, Unlisted> {
        if let Some(dialect) = session.dialect() {
            match self.list_in(session, dialect, link).await {
                Err(Unlisted::SessionEnded) => {}
                listed => return listed,
            }
        }
        let (dialect, _) = listing::open(link).await?;
        self.list_in(session, session.begin(dialect), link).await
    }

    async fn list_in(&self, session: &Session, dialect: Arc<Dialect>, link: Link<'_>) -> Result<Arc<Listed>, Unlisted> {
        let (began, mut pages) = ((self.clock.now(), Instant::now()), Pages::default());
        let mut standings = self.pins.none_listed();
        while let Some(page) = pages.next(link, &dialect).await? {
            let (pins, secret) = (self.pins.clone(), link.credential.secret());
            let comparing = tokio::task::spawn_blocking(move || pins.compare(&page, standings, secret.as_ref()));
            standings = comparing.await.or(Err(Unlisted::Refusal(Refusal::Unavailable("pin check"))))?;
        }
        Ok(session.keep(Listed::new(dialect, standings, began)))
    }
}

/// Whether the status says that the server will not speak to this user, whatever the request.
fn refuses_the_user(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}
