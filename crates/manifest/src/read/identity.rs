//! Reads an upstream's `identity`.

use http::HeaderName;
use url::Url;

use super::field::{Field, Keys};
use super::model::key_variable;
use crate::template::steers_the_request;
use crate::{Identity, Impersonation, OauthClient, OperatorCredential, is_loopback};

/// Of every type.
const KEYS: [&str; 13] = [
    "scheme",
    "header",
    "audience",
    "authorize_url",
    "token_url",
    "client_id",
    "client_secret",
    "client_secret_in",
    "scopes",
    "credential",
    "credential_header",
    "never",
    "because",
];

/// `app` is the upstream's own URL, unless that has a mistake.
pub(super) fn read(field: Field<'_>, app: Option<&Url>) -> Option<Identity> {
    type Reader<'r> = &'r dyn Fn(&mut Keys<'_>) -> Option<Identity>;
    let types: [(&str, Reader); 6] = [
        ("credential", &credential),
        ("assertion", &assertion),
        ("oauth", &|keys| oauth(keys, app)),
        ("impersonate", &impersonate),
        ("shared", &shared),
        ("none", &|_| Some(Identity::None)),
    ];
    if field.node.entries().is_empty() {
        return field.must_be("a mapping with a `type`, such as `{ type: credential, scheme: Bearer }`");
    }
    field.mapping(|keys| {
        let Some(read) = keys.required("type").and_then(|field| field.one_of(&types)) else {
            // If the type is unknown, accept the keys of every type.
            for key in KEYS {
                keys.optional(key);
            }
            return None;
        };
        read(keys)
    })
}

fn credential(keys: &mut Keys<'_>) -> Option<Identity> {
    let (header, scheme) = header_and_scheme(keys, "header");
    Some(Identity::Credential { header, scheme })
}

fn assertion(keys: &mut Keys<'_>) -> Option<Identity> {
    Some(Identity::Assertion { audience: keys.required("audience")?.text()? })
}

fn oauth(keys: &mut Keys<'_>, app: Option<&Url>) -> Option<Identity> {
    let [authorize_url, token_url] =
        ["authorize_url", "token_url"].map(|key| keys.required(key).and_then(|field| endpoint(field, app)));
    let client_id = keys.required("client_id").and_then(Field::text);
    let secret_variable = keys.optional("client_secret").and_then(|field| key_variable(field, "secret", "gating"));
    let places = [("header", false), ("body", true)];
    let secret_in_body = keys.optional("client_secret_in").and_then(|field| field.one_of(&places)).unwrap_or(false);
    let scopes = keys.optional("scopes").and_then(scopes).unwrap_or_default();
    let (authorize_url, token_url, client_id) = (authorize_url?, token_url?, client_id?);
    let client = OauthClient { authorize_url, token_url, client_id, secret_variable, secret_in_body, scopes };
    Some(Identity::Oauth(client.into()))
}

fn impersonate(keys: &mut Keys<'_>) -> Option<Identity> {
    let credential = operator_credential(keys, "credential_header");
    let header = keys.required("header").and_then(|field| match header_name(field)? {
        name if ["authorization", "cookie"].contains(&&*name) || credential.iter().any(|it| it.header == name) => {
            field.must_be("the header that takes the user's name, such as `Sudo`, and not the credential's own")
        }
        name => Some(name),
    });
    let never = keys.required("never").and_then(|field| match field.list(Field::text)? {
        none if none.is_empty() => field.must_be("a list that has at least the credential's own account"),
        accounts => Some(accounts),
    });
    Some(Identity::Impersonate(Impersonation { credential: credential?, header: header?, never: never? }))
}

fn shared(keys: &mut Keys<'_>) -> Option<Identity> {
    let (credential, because) = (operator_credential(keys, "header"), keys.required("because").and_then(Field::text));
    Some(Identity::Shared { credential: credential?, because: because? })
}

fn operator_credential(keys: &mut Keys<'_>, header_key: &'static str) -> Option<OperatorCredential> {
    let variable = keys.required("credential").and_then(|field| key_variable(field, "credential", "gating"));
    let (header, scheme) = header_and_scheme(keys, header_key);
    Some(OperatorCredential { variable: variable?, header, scheme })
}

fn header_and_scheme(keys: &mut Keys<'_>, header_key: &'static str) -> (String, Option<String>) {
    let scheme = keys.optional("scheme").and_then(token);
    match keys.optional(header_key).and_then(header_name) {
        Some(header) => (header, scheme),
        None => ("authorization".to_owned(), scheme.or(Some("Bearer".into()))),
    }
}

fn header_name(field: Field<'_>) -> Option<String> {
    match token(field)?.to_ascii_lowercase() {
        name if steers_the_request(&name) || name == "content-type" => {
            field.must_be("a header for credentials, such as `X-Api-Key`")
        }
        name => Some(name),
    }
}

/// A scheme and a header's name have the same grammar.
fn token(field: Field<'_>) -> Option<String> {
    let text = field.text()?;
    if HeaderName::try_from(&text).is_ok() { Some(text) } else { field.must_be("one word of letters, digits and `-`") }
}

/// It may have a query, in which some servers take options. Only an app that is itself on `http` may use that.
fn endpoint(field: Field<'_>, app: Option<&Url>) -> Option<Url> {
    let is_safe = |url: &Url| match url.scheme() {
        "http" => is_loopback(url) || app.is_none_or(|app| app.scheme() == "http"),
        scheme => scheme == "https",
    };
    let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
    let url = Url::parse(&field.text()?).ok().filter(is_safe).filter(is_plain);
    url.or_else(|| field.must_be("a full `https://` URL, with no user name, password or `#`"))
}

pub(super) fn scopes(field: Field<'_>) -> Option<Vec<String>> {
    field.list(|item| match item.text()? {
        scope if scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte)) => Some(scope),
        _ => item.must_be("a list of single words, such as `[profile, email]`"),
    })
}
