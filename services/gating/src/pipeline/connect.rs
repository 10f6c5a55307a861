//! A person gives toolgate their identity at an app: a pasted credential is tried, or an account is connected by OAuth.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tonic::Status;
use toolgate_manifest::{Identity, read_credential};
use toolgate_policy::{PrivilegesRoute, Refusal, Upstream, text::short_name};
use toolgate_proto as pb;

use super::Pipeline;
use crate::{
    callers::CallerContext,
    identity::{
        Acceptance, Credential, account_name,
        oauth::{Authorization, Slot},
    },
    peers::{ask, service_deadline},
};

const ATTEMPT_LIFETIME: Duration = Duration::from_mins(10);
const TRY_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_NEXT_BYTES: usize = 8 << 10;

pub(crate) enum ConnectError {
    /// For the person to read.
    Invalid(Status),
    Refused(Refusal),
}

impl From<Refusal> for ConnectError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

fn failed(message: impl Into<String>) -> ConnectError {
    ConnectError::Invalid(Status::failed_precondition(message))
}

/// An upstream that the person's groups hide looks like one that does not exist.
fn upstream_of<'a>(person: &'a CallerContext, name: &str) -> Result<&'a Upstream, ConnectError> {
    let upstream = person.catalog().definitions.upstreams.get(name);
    let unknown = || ConnectError::Invalid(Status::not_found(format!("you have no app called `{}`", short_name(name))));
    Ok(upstream.filter(|upstream| upstream.settings.is_open_to(&person.caller.groups)).ok_or_else(unknown)?)
}

fn oauth_slot(person: &CallerContext, upstream: &Upstream) -> Result<Slot, ConnectError> {
    match &upstream.settings.identity {
        Identity::Oauth(client) => Ok(Slot::new(&person.caller, upstream, client)),
        _ => Err(failed(format!("`{}` is not connected to by OAuth", upstream.name))),
    }
}

impl Pipeline {
    pub(crate) async fn try_credential(
        &self,
        person: &CallerContext,
        upstream: &str,
        secret: SecretString,
    ) -> Result<pb::TryCredentialResponse, ConnectError> {
        let upstream = upstream_of(person, upstream)?;
        let route = PrivilegesRoute::of(upstream, person.catalog());
        // The registry says what is wrong with an upstream of another identity.
        let Identity::Credential { header, scheme } = &upstream.settings.identity else {
            return Ok(Default::default());
        };
        let secret = read_credential(secret.expose_secret(), header, scheme.as_deref())
            .map_err(|fault| ConnectError::Invalid(Status::invalid_argument(fault.to_string())))?;
        let (Some(route), Some(credential)) = (route, Credential::pasted(upstream, secret.into())) else {
            return Ok(Default::default());
        };
        self.limiter.admit_connecting(&person.caller, service_deadline()).await?;
        match ask_whose(person, route, credential).await? {
            (Acceptance::Accepted, account) => Ok(pb::TryCredentialResponse { account, doubt: String::new() }),
            // Such an app may know the credential, and only keep this one route from it.
            (Acceptance::Rejected(doubt), _) if doubt.ends_with("403") => {
                Ok(pb::TryCredentialResponse { doubt, ..Default::default() })
            }
            (Acceptance::Unconfirmed(doubt), _) => Ok(pb::TryCredentialResponse { doubt, ..Default::default() }),
            (Acceptance::Rejected(cause), _) => Err(ConnectError::Invalid(Status::invalid_argument(format!(
                "`{}` does not accept this credential (it {cause}), so it was not saved; check that you copied \
                 all of it, and that it has not expired",
                upstream.name
            )))),
        }
    }

