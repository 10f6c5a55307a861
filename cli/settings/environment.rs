//! Settings that come from the environment alone: secrets, certificates, and the URLs of stores and services.

use std::env::{self, VarError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use secrecy::SecretString;
use toolgate_keys::MasterKey;
use toolgate_proof::SigningKey;
use toolgate_registry::ProviderSettings;
use toolgate_rpc::{
    Peer, Tls,
    credentials::{Holder, Operator, OperatorToken, Service, ServiceToken},
    tls::{CA, CERT, KEY, SERVER_NAME},
};

use crate::settings::Settings;

pub const OPERATOR_TOKEN: &str = Operator::VARIABLE;
pub const SERVICE_TOKEN: &str = Service::VARIABLE;
/// Accepted beside the service token, and never sent, so that the token can be replaced without an outage.
const SECOND_SERVICE_TOKEN: &str = "TOOLGATE_SECOND_SERVICE_TOKEN";
pub const MASTER_KEY: &str = "TOOLGATE_MASTER_KEY";
pub const AUDIT_KEY: &str = "TOOLGATE_AUDIT_KEY";
pub const NEXT_MASTER_KEY: &str = "TOOLGATE_NEXT_MASTER_KEY";
pub const DATABASE_URL: &str = "TOOLGATE_DATABASE_URL";
pub const REDIS_URL: &str = "TOOLGATE_REDIS_URL";
pub const REGISTRY_URL: &str = "TOOLGATE_REGISTRY_URL";
pub const GATING_URL: &str = "TOOLGATE_GATING_URL";
pub const RATELIMIT_URL: &str = "TOOLGATE_RATELIMIT_URL";
pub const ASSISTANT_URL: &str = "TOOLGATE_ASSISTANT_URL";
pub const AUDIT_URL: &str = "TOOLGATE_AUDIT_URL";
const OIDC: [&str; 3] = ["TOOLGATE_OIDC_ISSUER", "TOOLGATE_OIDC_CLIENT_ID", "TOOLGATE_OIDC_CLIENT_SECRET"];

/// The variable's value, or the text of the file that `VARIABLE_FILE` names.
pub fn optional(variable: &str) -> Result<Option<String>> {
    let by_file = format!("{variable}_FILE");
    let value = literal(variable)?;
    let Some(path) = literal(&by_file)? else { return Ok(value) };
    ensure!(value.is_none(), "{variable} and {by_file} are both set; keep one of the two");
    // The path is not shown: by mistake it may be the secret itself.
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read the file that {by_file} names"))?;
    let text = text.trim_start_matches('\u{feff}').trim();
    ensure!(!text.is_empty(), "the file that {by_file} names is empty");
    Ok(Some(text.into()))
}

/// An empty variable counts as unset.
fn literal(variable: &str) -> Result<Option<String>> {
    match env::var(variable) {
        Ok(value) => Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => bail!("{variable} is not UTF-8 text"),
    }
}

pub fn required(variable: &str) -> Result<String> {
    optional(variable)?.with_context(|| format!("{variable} is not set"))
}

/// Names every one of `variables` that is missing, so that one run shows them all.
pub fn require_all(who: &str, variables: &[&str]) -> Result<()> {
    let missing: Vec<_> = variables.iter().copied().filter(|name| matches!(optional(name), Ok(None))).collect();
    ensure!(missing.is_empty(), "{who} needs {} in its environment", missing.join(", "));
    Ok(())
}

pub fn store_url(variable: &str) -> Result<SecretString> {
    required(variable).map(SecretString::from)
}

pub fn peer(variable: &str, settings: &Settings) -> Result<Peer> {
    let peer = Peer::new(&required(variable)?, tls()?.as_ref(), settings.private_network);
    peer.map_err(|error| anyhow!("{variable} {error}"))
}

/// The TLS settings for serving and calling gRPC, if any are set.
pub fn tls() -> Result<Option<Tls>> {
    let [cert, key, ca, server_name] = [CERT, KEY, CA, SERVER_NAME].map(literal);
    match ([cert?, key?, ca?], server_name?) {
        ([None, None, None], None) => Ok(None),
        ([Some(cert), Some(key), Some(ca)], name) => Tls::load(cert.into(), key.into(), ca.into(), name).map(Some),
        (given, _) => {
            let missing = [CERT, KEY, CA].into_iter().zip(given).filter(|(_, value)| value.is_none());
            let missing: Vec<_> = missing.map(|(name, _)| name).collect();
            bail!("TLS also needs {}; set what is missing, or no TOOLGATE_TLS_ variable", missing.join(", "))
        }
    }
}

/// The two tokens that a service checks its callers against.
#[derive(Clone)]
pub struct Tokens {
    pub operator: OperatorToken,
    pub service: ServiceToken,
}

impl Tokens {
    pub fn new(operator: &str, service: &str) -> Result<Self> {
        let tokens =
            Self { operator: OperatorToken::new(operator)?, service: with_second(ServiceToken::new(service)?)? };
        ensure!(
            operator != service,
            "{OPERATOR_TOKEN} and {SERVICE_TOKEN} must differ; each grants what the other must not"
        );
        let second = optional(SECOND_SERVICE_TOKEN)?;
        ensure!(second.as_deref() != Some(operator), "{OPERATOR_TOKEN} and {SECOND_SERVICE_TOKEN} must differ");
        Ok(tokens)
    }

    pub fn from_environment() -> Result<Self> {
        Self::new(&required(OPERATOR_TOKEN)?, &required(SERVICE_TOKEN)?)
    }
}

pub fn service_token() -> Result<ServiceToken> {
    with_second(ServiceToken::new(&required(SERVICE_TOKEN)?)?)
}

fn with_second(token: ServiceToken) -> Result<ServiceToken> {
    let Some(second) = optional(SECOND_SERVICE_TOKEN)? else { return Ok(token) };
    Ok(token.also_accepting(&second, SECOND_SERVICE_TOKEN)?)
}

pub fn master_key() -> Result<MasterKey> {
    Ok(MasterKey::new(&required(MASTER_KEY)?)?.or(next_master_key()?))
}

/// The new master key, during a rotation.
pub fn next_master_key() -> Result<Option<MasterKey>> {
    let key = optional(NEXT_MASTER_KEY)?.as_deref().map(MasterKey::new).transpose();
    key.map_err(|_| {
        anyhow!("{NEXT_MASTER_KEY} must be 32 characters or more; `openssl rand -hex 32` makes such a value")
    })
}

pub fn audit_key() -> Result<SigningKey> {
    Ok(SigningKey::derive(&required(AUDIT_KEY)?)?)
}

/// The OpenID Connect provider, if one is set. A client with no secret is a public one.
pub fn provider() -> Result<Option<ProviderSettings>> {
    let [issuer, client_id, client_secret] = OIDC.map(optional);
    match (issuer?, client_id?, client_secret?) {
        (None, None, None) => Ok(None),
        (Some(issuer), Some(client_id), secret) => {
            Ok(Some(ProviderSettings { issuer, client_id, client_secret: secret.map(SecretString::from) }))
        }
        _ => bail!("OpenID Connect needs both {} and {}; set both, or no TOOLGATE_OIDC_ variable", OIDC[0], OIDC[1]),
    }
}
