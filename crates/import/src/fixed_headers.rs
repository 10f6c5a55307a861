//! Headers that every imported tool sends with one value, such as a tenant's id. None may be a secret or name a user.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_manifest::{Reserved, check_constant_header, plain_name};

use crate::ImportError;
use crate::names::{among, words};

const SECRET_ENDINGS: &str =
    "key token secret password passwd credential auth authorization signature session cookie jwt";
const USER_WORDS: &str = "user userid username uid email login principal subject actor impersonate behalf";

/// Values by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FixedHeaders(IndexMap<String, String>);

/// Many apps cannot tell `_` from `-` in a header's name.
fn is_same(one: &str, other: &str) -> bool {
    one.replace('_', "-").eq_ignore_ascii_case(&other.replace('_', "-"))
}

/// Why this header cannot be fixed. It never repeats the value.
fn objection(name: &str, value: &str, identity: &Value) -> Option<String> {
    let (plain, words) = (plain_name(name), words(name));
    let is_secret = |word: &String| SECRET_ENDINGS.split(' ').any(|end| word.trim_end_matches("id").ends_with(end));
    let is_identity = identity.get("header").and_then(Value::as_str).is_some_and(|header| is_same(header, name));
    let reserved = Reserved::of(name);
    if is_identity || matches!(reserved, Some(Reserved::ApiKey | Reserved::Credential)) || words.iter().any(is_secret) {
        Some(format!(
            "header `{name}` looks like a credential, and a manifest holds no secrets; name it in the upstream's \
             `identity`, and store each user's own with `toolgate user credential`"
        ))
    } else if matches!(reserved, Some(Reserved::KeyOwner | Reserved::OtherUser))
        || (plain != "useragent" && words.iter().any(|word| among(USER_WORDS, word)))
    {
        Some(format!("header `{name}` would make every caller one user; leave that to the upstream's `identity`"))
    } else if plain == "contenttype" {
        Some(format!("header `{name}` follows from each operation's body; remove it"))
    } else {
        check_constant_header(name, value).err().map(|error| error.to_string())
    }
}

/// The end of a sentence that says how to send a header that is never an argument, if it can be fixed.
pub(crate) fn offer(location: &str, name: &str, identity: &Value) -> Option<String> {
    let can_be_fixed = location == "header" && objection(name, "", identity).is_none();
    can_be_fixed.then(|| format!("; give it a fixed value with --header {name}=VALUE"))
}

impl FixedHeaders {
    /// Each is `NAME=VALUE`. No error repeats one, which by mistake may hold a secret.
    pub fn parse(pairs: &[String]) -> Result<Self, ImportError> {
        let mut headers = Self::default();
        for pair in pairs {
            let split = pair.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
            let is_whole = |(name, value): &(&str, &str)| !name.is_empty() && !name.contains(':') && !value.is_empty();
            let Some((name, value)) = split.filter(is_whole) else {
                return Err(ImportError("write each --header as NAME=VALUE, such as X-Tenant-ID=acme".to_owned()));
            };
            if headers.get(name).is_some() {
                return Err(ImportError(format!("--header gives `{name}` twice; keep one")));
            }
            headers.0.insert(name.to_owned(), value.to_owned());
        }
        Ok(headers)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&String> {
        self.0.iter().find(|(fixed, _)| is_same(fixed, name)).map(|(_, value)| value)
    }

    pub(crate) fn check(&self, identity: &Value) -> Result<(), ImportError> {
        let first = self.0.iter().find_map(|(name, value)| objection(name, value, identity));
        first.map_or(Ok(()), |why| Err(ImportError(why)))
    }

    /// The headers that `earlier` lacks, or has with another value.
    pub(crate) fn changed_since(&self, earlier: &Self) -> Self {
        let changed = self.0.iter().filter(|(name, value)| earlier.get(name) != Some(value));
        Self(changed.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    pub(crate) fn overruled_by(mut self, newer: &Self) -> Self {
        self.0.retain(|name, _| newer.get(name).is_none());
        self.0.extend(newer.0.clone());
        self
    }

    /// Writes them into a request template, in place of any other value.
    pub(crate) fn set_in(&self, request: &mut serde_json::Map<String, Value>) {
        for (name, value) in &self.0 {
            if let Value::Object(headers) = request.entry("headers").or_insert(json!({})) {
                headers.retain(|other, _| other == name || !is_same(other, name));
                headers.insert(name.clone(), value.replace('$', "$$").into());
            }
        }
    }
}
