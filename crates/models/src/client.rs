//! Sends a prompt, and hands on the answer as it arrives.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, ClientBuilder, RequestBuilder, Response};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::failure_log::{FailureLog, Labels};
use crate::history::History;
use crate::step::Step;
use crate::tools::Aliases;
use crate::{Api, Decoder, Endpoint, ModelError, Piece, Prompt, api, retry, tools};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A local model on a CPU can read a prompt for minutes before it says anything.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_ERROR_BYTES: usize = 16 << 10;
const BYTES_PER_TOKEN: usize = 4;
/// A model does not read a file as its base64, so the length of that says little.
const TOKENS_PER_FILE: usize = 2000;

pub struct Models {
    /// Never goes through a proxy, which could read the prompt and the key.
    plain: Client,
    /// This client is made on first use, as it needs CA certificates that a machine with a local model may lack.
    secure: OnceLock<Result<Client, ModelError>>,
}

impl Models {
    pub fn new() -> Result<Self, ModelError> {
        Ok(Self { plain: build(Client::builder().no_proxy().tls_certs_only([]))?, secure: OnceLock::new() })
    }

    /// Returns once the first piece has come. Up to then a failure may be retried, and after it none is.
    pub async fn start(&self, endpoint: &Endpoint, prompt: Prompt<'_>) -> Result<Reply, ModelError> {
        let (tools, aliases) = tools::offer(prompt.tools)?;
        let history = History::new(endpoint, prompt);
        let body = api::request(endpoint, prompt, &tools, &history.steps).to_string();
        let files = history.steps.iter().flat_map(Step::files);
        let request_bytes = files.fold(body.len(), |bytes, file| {
            bytes.saturating_sub(file.base64.len()) + TOKENS_PER_FILE * BYTES_PER_TOKEN
        });
        let sent = SentRequest { binding: history.binding, aliases, request_bytes };
        let request = self.request(endpoint)?.body(body);
        let without_arguments = tools::without_arguments(&tools);
        drop((tools, history.steps));

        let mut retries_made = 0;
        loop {
            let mut refusal_headers = HeaderMap::new();
            let attempt = async {
                let request = request.try_clone().ok_or(ModelError::NotFound)?;
                let (response, log) = send(request, endpoint, &mut refusal_headers).await?;
                let decoder = Decoder::new(endpoint.api, history.call_ids.clone())
                    .with_tools_without_arguments(without_arguments.clone());
                let mut reply = Reply { response, decoder, log, sent: sent.clone(), first: None };
                reply.first = Some(reply.next().await?);
                Ok(reply)
            };
            let error = match attempt.await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            tokio::time::sleep(retry::pause(&error, &refusal_headers, retries_made, SystemTime::now()).ok_or(error)?)
                .await;
            retries_made += 1;
        }
    }

    fn request(&self, endpoint: &Endpoint) -> Result<RequestBuilder, ModelError> {
        let client = match endpoint.url.scheme() {
            "https" => self.secure.get_or_init(|| build(Client::builder())).as_ref().map_err(Clone::clone)?,
            _ => &self.plain,
        };
        let mut request =
            client.post(endpoint.route()).header(CONTENT_TYPE, "application/json").header(ACCEPT, "text/event-stream");
        if endpoint.api == Api::Anthropic {
            request = request.header("anthropic-version", api::ANTHROPIC_VERSION);
        }
        // This replaces a header of the same name.
        request = request.headers(endpoint.headers.clone());
        let Some(key) = &endpoint.key else { return Ok(request) };
        // A key that was read from a file often ends in a line break.
        let key = key.expose_secret().trim();
        let (name, value) = match endpoint.api {
            Api::Anthropic => ("x-api-key", key.to_owned()),
            Api::OpenaiResponses | Api::OpenaiChat => (AUTHORIZATION.as_str(), format!("Bearer {key}")),
        };
        let mut value = HeaderValue::try_from(value).or(Err(ModelError::KeyRefused))?;
        value.set_sensitive(true);
        Ok(request.header(name, value))
    }
}

fn build(client: ClientBuilder) -> Result<Client, ModelError> {
    client
        .user_agent(concat!("toolgate/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(64)
        .build()
        .map_err(|error| ModelError::from_transport(&error))
}

/// Gives the event stream. A refusal's headers go to `refusal_headers`, as they say when to try again.
async fn send(
    request: RequestBuilder,
    endpoint: &Endpoint,
    refusal_headers: &mut HeaderMap,
) -> Result<(Response, FailureLog), ModelError> {
    let mut response = request.send().await.map_err(|error| ModelError::from_transport(&error))?;
    let log = FailureLog::new(endpoint, &response);
    if response.status().is_success() {
        let kind = response.headers().get(CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
        if kind.starts_with(b"text/event-stream") {
            return Ok((response, log));
        }
    }
    *refusal_headers = std::mem::take(response.headers_mut());
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let error = match response.status() {
        status if !status.is_success() => ModelError::from_response(status.as_u16(), &String::from_utf8_lossy(&body)),
        _ => json.get("error").filter(|error| error.is_object()).map_or(ModelError::Malformed, ModelError::from_event),
    };
    log.write(&error, &Labels::of(&json));
    Err(error)
}

/// What a finished turn needs to know of the request that it answers.
#[derive(Clone)]
struct SentRequest {
    binding: String,
    aliases: Aliases,
    request_bytes: usize,
}

/// An answer in progress. Dropping it closes the connection, which stops the model.
pub struct Reply {
    response: Response,
    decoder: Decoder,
    log: FailureLog,
    sent: SentRequest,
    first: Option<Piece>,
}

impl Reply {
    /// `Piece::Done` or an error is the last answer. Safe to cancel.
    pub async fn next(&mut self) -> Result<Piece, ModelError> {
        if let Some(first) = self.first.take() {
            return Ok(first);
        }
        self.read().await.inspect_err(|error| self.log.write(error, &self.decoder.labels))
    }

    async fn read(&mut self) -> Result<Piece, ModelError> {
        let mut turn = loop {
            match self.decoder.take().transpose()? {
                Some(Piece::Done(turn)) => break turn,
                Some(text) => return Ok(text),
                None => match self.response.chunk().await.map_err(|error| ModelError::from_transport(&error))? {
                    Some(chunk) => self.decoder.feed(&chunk),
                    None => self.decoder.close(),
                },
            }
        };
        turn.calls.iter_mut().for_each(|call| self.sent.aliases.restore(call));
        if let Some(original) = &mut turn.original {
            original.binding.clone_from(&self.sent.binding);
            if turn.tokens_used == 0 {
                turn.tokens_used = ((self.sent.request_bytes + original.parts.len()) / BYTES_PER_TOKEN) as u64;
            }
        }
        Ok(Piece::Done(turn))
    }
}
