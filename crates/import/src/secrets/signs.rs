//! The signs by which a document shows that one field holds a secret.

use serde_json::Value;
use toolgate_secrets::is_secret_name;

use crate::document::Lenient;
use crate::names::{among, words};
use crate::prose::{clause, is_listed, mentions, subject};
use crate::schema::Facets;

/// Names of secrets that the gate does not hide unasked, since without a schema they are too often something else.
const WORDS: &str = "dsn salt auth htpasswd dockerconfig dockerconfigjson dockercfg keystore keytab pan passwort";
/// Nouns that are such a name after one of these words.
const QUALIFIED: [(&str, &str); 10] = [
    (
        "key",
        "sign integration unlock sdk mobile service ssl tls ca ingest ingestion aes crypto deploy root security \
         enrollment registration rss feed host secondary",
    ),
    ("code", "invite invitation epp"),
    ("api", "bot"),
    ("link", "invite invitation reset magic"),
    ("url", "webhook hook reset magic"),
    ("hook", "deploy build web"),
    ("string", "connection conn community"),
    ("value", "hashed salted encrypted decrypted"),
    ("info", "auth"),
    ("header", "auth"),
];
/// A name that ends in one of these says something about a secret, and does not hold it.
const ABOUT: &str = "id uid uuid name label title description type kind mode method status state at on date time path \
    file ref count length policy scope version prefix suffix hint endpoint provider namespace format algorithm var";
const FLAGS: &str = "is has use can allow require requires enable show";
const WARNINGS: [&str; 17] = [
    "not be shared",
    "anyone with this",
    "grants access",
    "unredacted",
    "key file content",
    "keep it secret",
    "keep this secret",
    "kept secret",
    "considered a credential",
    "considered a secret",
    "as a secret",
    "like a password",
    "is sensitive",
    "containing credentials",
    "shown once",
    "only shown on",
    "shown only once",
];
/// Parts of the name of an extension, such as `x-sensitive` or `x-ms-secret`.
const MARKS: &str = "secret sensitive password redact redacted mask masked encrypted confidential credential";

/// What the object around a field is.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Holder {
    #[default]
    Other,
    /// Such as an API key, whose `key` or `value` is the secret.
    Credential,
    /// A name and a value, such as an environment variable. Programs are given their secrets that way.
    Variable,
}

impl Holder {
    pub fn named(words: &[String]) -> Self {
        match words {
            [.., last] if is_listed("env envvar dotenv", last) => Self::Variable,
            [.., of, last] if is_listed("var variable", last) && among("env environment config ci", of) => {
                Self::Variable
            }
            [.., of, last] if last == "headers" && among("http custom additional extra", of) => Self::Variable,
            _ if names_a_secret(words) => Self::Credential,
            _ => Self::Other,
        }
    }
}

pub enum Sign {
    /// Any field of this name is a secret.
    Name,
    /// The field is one where it stands.
    Place,
    /// It is a map, whose values are.
    Values,
}

pub fn names_a_secret(words: &[String]) -> bool {
    let is_further = match words {
        [.., last] if among(WORDS, last) => true,
        [.., before, last] => QUALIFIED.iter().any(|(noun, list)| is_listed(noun, last) && among(list, before)),
        _ => false,
    };
    (is_further || is_secret_name(&words.join("_"))) && !words.first().is_some_and(|first| among(FLAGS, first))
}

fn is_marked(schema: &Value) -> bool {
    let is_mark = |(key, value): (&String, &Value)| {
        key.starts_with("x-") && (*value == true || *value == "true") && mentions(MARKS, &words(key))
    };
    let is_starred = |it: &str| it.len() > 3 && it.chars().all(|c| "*•".contains(c)) || it.contains("REDACTED");
    among("password secret", schema.text("format"))
        || schema.flag("writeOnly")
        || schema.as_object().into_iter().flatten().any(is_mark)
        || schema.texts("examples").chain(schema.at("example").as_str()).any(is_starred)
}

/// A field of an answer, with what is around it.
pub struct Field<'a> {
    pub name: &'a str,
    pub facets: &'a Facets<'a>,
    /// The object that it is in.
    pub around: &'a Facets<'a>,
    pub holder: Holder,
    /// Whether the operation is on settings, where a key is usually another service's.
    pub is_setting: bool,
}

