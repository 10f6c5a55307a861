//! An upstream that is reached over HTTP: an app's routes, or an MCP server, whose protocol `mcp` speaks.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use http::{
    HeaderValue, StatusCode,
    header::{ACCEPT, USER_AGENT},
};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;
use toolgate_domain::Effect;
use toolgate_policy::{Caller, HttpRequest, Lookup, Refusal, Release, Reply, Route, Terms, Upstream};
use toolgate_rpc::Reloading;

use self::slots::Slots;
use super::{
    Delivery, Fault, Prepared, StopCheck,
    mcp::{Link, Server},
};
use crate::{
    identity::Credential,
    records::Recorded,
    results::{self, Outcome, SentRequest},
};

mod client;
mod connector;
mod encoding;
mod proxy;
mod response;
mod slots;

pub(crate) use client::{Client, NoReply};
pub(super) use response::{MAX_ANSWER_BYTES, Response};
pub(crate) use slots::{COPIES, Slot};

const WARNING_INTERVAL: Duration = Duration::from_secs(60);
const NOT_SENT_AGAIN: &str = "the app answered HTTP 401, so it did not take the user's access token. That token has \
    now been renewed. A change is never sent twice, so call again if it is still wanted";

pub(crate) struct HttpUpstream {
    pub(super) definition: Arc<Upstream>,
    server: Option<Box<Server>>,
    slots: Slots,
    trust: Trust,
    last_warning: Mutex<Option<Instant>>,
}

enum Trust {
    System(Client),
    /// An upstream with a `ca_file` has its own client, so that no other shares its trust or its connections.
    CaFile(Reloading<Client, 1>),
}

/// A request to one route, with the user's identity.
struct RouteRequest<'a> {
    upstream: &'a HttpUpstream,
    slot: &'a Slot<'a>,
    route: &'a Route,
    message: http::Request<String>,
    credential: Credential,
    /// Set for a change.
    stops: Option<&'a dyn StopCheck>,
    is_dry_run: bool,
}

impl HttpUpstream {
    pub(super) fn new(definition: Arc<Upstream>, client: &Client, server: Option<Server>) -> Self {
        let slots = Slots::new(definition.name.clone(), definition.settings.max_concurrent);
        let trust = match &definition.settings.ca_file {
            Some(file) => Trust::CaFile(Reloading::new([("ca_file", file.clone())], Client::trusting)),
            None => Trust::System(client.clone()),
        };
        Self { definition, server: server.map(Box::new), slots, trust, last_warning: Mutex::default() }
    }

    pub(crate) fn server(&self) -> Option<&Server> {
        self.server.as_deref()
    }

    /// For requests to its MCP server, which together may take `timeout`.
    pub(crate) fn link<'a>(&'a self, credential: &'a Credential, slot: &'a Slot<'a>, timeout: Duration) -> Link<'a> {
        Link { app: self, credential, slot, headers: None, timeout, deadline: Instant::now() + timeout }
    }

    /// Every request needs a slot, including a look-up.
    pub(crate) async fn slot<'a>(&'a self, caller: &'a Caller, deadline: Instant) -> Result<Slot<'a>, Refusal> {
        self.slots.acquire(caller, deadline).await
    }