    /// Returns where to send the browser. Each upstream has a redirect URI of its own, so that no app can be given
    /// another's code.
    pub(crate) async fn begin_connect(
        &self,
        person: &CallerContext,
        pb::BeginConnectRequest { upstream, public_url, next }: pb::BeginConnectRequest,
    ) -> Result<String, ConnectError> {
        let (upstream, caller) = (upstream_of(person, &upstream)?, &person.caller);
        let redirect_uri =
            format!("{}/console/connect/{}/{}", self.base_url(&public_url), caller.workspace, upstream.name);
        let Some(redirect_uri) = redirect_uri.parse().ok().filter(|_| next.len() + public_url.len() <= MAX_NEXT_BYTES)
        else {
            return Err(ConnectError::Invalid(Status::invalid_argument("give a URL, and a page of at most 8 KiB")));
        };
        let (url, state, authorization) = (oauth_slot(person, upstream)?.authorize(redirect_uri, next))
            .map_err(|cause| failed(format!("the token endpoint of `{}` {cause}", upstream.name)))?;
        self.limiter.admit_connecting(caller, service_deadline()).await?;
        let key = self.attempt_key(person, upstream, &state);
        self.approvals.store.put_connecting(&key, &authorization, ATTEMPT_LIFETIME, service_deadline()).await?;
        Ok(url.into())
    }

    /// Returns the page to go on to.
    pub(crate) async fn finish_connect(
        &self,
        person: &CallerContext,
        pb::FinishConnectRequest { upstream, state, code, error }: pb::FinishConnectRequest,
    ) -> Result<String, ConnectError> {
        let upstream = upstream_of(person, &upstream)?;
        let (slot, name, key) =
            (oauth_slot(person, upstream)?, &upstream.name, self.attempt_key(person, upstream, &state));
        let begun = self.approvals.store.take_connecting(&key, service_deadline()).await?;
        let authorization: Authorization = begun.ok_or_else(|| {
            failed("this attempt to connect is used up, has expired, or began in another sign-in; nothing changed")
        })?;
        if !error.is_empty() {
            return Err(failed(format!(
                "`{name}` did not give access (`{}`), so nothing was changed",
                short_name(&error)
            )));
        }
        let next = authorization.next.clone();
        let (sealed, credential) = (self.identities.accounts.redeem(&slot, authorization, code).await)
            .inspect_err(
                |cause| tracing::warn!(upstream = name, %cause, "an app's token endpoint did not redeem a code"),
            )
            .map_err(|cause| failed(format!("the token endpoint of `{name}` {cause}, so nothing was changed")))?;
        let account = match PrivilegesRoute::of(upstream, person.catalog()) {
            Some(route) => ask_whose(person, route, credential).await.map(|(_, account)| account).unwrap_or_default(),
            None => String::new(),
        };
        let credential = pb::SealedCredential {
            upstream: name.clone(),
            origin: upstream.binding.clone().unwrap_or_default(),
            sealed,
        };
        ask("registry", service_deadline(), self.directory.connect_account(&person.caller, credential, account))
            .await?;
        Ok(next)
    }

    /// Binds a `state` to the session that began the attempt, and to where its code will be sent.
    fn attempt_key(&self, person: &CallerContext, upstream: &Upstream, state: &str) -> String {
        let parts =
            [&person.token.id.to_string(), &upstream.name, upstream.binding.as_deref().unwrap_or_default(), state];
        self.keyring.digest(&person.caller.workspace, parts.join("\0").as_bytes())
    }
}

/// What the app makes of a credential, and its name for the account.
async fn ask_whose(
    person: &CallerContext,
    route: PrivilegesRoute<'_>,
    credential: Credential,
) -> Result<(Acceptance, String), Refusal> {
    let app = person.upstreams().app(route.upstream())?;
    let slot = app.slot(&person.caller, service_deadline()).await?;
    let Ok(reply) = app.look_up(route.lookup()?, &credential, &slot, TRY_TIMEOUT).await else {
        return Ok((Acceptance::Unconfirmed("did not answer".into()), String::new()));
    };
    let account = account_name(&reply).unwrap_or_default();
    Ok((reply.into(), account))
}
