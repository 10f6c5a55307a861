//! A credential that the user has stored for an app, such as their own API token.

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};
use toolgate_keys::{CredentialSlot, Keyring};
use toolgate_policy::{Caller, Upstream};

pub(crate) struct SealedCredential {
    pub upstream: String,
    pub sealed: Vec<u8>,
}

/// The text that follows `scheme` in the header. `None` if the caller has no usable credential for this upstream.
pub(super) fn open(
    keyring: &Keyring,
    caller: &Caller,
    stored: &[SealedCredential],
    upstream: &Upstream,
    scheme: Option<&str>,
) -> Option<SecretString> {
    let stored = stored.iter().find(|stored| stored.upstream == upstream.name)?;
    let (workspace, user) = (&caller.workspace, &caller.user);
    // The slot names the upstream's present origin, so a credential stored for another origin does not open.
    let slot = CredentialSlot { workspace, user, upstream: &upstream.name, origin: &upstream.origin };
    let credential = keyring.open_credential(slot, &stored.sealed).ok();
    let credential = credential.filter(|credential| !credential.expose_secret().trim().is_empty())?;
    Some(match scheme {
        Some(scheme) if scheme.eq_ignore_ascii_case("basic") => {
            BASE64_STANDARD.encode(credential.expose_secret()).into()
        }
        _ => credential,
    })
}