impl Field<'_> {
    pub fn sign(&self) -> Option<Sign> {
        let (facets, name) = (self.facets, words(self.name));
        let last = name.last().map_or("", String::as_str);
        let is_only = |list| facets.types().next().is_some() && facets.types().all(|it| among(list, it));
        if is_only("boolean") || facets.0.iter().any(|it| it.get("enum").is_some()) && !facets.has_type("object") {
            return None;
        }
        if facets.0.iter().any(|it| is_marked(it)) {
            return Some(Sign::Place);
        }
        let has_members = facets.properties().next().is_some()
            || facets.map_values().any(|it| it.get("$ref").or(it.get("properties")).is_some());
        if has_members || facets.text("format").starts_with("date") {
            return None;
        }
        if (facets.has_type("integer") || facets.has_type("number")) && !facets.has_type("string") {
            return among("pin otp passcode password", last).then_some(Sign::Name);
        }
        let description = facets.text("description");
        let (clause, all) = (clause(description), words(&description.chars().take(400).collect::<String>()));
        let about = subject(&clause);
        if among("token key", last) && mentions("page paging pagination cursor", &all) {
            return None;
        }
        if names_a_secret(&name) {
            let is_named = last == "key" && about.last().is_some_and(|word| among("identifier id name", word));
            return (!is_named).then_some(Sign::Name);
        }
        if self.opens_variables(&name) {
            let is_map = facets.has_type("object") || facets.map_values().next().is_some();
            let is_list = facets.has_type("array") && last != "headers";
            return if is_map { Some(Sign::Values) } else { is_list.then_some(Sign::Place) };
        }
        if is_listed(ABOUT, last) || name.first().is_some_and(|first| among(FLAGS, first)) {
            return None;
        }
        let lower = description.to_lowercase();
        let is_secret = names_a_secret(about) && !mentions("whether if true page paging pagination", &clause)
            || WARNINGS.iter().any(|warning| lower.contains(warning))
            || (last == "key" && self.is_a_secret_key(&name, &all))
            || (name.len() == 1
                && is_listed("value", last)
                && (self.holder != Holder::Other || self.may_be_concealed()))
            || (self.holder == Holder::Credential
                && (among("data hash sha1 code plaintext raw", last) || mentions("token secret password", about)))
            || (last == "url" && self.name.len() == 3 && mentions("webhook", about));
        is_secret.then_some(Sign::Place)
    }

    /// Whether the field holds environment variables, or the headers of a request that the app makes.
    pub fn opens_variables(&self, name: &[String]) -> bool {
        let has_url = || self.around.properties().any(|(other, _)| among("url uri endpoint", &other.to_lowercase()));
        Holder::named(name) == Holder::Variable
            || (name == ["environment"] && self.facets.map_values().next().is_some())
            || (name == ["headers"] && (self.holder == Holder::Variable || has_url()))
    }

    fn is_a_secret_key(&self, name: &[String], description: &[String]) -> bool {
        const NAMING: &str = "public pgp gpg sort primary foreign partition shard cache group project label tag name \
            translation message locale setting config field object identifier select shortcut";
        let is_in_place = self.holder == Holder::Credential || (self.is_setting && name.len() > 1);
        let is_described = mentions("secret authenticate authentication authorize credential", description);
        // An account's two keys, unlike a table's primary key.
        let has_twin = || self.around.properties().any(|(other, _)| words(other) == ["secondary", "key"]);
        (name == ["primary", "key"] && has_twin())
            || (is_in_place || is_described)
                && !mentions(NAMING, name)
                && !mentions("public identifier select", description)
    }

    /// Whether another field says if this `value` is a secret, as `is_secret` or `type: CONCEALED` do.
    fn may_be_concealed(&self) -> bool {
        const STATES: &str = "secret sensitive masked secured secure concealed encrypted password";
        self.around.properties().any(|(name, schema)| {
            let is_flag = schema.text("type") == "boolean" && mentions(STATES, &words(name));
            is_flag || schema.texts("enum").any(|choice| among(STATES, &choice.to_lowercase()))
        })
    }
}
