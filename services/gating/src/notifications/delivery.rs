//! Posts one notification to one channel. No message repeats a channel's URL, which is a secret.

use std::time::Duration;

use http::{
    StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use secrecy::ExposeSecret;
use tokio::sync::OnceCell;
use toolgate_clock::SharedClock;
use toolgate_manifest::{Channel, ChannelKind, Occasion};
use url::Url;

use super::{message::Message, signature::sign};
use crate::{
    hosts::{client_builder, is_loopback, why_unanswered},
    identity::operator::variable,
};

const TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Courier {
    clock: SharedClock,
    /// Each is built at first use, which reads the system's certificates.
    for_loopback: OnceCell<reqwest::Client>,
    for_others: OnceCell<reqwest::Client>,
}

pub(super) struct Undelivered {
    /// It completes a sentence that begins with the name of the channel's variable.
    pub cause: String,
    /// Whether the receiver wants no more attempts.
    pub is_final: bool,
    pub asked_wait: Duration,
}

impl From<String> for Undelivered {
    fn from(cause: String) -> Self {
        Self { cause, is_final: false, asked_wait: Duration::ZERO }
    }
}

impl Courier {
    pub(super) fn new(clock: SharedClock) -> Self {
        Self { clock, for_loopback: OnceCell::new(), for_others: OnceCell::new() }
    }

    pub(super) async fn deliver(
        &self,
        channel: &Channel,
        message: &Message,
        occasion: Occasion,
    ) -> Result<(), Undelivered> {
        let url = variable(&channel.url_variable).and_then(|url| Url::parse(url.expose_secret()).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| "is not set to an http or https URL for gating".to_owned())?;
        let request = self.client(&url).await?.post(url).header(CONTENT_TYPE, "application/json");
        let request = match &channel.kind {
            ChannelKind::Slack => request.body(message.for_slack()),
            ChannelKind::Webhook { secret_variable } => {
                let (id, now, body) = (message.id(), self.clock.now_ms() / 1000, message.for_webhook(occasion));
                let signature = variable(secret_variable).and_then(|keys| sign(keys.expose_secret(), &id, now, &body));
                let signature = signature.ok_or_else(|| {
                    format!("cannot be sent to until {secret_variable} is `whsec_` and 24 to 64 bytes in base64")
                })?;
                let request = request.header("webhook-id", id).header("webhook-timestamp", now);
                request.header("webhook-signature", signature).body(body)
            }
        };
        let answer = request.send().await.map_err(|error| why_unanswered(&error))?;
        if answer.status().is_success() {
            return Ok(());
        }
        let seconds = answer.headers().get(RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
        Err(Undelivered {
            cause: format!("answered HTTP {}", answer.status().as_u16()),
            is_final: answer.status() == StatusCode::GONE,
            asked_wait: Duration::from_secs(seconds.unwrap_or(0)),
        })
    }

    async fn client(&self, url: &Url) -> Result<&reqwest::Client, String> {
        let is_local = url.host_str().is_some_and(is_loopback);
        let build = async || {
            // With no pool, no request goes into a connection that the receiver is closing.
            let builder = client_builder(is_local, TIMEOUT).pool_max_idle_per_host(0);
            let client = tokio::task::spawn_blocking(|| builder.build()).await.ok().and_then(Result::ok);
            client.ok_or_else(|| "cannot be trusted, since the system's certificates are unreadable".to_owned())
        };
        if is_local { &self.for_loopback } else { &self.for_others }.get_or_try_init(build).await
    }
}
