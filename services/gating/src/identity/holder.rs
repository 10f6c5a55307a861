//! A user with what they have stored for the apps, and how they are told that something is missing.

use secrecy::SecretString;
use toolgate_keys::{CredentialSlot, Keyring};
use toolgate_manifest::Identity;
use toolgate_policy::{Caller, MissingIdentity, Refusal, Upstream};
use url::form_urlencoded::Serializer;

#[derive(PartialEq)]
pub(crate) struct SealedCredential {
    pub upstream: String,
    pub sealed: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) struct Holder<'a> {
    pub caller: &'a Caller,
    pub credentials: &'a [SealedCredential],
    /// Where people reach the gateway, with no slash at the end.
    pub public_url: &'a str,
}

impl<'a> Holder<'a> {
    /// The secret and its sealed form. `None` if they have no usable credential for this upstream.
    pub(super) fn open(self, keyring: &Keyring, upstream: &Upstream) -> Option<(SecretString, &'a [u8])> {
        let stored = self.credentials.iter().find(|stored| stored.upstream == upstream.name)?;
        let (workspace, user) = (&self.caller.workspace, &self.caller.user);
        // The slot names where the credential goes now, so one that was stored for elsewhere does not open.
        let slot = CredentialSlot { workspace, user, upstream: &upstream.name, origin: upstream.binding.as_ref()? };
        Some((keyring.open_credential(slot, &stored.sealed).ok()?, &stored.sealed))
    }

    /// The link grants nothing. It names the user so that the page can warn anyone else. An agent has none.
    pub(super) fn connect_url(self, upstream: &str) -> String {
        let Caller { workspace, user, owner: None, .. } = self.caller else { return String::new() };
        let query = [("workspace", workspace.as_str()), ("upstream", upstream), ("user", user)];
        format!(
            "{}/console/credentials?{}",
            self.public_url,
            Serializer::new(String::new()).extend_pairs(query).finish()
        )
    }

    pub(super) fn has_nothing_for(self, upstream: &Upstream) -> Refusal {
        let (user, name) = (&self.caller.user, &upstream.name);
        let problem = match upstream.settings.identity {
            Identity::Oauth(_) => format!("{user} has not connected their account at {name}, so nothing was sent"),
            _ => format!("{user} has no credential for {name} at its present address, so nothing was sent"),
        };
        self.refusal(upstream, problem, false)
    }

    /// `cause` completes "its `privileges` route …".
    pub(crate) fn is_rejected_by(self, upstream: &Upstream, cause: &str, was_sent: bool) -> Refusal {
        let (user, name) = (&self.caller.user, &upstream.name);
        let problem = format!(
            "{name} does not accept the credential of {user}: its `privileges` route {cause}. Nothing was changed. The \
             credential may have expired or been revoked"
        );
        self.refusal(upstream, problem, was_sent)
    }

    fn refusal(self, upstream: &Upstream, problem: String, was_sent: bool) -> Refusal {
        let (user, name) = (&self.caller.user, &upstream.name);
        let connect_url = upstream.binding.as_ref().map(|_| self.connect_url(name)).unwrap_or_default();
        let command = match upstream.settings.identity {
            Identity::Credential { .. } => format!("user credential {user} --upstream {name}"),
            _ => String::new(),
        };
        let fix = match (&upstream.settings.identity, connect_url.as_str()) {
            (Identity::Oauth(_), "") => {
                "an agent cannot connect one, so it needs an upstream of another identity".into()
            }
            (Identity::Oauth(_), url) => format!("the person can connect it at {url}"),
            (Identity::Credential { .. }, "") => "ask whoever runs toolgate to store one for this agent".into(),
            (Identity::Credential { .. }, url) => format!("the person can store one at {url}"),
            _ => "an operator can check the upstream's `identity`".into(),
        };
        let message = format!("{problem}; {fix}");
        Refusal::NoIdentity(Box::new(MissingIdentity { message, connect_url, command, was_sent }))
    }
}
