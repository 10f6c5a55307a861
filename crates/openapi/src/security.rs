//! How the app learns who is calling, and the parameters that would let a caller say otherwise.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::document::{Document, Lenient};
use crate::names::among;
use crate::operation::Operation;

/// All lists hold names as `plain` gives them.
const CREDENTIALS: &str = "apikey apitoken authtoken accesstoken privatetoken authkey";
const OTHER_IDENTITY: &str = "authorization token bearer jwt oauthtoken clientsecret sudo suas runas actas impersonate \
    impersonateuser impersonategroup impersonateuid impersonateextra onbehalfof";
/// Beside a key that a document declares as an ordinary header, these name its owner.
const KEY_OWNERS: &str = "apiusername apiuser apiuserid";
const OVERRIDES: &str = "httpmethod httpmethodoverride methodoverride restroute";
const HEADERS: &str = "cookie host connection contentlength contentencoding acceptencoding expect keepalive te trailer \
    transferencoding upgrade method originalurl rewriteurl realip remoteuser user userid username asuser csrftoken";

pub struct Security {
    pub identity: Value,
    /// Whether the document has schemes, but none that a header can carry.
    pub is_guess: bool,
    withheld: BTreeSet<String>,
    /// The names in the document's schemes.
    declared: BTreeSet<String>,
    has_key_header: bool,
}

/// Without case, punctuation, an `X-` before or a `[…]` after, which frameworks variously ignore.
fn plain(name: &str) -> String {
    let name = name.split('[').next().unwrap_or_default().to_ascii_lowercase();
    let name = name.strip_prefix("x-").or(name.strip_prefix("x_")).unwrap_or(&name);
    name.chars().filter(char::is_ascii_alphanumeric).collect()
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
        let known = [CREDENTIALS, OTHER_IDENTITY, KEY_OWNERS, OVERRIDES].into_iter().flat_map(|list| list.split(' '));
        Self {
            is_guess: chosen.is_none() && !schemes.is_empty(),
            identity: chosen.unwrap_or_else(|| with_scheme("Bearer")),
            withheld: known.map(str::to_owned).chain(named.clone()).collect(),
            declared: named.collect(),
            has_key_header,
        }
    }

    /// Whether a parameter could change the user, the route or the method.
    pub fn withholds(&self, place: &str, name: &str) -> bool {
        let plain = plain(name);
        let is_header =
            |plain: &str| among(HEADERS, plain) || plain.starts_with("forwarded") || plain.starts_with("proxy");
        self.withheld.contains(&plain)
            || (plain == "method" && !name.starts_with(char::is_alphabetic))
            || (place == "header" && is_header(&plain))
    }

    /// Whether a parameter is how the document has a caller sign in, which the upstream's identity stands in for.
    pub fn is_scheme(&self, place: &str, name: &str) -> bool {
        let name = plain(name);
        let sent = plain(self.identity.at("header").as_str().unwrap_or("authorization"));
        self.declared.contains(&name)
            || (place == "header" && (name == sent || (self.has_key_header && among(KEY_OWNERS, &name))))
    }

    /// A schema for an object whose keys the caller chooses, which refuses the withheld names in any spelling.
    pub fn guard(&self) -> Value {
        let spelt = |name: &str| name.chars().map(|c| format!("[{c}{}][-_. ]?", c.to_ascii_uppercase())).collect();
        let names: Vec<String> = self.withheld.iter().map(|name| spelt(name)).collect();
        let pattern = format!("^([-_. ]*([xX][-_])?({})|[-_. ]+{})(\\[|$)", names.join("|"), spelt("method"));
        let description = "No key may name another user, a credential or another method.";
        json!({ "description": description, "propertyNames": { "not": { "pattern": pattern } } })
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
    let is_key =
        |it: &&Value| it.text("in") == "header" && it.flag("required") && among(CREDENTIALS, &plain(it.text("name")));
    parameters.find(is_key).map(|parameter| with_header(parameter.text("name")))
}
