//! The names by which a request could change its user, route or method, and the schema keyword that refuses them as keys.

use jsonschema::paths::Location;
use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Value};

use crate::error::{clip, quoted};

/// Its value is `true`, or a list of the app's own credential names, which are refused as well.
pub const SAFE_KEYS: &str = "x-safe-keys";
/// Beside it, the exact keys that pass all the same.
pub const SAFE_KEYS_EXCEPT: &str = "x-safe-keys-except";

/// What many apps take a parameter of some name for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reserved {
    ApiKey,
    /// The user that an API key belongs to.
    KeyOwner,
    Credential,
    OtherUser,
    Override,
}

impl Reserved {
    pub fn of(name: &str) -> Option<Self> {
        Some(match &*plain_name(name) {
            "apikey" | "apitoken" | "authtoken" | "accesstoken" | "privatetoken" | "authkey" => Self::ApiKey,
            "apiusername" | "apiuser" | "apiuserid" => Self::KeyOwner,
            "authorization" | "token" | "bearer" | "jwt" | "oauthtoken" | "clientsecret" => Self::Credential,
            "sudo" | "suas" | "runas" | "actas" | "onbehalfof" | "impersonate" | "impersonateuser"
            | "impersonategroup" | "impersonateuid" | "impersonateextra" => Self::OtherUser,
            "httpmethod" | "httpmethodoverride" | "methodoverride" | "restroute" => Self::Override,
            "method" if !name.starts_with(char::is_alphabetic) => Self::Override,
            _ => return None,
        })
    }

    fn danger(self) -> &'static str {
        match self {
            Self::ApiKey | Self::Credential => "could carry a credential",
            Self::KeyOwner | Self::OtherUser => "could name another user",
            Self::Override => "could change the request's method or route",
        }
    }
}

/// The name without case, punctuation, a leading `X-` or a trailing `[…]`, which frameworks variously ignore.
pub fn plain_name(name: &str) -> String {
    let name = name.trim_start_matches(|c: char| !c.is_alphanumeric());
    let name = name.split('[').next().unwrap_or_default().to_ascii_lowercase();
    let name = name.strip_prefix("x-").or(name.strip_prefix("x_")).unwrap_or(&name);
    name.chars().filter(char::is_ascii_alphanumeric).collect()
}

struct SafeKeys {
    credentials: Vec<String>,
    exceptions: Vec<Value>,
}

pub(super) fn compile<'a>(
    schema: &'a Map<String, Value>,
    value: &'a Value,
    _: Location,
) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>> {
    let credentials = match value {
        Value::Bool(true) => Some(Vec::new()),
        Value::Array(names) => names.iter().map(|name| name.as_str().map(plain_name)).collect(),
        _ => None,
    };
    let credentials = credentials.ok_or_else(|| ValidationError::schema("must be `true` or a list of names"))?;
    let exceptions = schema.get(SAFE_KEYS_EXCEPT).and_then(Value::as_array).cloned().unwrap_or_default();
    Ok(Box::new(SafeKeys { credentials, exceptions }))
}

impl SafeKeys {
    fn first_refused<'v>(&self, object: &'v Value) -> Option<(&'v str, Reserved)> {
        let own = |key| self.credentials.contains(&plain_name(key)).then_some(Reserved::Credential);
        let mut keys = object.as_object()?.keys().filter(|key| !self.exceptions.iter().any(|it| it == *key));
        keys.find_map(|key| Some((key.as_str(), Reserved::of(key).or_else(|| own(key))?)))
    }
}

impl<'i> Keyword<'i> for SafeKeys {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        let Some((key, reserved)) = self.first_refused(instance) else { return Ok(()) };
        let (key, danger) = (quoted(&clip(key, 40)), reserved.danger());
        Err(ValidationError::custom(format!("must not have the key {key}, which {danger}; leave it out")))
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        self.first_refused(instance).is_none()
    }
}