    pub(crate) fn prepare<'a>(
        &'a self,
        request: HttpRequest<'a, Credential>,
        terms: &Terms,
        slot: &'a Slot<'a>,
        stops: &'a dyn StopCheck,
    ) -> impl Prepared + use<'a> {
        let HttpRequest { route, message, credential, .. } = request;
        let (stops, is_dry_run) =
            (terms.tool().effect.changes_state().then_some(stops), terms.release() == Release::DryRun);
        RouteRequest { upstream: self, slot, route, message, credential, stops, is_dry_run }
    }

    /// The reply to a rule's read, decoded but not filtered.
    pub(crate) async fn look_up(
        &self,
        Lookup { message, .. }: Lookup,
        credential: &Credential,
        slot: &Slot<'_>,
        timeout: Duration,
    ) -> Result<Reply, NoReply> {
        if let Some(server) = self.server() {
            return Box::pin(server.look_up(&message, self.link(credential, slot, timeout))).await;
        }
        let (response, _) = self.exchange_as(credential, message, None, timeout).await?;
        Ok(results::as_utf8(response.whole(slot).await))
    }

    /// The answer to a look-up of `route`, decoded and filtered like a tool's.
    pub(crate) async fn look_up_route(
        &self,
        route: &Route,
        Lookup { message, .. }: Lookup,
        credential: Credential,
        slot: &Slot<'_>,
    ) -> Outcome {
        let read = RouteRequest { upstream: self, slot, route, message, credential, stops: None, is_dry_run: false };
        read.deliver().await.outcome(Effect::Read)
    }

    /// Also returns the secret that was sent. After a 401 a connected account is renewed, and only a read is repeated.
    pub(super) async fn exchange_as(
        &self,
        credential: &Credential,
        mut message: http::Request<String>,
        stops: Option<&dyn StopCheck>,
        timeout: Duration,
    ) -> Result<(Response, Option<SecretString>), NoReply> {
        let deadline = Instant::now() + timeout;
        let mut timeout = timeout;
        loop {
            let is_renewable = credential.is_renewable();
            let copy = (is_renewable && stops.is_none()).then(|| Box::new(message.clone()));
            let secret = add_headers(&mut message, credential);
            let response = self.exchange(message, stops, timeout).await?;
            if response.status != StatusCode::UNAUTHORIZED || !is_renewable {
                return Ok((response, secret));
            }
            response.close();
            Box::pin(credential.renew(deadline)).await.map_err(NoReply::Unauthorized)?;
            message = *copy.ok_or_else(|| NoReply::Unauthorized(Refusal::UpstreamRefused(NOT_SENT_AGAIN.into())))?;
            timeout = deadline - Instant::now();
        }
    }

    /// Only a change has `stops`.
    async fn exchange(
        &self,
        mut message: http::Request<String>,
        stops: Option<&dyn StopCheck>,
        timeout: Duration,
    ) -> Result<Response, NoReply> {
        if self.definition.settings.http2 {
            *message.version_mut() = http::Version::HTTP_2;
        }
        let own_client;
        let client = match &self.trust {
            Trust::System(client) => client,
            Trust::CaFile(client) => {
                own_client = client.get().map_err(|error| {
                    self.warn_unreachable(&format!("{error:#}"));
                    NoReply::NeverSent("its `ca_file` cannot be used".into())
                })?;
                &own_client
            }
        };
        let response = match stops {
            Some(_) => client.send_once(message, stops, timeout).await,
            None => client.read(message, timeout).await,
        };
        if let Err(NoReply::NeverSent(cause)) = &response {
            self.warn_unreachable(cause);
        }
        response
    }

    /// Tells the operator, at most once in `WARNING_INTERVAL`.
    fn warn_unreachable(&self, cause: &str) {
        let mut last = self.last_warning.lock();
        if last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            *last = Some(Instant::now());
            let Upstream { name, origin, .. } = &*self.definition;
            tracing::warn!(upstream = name, origin, cause, "an app cannot be reached");
        }
    }
}

#[async_trait]
impl Prepared for RouteRequest<'_> {
    fn timeout(&self) -> Duration {
        self.upstream.definition.settings.timeout
    }

    async fn send(self: Box<Self>, _: Recorded) -> Delivery {
        self.deliver().await
    }
}

impl RouteRequest<'_> {
    async fn deliver(self) -> Delivery {
        let timeout = self.timeout();
        let Self { upstream, slot, route, message, credential, stops, is_dry_run } = self;
        let url = route.result.next.as_ref().map(|_| message.uri().to_string()).unwrap_or_default();
        let sent = SentRequest { route, url: &url, secret: None, is_change: stops.is_some(), is_dry_run };
        let answered = async {
            if let Some(server) = upstream.server() {
                let answer = Box::pin(server.call(&message, upstream.link(&credential, slot, timeout), stops)).await?;
                let secret = answer.secret.as_ref().map(ExposeSecret::expose_secret);
                return Ok(results::mcp::decode(answer.reply, answer.asked_for_input, &SentRequest { secret, ..sent }));
            }
            let (response, secret) = upstream.exchange_as(&credential, message, stops, timeout).await?;
            let secret = secret.as_ref().map(ExposeSecret::expose_secret);
            Ok(results::decode(response.whole(slot).await, &SentRequest { secret, ..sent }))
        };
        match answered.await {
            Ok(outcome) => Delivery::Answered(outcome),
            Err(NoReply::Stopped(refusal)) => Delivery::Stopped(refusal),
            Err(NoReply::Unauthorized(refusal)) => {
                Delivery::Answered(Outcome::failed(refusal.after_sending(), "HTTP 401".into()))
            }
            Err(fault) => {
                let summary = fault.to_string();
                let NoReply::NeverSent(cause) = fault else {
                    return Delivery::Lost(Fault { message: summary.clone(), summary });
                };
                let name = &upstream.definition.name;
                let message =
                    format!("the app at upstream `{name}` could not be reached ({cause}), so nothing was sent");
                Delivery::NotSent(Fault { message, summary })
            }
        }
    }
}

/// Adds the identity and the headers that every request has. Returns the identity's secret.
fn add_headers(message: &mut http::Request<String>, credential: &Credential) -> Option<SecretString> {
    let secret = credential.add_to(message);
    let headers = message.headers_mut();
    headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json, */*;q=0.5"));
    headers.entry(USER_AGENT).or_insert(HeaderValue::from_static("toolgate"));
    secret
}
