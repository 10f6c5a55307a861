//! Connected accounts: the user's own access token, which is refreshed for them.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};
use toolgate_keys::{CredentialSlot, Keyring};
use toolgate_manifest::OauthClient;
use toolgate_policy::{Caller, MissingIdentity, Refusal, Upstream};

use self::refresh::Failure;
use super::{Credential, Header, Holder, Kind};

mod endpoint;
mod refresh;

pub(crate) use endpoint::{Authorization, EndpointError};
pub(crate) use refresh::Accounts;

/// How long a call waits for a refresh, which goes on without it. It outlasts the turn of a replica that has died.
const REFRESH_WAIT: Duration = Duration::from_secs(10);

/// What is sealed and stored. Times are milliseconds since 1970, and are missing if the app gave no lifetime.
#[derive(Clone, Serialize, Deserialize)]
struct Tokens {
    access: String,
    refresh: Option<String>,
    refresh_at: Option<i64>,
    expires_at: Option<i64>,
}

/// Tokens that are stored, with the header that they give.
#[derive(Clone)]
struct Stored {
    tokens: Tokens,
    sealed: Vec<u8>,
    header: Header,
}

/// One user's place at one upstream.
pub(crate) struct Slot {
    workspace: String,
    user: String,
    upstream: String,
    binding: String,
    client: Arc<OauthClient>,
    ca_file: Option<PathBuf>,
}

impl Slot {
    pub(crate) fn new(caller: &Caller, upstream: &Upstream, client: &Arc<OauthClient>) -> Self {
        Self {
            workspace: caller.workspace.clone(),
            user: caller.user.clone(),
            upstream: upstream.name.clone(),
            binding: upstream.binding.clone().unwrap_or_default(),
            client: client.clone(),
            ca_file: upstream.settings.ca_file.clone(),
        }
    }

    fn for_keyring(&self) -> CredentialSlot<'_> {
        CredentialSlot { workspace: &self.workspace, user: &self.user, upstream: &self.upstream, origin: &self.binding }
    }

    fn open(&self, keyring: &Keyring, sealed: &[u8]) -> Option<Stored> {
        Stored::read(&keyring.open_credential(self.for_keyring(), sealed).ok()?, sealed)
    }

    fn seal(&self, keyring: &Keyring, tokens: &Tokens) -> Option<Stored> {
        let text = serde_json::to_string(tokens).ok()?.into();
        Stored::read(&text, &keyring.seal_credential(self.for_keyring(), &text).ok()?)
    }
}

impl Stored {
    fn read(text: &SecretString, sealed: &[u8]) -> Option<Self> {
        let tokens: Tokens = serde_json::from_str(text.expose_secret()).ok()?;
        Some(Self { header: Header::bearer(tokens.access.as_str().into())?, tokens, sealed: sealed.into() })
    }

    fn is_due(&self, now: i64) -> bool {
        self.tokens.refresh_at.is_some_and(|time| time <= now)
    }
}

/// A connected account, for the length of one call.
pub(super) struct Account {
    accounts: Arc<Accounts>,
    slot: Arc<Slot>,
    connect_url: String,
    stored: Mutex<Stored>,
    /// An app that refuses a new token too would otherwise be asked for ever.
    was_renewed: AtomicBool,
}

impl Accounts {
    pub(super) fn open(
        self: &Arc<Self>,
        holder: Holder,
        upstream: &Upstream,
        client: &Arc<OauthClient>,
    ) -> Option<Account> {
        let (text, sealed) = holder.open(&self.keyring, upstream)?;
        Some(Account {
            stored: Mutex::new(Stored::read(&text, sealed)?),
            accounts: self.clone(),
            slot: Arc::new(Slot::new(holder.caller, upstream, client)),
            connect_url: holder.connect_url(&upstream.name),
            was_renewed: false.into(),
        })
    }

    /// Trades the code with which the app has sent a person back. Returns the tokens, sealed and ready to use.
    pub(crate) async fn redeem(
        &self,
        slot: &Slot,
        authorization: Authorization,
        code: String,
    ) -> Result<(Vec<u8>, Credential), EndpointError> {
        let tokens = slot.exchange_code(authorization, code, self.clock.now_ms()).await?;
        let stored = slot.seal(&self.keyring, &tokens).ok_or_else(EndpointError::unusable)?;
        Ok((stored.sealed, Credential(Kind::Fixed(stored.header))))
    }
}

impl Account {
    pub(super) fn header(&self) -> Header {
        self.stored.lock().header.clone()
    }

    pub(super) fn is_due(&self) -> bool {
        self.stored.lock().is_due(self.accounts.clock.now_ms())
    }

    pub(super) fn may_be_renewed(&self) -> bool {
        !self.was_renewed.load(Relaxed)
    }

    /// A refresh is due a little before the token expires, so its failure may not matter yet.
    pub(super) async fn refresh_in_time(&self) -> Result<(), Refusal> {
        let refreshed = self.refresh(Instant::now() + REFRESH_WAIT).await;
        let is_live = self.stored.lock().tokens.expires_at.is_some_and(|end| self.accounts.clock.now_ms() < end);
        if is_live { Ok(()) } else { refreshed }
    }

    pub(super) async fn renew(&self, deadline: Instant) -> Result<(), Refusal> {
        self.was_renewed.store(true, Relaxed);
        self.refresh(deadline.min(Instant::now() + REFRESH_WAIT)).await
    }

    async fn refresh(&self, deadline: Instant) -> Result<(), Refusal> {
        let stale = self.stored.lock().clone();
        let slow = |_| Failure::Endpoint(EndpointError::Failed("has not answered in time".into()));
        let refreshed = timeout_at(deadline, self.accounts.refresh(&self.slot, stale)).await.map_err(slow).flatten();
        let (Slot { user, upstream, .. }, connect_url) = (&*self.slot, self.connect_url.clone());
        let why = match refreshed {
            Ok(fresh) => {
                *self.stored.lock() = fresh;
                return Ok(());
            }
            Err(Failure::Registry(refusal)) => return Err(refusal),
            Err(Failure::Endpoint(EndpointError::Failed(cause))) => {
                return Err(Refusal::RenewalFailed { upstream: upstream.clone(), cause, connect_url });
            }
            Err(Failure::Endpoint(EndpointError::InvalidGrant)) => "the app refuses to renew it (invalid_grant)",
            Err(Failure::NoRefreshToken) => "the app gave no refresh token to renew it with",
            Err(Failure::Disconnected) => "the account has been disconnected",
        };
        let message = format!(
            "the access of {user} to {upstream} has ended, and {why}. Nothing was changed; the person can connect \
             again at {connect_url}"
        );
        Err(Refusal::NoIdentity(Box::new(MissingIdentity { message, connect_url, ..MissingIdentity::default() })))
    }
}
