//! MCP over Streamable HTTP, with no session: any replica answers any request.
//!
//! Nothing is told to a client before gating has accepted its token, not even that its request is malformed.

mod body;
mod call;
mod content;
mod elicitation;
mod envelope;
mod failure;
mod progress;
mod results;
mod span;
mod tasks;
mod version;

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
    routing::any,
};
use http::{HeaderMap, Method, StatusCode, header, request::Parts};
use rmcp::model::{ErrorCode, ErrorData, JsonObject};
use serde_json::value::RawValue;
use tonic::Status;
use toolgate_limits::{Budget, Charge};
use toolgate_proto::{Bearer, Caller, Gating, ListToolsRequest, Surface, WhoAmIRequest};
use toolgate_telemetry::trace::SpanExt;
use tracing::Instrument;
use url::Url;

pub use self::envelope::{MAX_DEPTH, is_too_deep};
use self::{
    envelope::Envelope,
    failure::Failure,
    progress::{Message, Reply},
    version::Era,
};
use crate::{credentials, in_flight, oauth::Issuer};

/// An answer past this size needs room in its user's share of memory. A smaller one only counts against its token.
const LARGE_ANSWER_BYTES: usize = 256 << 10;

pub fn routes(gating: Gating, public_url: &Url) -> Router {
    let issuer = Issuer::at(public_url);
    let endpoint = Endpoint { gating, public_url: public_url.as_str().into(), resource: issuer.resource(), issuer };
    let handler = any(handle).with_state(Arc::new(endpoint));
    Router::new().route("/mcp", handler.clone()).route("/mcp/", handler)
}

struct Endpoint {
    gating: Gating,
    public_url: Arc<str>,
    issuer: Issuer,
    resource: String,
}

/// Gating, as reached with one request's token.
#[derive(Clone)]
struct Client {
    gating: Gating,
    public_url: Arc<str>,
    bearer: Bearer,
    verdict: Option<Result<Caller, Status>>,
}

impl Client {
    /// The charge is the token's, until a large body or answer makes it worth asking who its user is.
    fn new(endpoint: &Endpoint, headers: &HeaderMap) -> Result<(Self, Charge), Failure> {
        let token = credentials::bearer(headers).ok_or_else(|| Failure::no_token(&endpoint.public_url))?;
        let bearer = Bearer::new(token)?.sent_to(&endpoint.resource)?;
        let charge = Budget::of_process().take(token, 0).ok_or_else(Failure::over_budget)?;
        let (gating, public_url) = (endpoint.gating.clone(), endpoint.public_url.clone());
        Ok((Self { gating, public_url, bearer, verdict: None }, charge))
    }

    /// Asks gating at most once a request.
    async fn authenticate(&mut self) -> Result<&Caller, Failure> {
        let verdict = match self.verdict.take() {
            Some(verdict) => verdict,
            None => {
                let request = self.bearer.request(WhoAmIRequest { only_surface: Surface::Mcp.into() });
                self.gating.who_am_i(request).await.map(|answer| answer.into_inner().caller.unwrap_or_default())
            }
        };
        Ok(self.verdict.insert(verdict).as_ref().map_err(Clone::clone)?)
    }

    /// Takes `bytes` of the user's share of memory.
    async fn take_memory(&mut self, bytes: usize) -> Result<Charge, Failure> {
        let mut charge = in_flight::charge_to(self.authenticate().await?);
        charge.grow(bytes).then_some(charge).ok_or_else(Failure::over_budget)
    }

    /// `failure` if the token is good, and otherwise what is wrong with the token.
    async fn refuse(&mut self, failure: Failure) -> Failure {
        self.authenticate().await.err().unwrap_or(failure)
    }
}

async fn handle(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    endpoint.issuer.point_to_metadata(exchange(&endpoint, request).await)
}

async fn exchange(endpoint: &Endpoint, request: Request) -> Response {
    let (Parts { method, headers, .. }, body) = request.into_parts();
    let (mut client, charge, body) = match receive(endpoint, &method, &headers, body).await {
        Ok(received) => received,
        // The rest of the body is still on its way, so the connection cannot carry another request.
        Err(failure) => return ([(header::CONNECTION, "close")], failure.into_response(None)).into_response(),
    };
    let mut envelope = Envelope::default();
    let read = envelope.read(&body).map(|()| envelope.id);
    let span = span::open(&envelope, &headers);
    let answering = async {
        match read {
            Ok(Some(id)) => answer(&mut client, id, &envelope, &headers).await.map(Some),
            Ok(None) => client.authenticate().await.map(|_| None),
            Err(failure) => Err(client.refuse(failure).await),
        }
    };
    let response = match answering.instrument(span.clone()).await {
        Ok(Some(Reply::Ready(message))) => {
            ([(header::CONTENT_TYPE, "application/json")], message.into_bytes(charge)).into_response()
        }
        Ok(Some(Reply::Slow(call))) => {
            span.http_status(StatusCode::OK);
            return call.into_response(charge);
        }
        Ok(None) => StatusCode::ACCEPTED.into_response(),
        Err(failure) => failure.into_response(envelope.id),
    };
    span.http_status(response.status());
    response
}

