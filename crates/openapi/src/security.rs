//! How the app learns who is calling, and the parameters that would let a caller say otherwise.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use toolgate_manifest::{Reserved, SAFE_KEYS, plain_name as plain};

use crate::document::{Document, Lenient};
use crate::names::{among, words};
use crate::operation::Operation;

/// These names are in the form that `plain` gives.
const HEADERS: &str = "cookie host connection contentlength contentencoding acceptencoding expect keepalive te trailer \
    transferencoding upgrade method originalurl rewriteurl realip remoteuser user userid username asuser csrftoken";
/// A header with one of these words, or two run together, says who or where the caller is.
const CALLER_WORDS: &str = "tenant tenancy org organization organisation account role group permission scope user \
    username uid email login principal subject identity actor admin customer company workspace team project realm \
    namespace site store shop merchant partner owner member impersonate impersonation behalf auth authenticated \
    forwarded forward remote original originating ip host clientid clientcert";

pub struct Security {
    pub identity: Value,
    /// Whether the document has schemes, but none that a header can carry.
    pub is_guess: bool,
    /// The names in the document's schemes.
    declared: BTreeSet<String>,
    has_key_header: bool,
}

fn identifies_the_caller(header: &str) -> bool {
    let (plain, words) = (plain(header), words(header));
    let pairs = words.windows(2).map(<[String]>::concat);
    let mut terms = words.iter().cloned().chain(pairs).chain([plain.clone()]);
    let is_listed = |term: &str| among(CALLER_WORDS, term.strip_suffix("id").filter(|it| it.len() > 1).unwrap_or(term));
    among(HEADERS, &plain)
        || ["forwarded", "proxy"].iter().any(|start| plain.starts_with(start))
        || (plain != "useragent"
            && terms.any(|term| among(CALLER_WORDS, term.trim_end_matches('s')) || is_listed(&term)))
}

impl Security {
    pub fn of(document: &Document, operations: &[Operation<'_>]) -> Self {
        let root = &document.root;
        let declared = root.entries("securityDefinitions").chain(root.at("components").entries("securitySchemes"));
        let schemes: Vec<_> = declared.filter_map(|(name, it)| Some((name, document.resolve(it).ok()?))).collect();
        let requirements = operations.iter().map(|it| it.spec).chain([root]).flat_map(|it| it.list("security"));
        let used: BTreeSet<_> = requirements.filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
        let ranked = schemes.iter().filter_map(|(name, scheme)| Some((!used.contains(name), identity(scheme)?)));
        let chosen = ranked.min_by_key(|(is_unused, (rank, _))| (*is_unused, *rank)).map(|(_, (_, chosen))| chosen);
        let key_header = chosen.is_none().then(|| key_header(document, operations)).flatten();
        let (has_key_header, chosen) = (key_header.is_some(), chosen.or(key_header));

        let named = schemes.iter().map(|(_, scheme)| plain(scheme.text("name"))).filter(|name| !name.is_empty());
        Self {
            is_guess: chosen.is_none() && !schemes.is_empty(),
            identity: chosen.unwrap_or_else(|| with_scheme("Bearer")),
            declared: named.collect(),
            has_key_header,
        }
    }

    /// Whether a parameter could change the user, the route or the method.
    pub fn withholds(&self, location: &str, name: &str) -> bool {
        Reserved::of(name).is_some()
            || self.declared.contains(&plain(name))
            || (location == "header" && identifies_the_caller(name))
    }

    /// Whether a parameter is how the document has a caller sign in, which the upstream's identity stands in for.
    pub fn is_scheme(&self, location: &str, name: &str) -> bool {
        let is_owner = Reserved::of(name) == Some(Reserved::KeyOwner);
        let name = plain(name);
        let sent = plain(self.identity.at("header").as_str().unwrap_or("authorization"));
        self.declared.contains(&name) || (location == "header" && (name == sent || (self.has_key_header && is_owner)))
    }

    /// A schema for an object whose keys the caller chooses, which refuses the withheld names in any spelling.
    pub fn guard(&self) -> Value {
        let own: Vec<_> = self.declared.iter().filter(|name| Reserved::of(name).is_none()).collect();
        let description = "No key may name another user, a credential or another method.";
        json!({ "description": description, SAFE_KEYS: if own.is_empty() { json!(true) } else { json!(own) } })
    }
}

fn with_scheme(scheme: &str) -> Value {
    json!({ "type": "credential", "scheme": scheme })
}

fn with_header(header: &str) -> Value {
    json!({ "type": "credential", "header": header })
}

/// The lowest rank is best: a token before a password.
fn identity(scheme: &Value) -> Option<(u8, Value)> {
    let (name, http_scheme) = (scheme.text("name"), scheme.text("scheme").to_ascii_lowercase());
    let is_header = scheme.text("in") == "header";
    let is_no_credential = ["sudo", "otp", "impersonat", "user", "csrf"].iter().any(|word| plain(name).ends_with(word));
    match (scheme.text("type"), &*http_scheme) {
        ("oauth2" | "openIdConnect", _) | ("http", "bearer") => Some((0, with_scheme("Bearer"))),
        ("basic", _) | ("http", "basic") => Some((4, with_scheme("Basic"))),
        ("http", "token") => Some((1, with_scheme("Token"))),
        ("apiKey", _) if is_header && name.eq_ignore_ascii_case("authorization") => {
            // Only the prose can say which word goes before such a key.
            let prose = scheme.text("description");
            let is_quoted =
                |word: &&str| ['"', '\'', '`'].iter().any(|quote| prose.contains(&format!("{quote}{word}")));
            Some((1, with_scheme(["Bearer", "token", "Token"].into_iter().find(is_quoted).unwrap_or("Bearer"))))
        }
        ("apiKey", _) if is_header && !is_no_credential && !among(HEADERS, &plain(name)) => {
            Some((if plain(name).contains("key") || plain(name).contains("token") { 2 } else { 3 }, with_header(name)))
        }
        _ => None,
    }
}

/// Some documents declare their key as an ordinary header.
fn key_header(document: &Document, operations: &[Operation<'_>]) -> Option<Value> {
    let mut parameters = operations.iter().flat_map(|operation| operation.parameters(document).unwrap_or_default());
    let is_key = |it: &&Value| {
        it.text("in") == "header" && it.flag("required") && Reserved::of(it.text("name")) == Some(Reserved::ApiKey)
    };
    parameters.find(is_key).map(|parameter| with_header(parameter.text("name")))
}
