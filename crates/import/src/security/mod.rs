//! How the app learns who is calling, and the parameters that would let a caller say otherwise.

mod parameters;

use std::collections::{BTreeSet, HashMap};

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
    /// Whether the document has schemes, but none that a header or the query can carry.
    pub is_guess: bool,
    /// The key of the query that carries the credential, if the document has no header for it.
    pub query_key: Option<String>,
    /// The location and name of each scheme that operations require together with the identity.
    pub unsent: Vec<(String, String)>,
    /// The location of each name under which the document takes the user's own key.
    keys: HashMap<String, String>,
    widespread: HashMap<String, usize>,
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
        let ranked = schemes.iter().filter_map(|(name, scheme)| Some((*name, identity(scheme)?)));
        let chosen = ranked.min_by_key(|(name, (rank, _))| (!used.contains(name), *rank));
        let key_header = chosen.is_none().then(|| key_header(document, operations)).flatten();
        let in_query = schemes.iter().filter(|(_, it)| it.text("in") == "query" && is_key(it));
        let query_key = in_query.min_by_key(|(_, it)| !plain(it.text("name")).contains("token"));
        let query_key = query_key.filter(|_| chosen.is_none() && key_header.is_none());

        let own = chosen.as_ref().map(|(name, _)| *name).or(query_key.map(|(name, _)| *name));
        let further = own.map(|own| further_schemes(root, operations, own)).unwrap_or_default();
        let unsent = schemes.iter().filter(|(name, _)| further.contains(name.as_str()));
        let keys = schemes.iter().filter(|(name, it)| {
            is_key(it) && !further.contains(name.as_str()) && (query_key.is_none() || Some(*name) == own)
        });
        let named = schemes.iter().map(|(_, scheme)| plain(scheme.text("name"))).filter(|name| !name.is_empty());
        let declared: BTreeSet<_> = named.collect();
        let mut locations = HashMap::new();
        for (_, scheme) in keys {
            let location = locations.entry(plain(scheme.text("name"))).or_insert(scheme.text("in").to_owned());
            if scheme.text("in") == "query" {
                "query".clone_into(location);
            }
        }
        Self {
            is_guess: own.is_none() && key_header.is_none() && !schemes.is_empty(),
            has_key_header: key_header.is_some(),
            identity: chosen.map(|(_, (_, it))| it).or(key_header).unwrap_or_else(|| with_scheme("Bearer")),
            query_key: query_key.map(|(_, scheme)| scheme.text("name").to_owned()),
            unsent: unsent
                .map(|(name, it)| (it.text("in").into(), it.at("name").as_str().unwrap_or(name).into()))
                .collect(),
            widespread: parameters::widespread(document, operations, |name| declared.contains(&plain(name))),
            keys: locations,
            declared,
        }
    }

    /// Whether a parameter could change the user, the route or the method.
    pub fn withholds(&self, location: &str, name: &str) -> bool {
        Reserved::of(name).is_some()
            || self.declared.contains(&plain(name))
            || (location == "header" && identifies_the_caller(name))
    }

    /// Whether this is the very header that the identity sets.
    pub fn is_identity(&self, location: &str, name: &str) -> bool {
        location == "header"
            && name.eq_ignore_ascii_case(self.identity.at("header").as_str().unwrap_or("authorization"))
    }

    /// Whether a parameter is a further part of signing in, such as a second key or the user that a key belongs to.
    pub fn is_further_part(&self, location: &str, name: &str) -> bool {
        let is_owner = self.has_key_header && location == "header" && Reserved::of(name) == Some(Reserved::KeyOwner);
        let name = plain(name);
        is_owner || (self.declared.contains(&name) && !self.keys.contains_key(&name))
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

/// Some documents declare `Sudo` or a one-time code as a key.
fn is_key(scheme: &Value) -> bool {
    let name = plain(scheme.text("name"));
    let is_no_credential =
        ["sudo", "otp", "impersonat", "user", "username", "csrf"].iter().any(|it| name.ends_with(it));
    scheme.text("type") == "apiKey" && !is_no_credential
}

/// The schemes that some operation requires together with `own`, having no way to do without them.
fn further_schemes<'a>(root: &'a Value, operations: &[Operation<'a>], own: &str) -> BTreeSet<&'a str> {
    let least = operations.iter().filter_map(|operation| {
        let ways = if operation.spec.get("security").is_some() { operation.spec } else { root }.list("security");
        ways.iter().filter_map(Value::as_object).filter(|way| way.contains_key(own)).min_by_key(|way| way.len())
    });
    least.flat_map(|way| way.keys()).map(String::as_str).filter(|name| *name != own).collect()
}

/// The lowest rank is best: a token before a password.
fn identity(scheme: &Value) -> Option<(u8, Value)> {
    let (name, http_scheme) = (scheme.text("name"), scheme.text("scheme").to_ascii_lowercase());
    let is_header = scheme.text("in") == "header";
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
        ("apiKey", _) if is_header && is_key(scheme) && !among(HEADERS, &plain(name)) => {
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