async fn receive(
    endpoint: &Endpoint,
    method: &Method,
    headers: &HeaderMap,
    body: Body,
) -> Result<(Client, Charge, Vec<u8>), Failure> {
    let (mut client, mut charge) = Client::new(endpoint, headers)?;
    let body = match *method {
        Method::POST => body::read(headers, body, &mut client, &mut charge).await,
        _ => Err(Failure::http(StatusCode::METHOD_NOT_ALLOWED, "use POST; there is no event stream and no session")),
    };
    match body {
        Ok(body) => Ok((client, charge, body)),
        Err(failure) => Err(client.refuse(failure).await),
    }
}

enum Operation<'a> {
    CallTool(&'a str),
    Task(tasks::Method, &'a str),
    ListTools,
    Discover,
    Initialize,
    Ping,
}

fn operation<'a>(envelope: &'a Envelope, headers: &HeaderMap) -> Result<(Operation<'a>, Era), Failure> {
    let era = Era::of_request(headers, envelope)?;
    let operation = match (envelope.method.as_str(), era) {
        ("tools/call", _) => Operation::CallTool(
            envelope.name.as_deref().ok_or_else(|| Failure::invalid_params("`tools/call` needs `params.name`"))?,
        ),
        ("tools/list", _) if envelope.cursor.as_ref().is_some_and(|cursor| !cursor.is_empty()) => {
            return Err(Failure::invalid_params("the list of tools has one page; send no `cursor`"));
        }
        ("tools/list", _) => Operation::ListTools,
        ("server/discover", Era::Modern) => Operation::Discover,
        ("initialize", Era::Legacy) => Operation::Initialize,
        ("ping", Era::Legacy) => Operation::Ping,
        (method, _) => {
            if let Some(method) = tasks::Method::named(method).filter(|_| era == Era::Modern) {
                return Ok((Operation::Task(method, tasks::named_in(envelope)?), era));
            }
            // To a legacy client, 404 says that its session has ended.
            let status = if era == Era::Modern { StatusCode::NOT_FOUND } else { StatusCode::OK };
            let message = format!("method not found: {method:.64}");
            return Err(Failure::new(status, ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None)));
        }
    };
    Ok((operation, era))
}

async fn answer(
    client: &mut Client,
    id: &RawValue,
    envelope: &Envelope<'_>,
    headers: &HeaderMap,
) -> Result<Reply, Failure> {
    let (operation, era) = match operation(envelope, headers) {
        Ok(understood) => understood,
        Err(failure) => return Err(client.refuse(failure).await),
    };
    // Gating checks the token in these requests, so they need no separate check.
    if !matches!(operation, Operation::CallTool(_) | Operation::Task(..) | Operation::ListTools) {
        client.authenticate().await?;
    }
    let mut out = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#).into_bytes();
    match operation {
        Operation::CallTool(name) => {
            let (sent, may_ask) = (call::send(client, name, envelope), elicitation::may_ask(envelope, era));
            let (takes_tasks, opens_urls) = (envelope.takes_tasks && era == Era::Modern, envelope.opens_urls);
            let mut client = client.clone();
            let call = async move {
                let mut response = sent.await?;
                let charge = call::make_room(&mut client, &mut response).await;
                if let Some(task) = takes_tasks.then(|| tasks::created(&response, opens_urls)).flatten() {
                    serde_json::to_writer(&mut out, &task)?;
                } else if let Some(request) = elicitation::request(&response).filter(|_| may_ask) {
                    serde_json::to_writer(&mut out, &request)?;
                } else {
                    call::write_result(&mut out, response, era)?;
                }
                out.push(b'}');
                Ok(Message { bytes: out, charge })
            };
            return progress::watch(call, id, envelope, headers).await;
        }
        Operation::Task(method, task) => {
            let charge = Box::pin(tasks::answer(&mut out, client, (method, task), envelope)).await?;
            out.push(b'}');
            return Ok(Reply::Ready(Message { bytes: out, charge }));
        }
        Operation::ListTools => {
            let request =
                client.bearer.request(ListToolsRequest { only_surface: Surface::Mcp.into(), ..Default::default() });
            let tools = client.gating.list_tools(request).await?.into_inner().tools;
            results::write_tool_list(&mut out, &tools, era)?;
        }
        Operation::Discover => serde_json::to_writer(&mut out, &results::discover())?,
        Operation::Initialize => {
            let version = version::negotiate(envelope.wanted_version.as_deref());
            serde_json::to_writer(&mut out, &results::initialize(version))?;
        }
        Operation::Ping => serde_json::to_writer(&mut out, &JsonObject::new())?,
    }
    out.push(b'}');
    let charge = if out.len() > LARGE_ANSWER_BYTES { Some(client.take_memory(out.len()).await?) } else { None };
    Ok(Reply::Ready(Message { bytes: out, charge }))
}
