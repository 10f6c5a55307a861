//! Which operations are too sensitive to import unasked. A word with several meanings counts only in the right company.

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolgate_manifest::plain_name;

use crate::document::{Document, Lenient};
use crate::names::{among, brief, words};
use crate::operation::Operation;
use crate::prose::{clause, is_listed, mentions, object};
use crate::schema::Facets;
use crate::{effect, secrets, who_am_i};

/// At the start of a path these are about the server. Further on, as in `/campaigns/{id}/metrics`, they are data.
const SERVER_ROOTS: &str = "metrics prometheus management manage config configuration logs beans internal";
const PAYING: &str = "payment pay paid price pricing billing bill invoice currency purchase cart stripe trial tier";

/// The kinds of operation that are left out unless asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sensitive {
    Credentials,
    Roles,
    Billing,
    Administration,
}

impl Sensitive {
    pub const ALL: [Self; 4] = [Self::Credentials, Self::Roles, Self::Billing, Self::Administration];

    pub fn name(self) -> &'static str {
        match self {
            Self::Credentials => "credentials",
            Self::Roles => "roles",
            Self::Billing => "billing",
            Self::Administration => "administration",
        }
    }

    /// Words with one meaning, or two run together, that mark any operation, and those that mark only a change.
    fn marks(self) -> (&'static str, &'static str) {
        match self {
            Self::Credentials => (
                "password passwd passkey secret credential oauth oauth2 auth authentication login signin sso saml mfa \
                 2fa totp otp apikey sshkey gpgkey deploykey accesskey privatekey keypair serviceaccount env envvar \
                 environmentvariable actionsvariable certificatesigning kubeconfig accesstoken apitoken pat cipher",
                "",
            ),
            Self::Roles => (
                "rolebinding clusterrole permission privilege rbac acl iam authorization",
                "collaborator member membership invite invitation grant owner ownership",
            ),
            Self::Billing => ("billing payment invoice payout refund creditcard", ""),
            Self::Administration => (
                "admin administration administrator sysadmin superuser sudo impersonate impersonation hook webhook exec \
                 proxy portforward podattach actuator jolokia debug pprof expvar profiler dump heapdump threaddump \
                 configprop httpexchange httptrace logfile logger phpinfo serverstatus serverinfo backup sidekiq",
                "plugin",
            ),
        }
    }
}

/// A word with a sensitive meaning and harmless ones: a user's role or a rack's, a login session or a notebook's.
struct Ambiguous {
    word: &'static str,
    kind: Sensitive,
    marks_reads: bool,
    /// It is sensitive after one of these.
    after: &'static str,
    /// It is sensitive if the operation's descriptions, parameters or fields have one of these.
    beside: &'static str,
    /// Failing both, and with no other word before it, it is sensitive unless they have one of these. With `None`, it
    /// is so only if the document says nothing at all, and the path puts it under no other thing.
    unless: Option<&'static str>,
}

#[rustfmt::skip]
const AMBIGUOUS: &[Ambiguous] = &[
    Ambiguous { word: "role", kind: Sensitive::Roles, marks_reads: true,
        after: "user member group team org organization account custom cluster access security app application client \
                realm project workspace system global default directory database db guild tenant service",
        beside: "permission privilege rbac grant authorization accesscontrol",
        unless: Some("vlan rack device actor cast movie job salary") },
    Ambiguous { word: "token", kind: Sensitive::Credentials, marks_reads: true,
        after: "access api auth refresh id bearer personal user session service account app client csrf registration",
        beside: "authenticate authentication secret credential scope expire expiry expiration revoke bearer jwt",
        unless: Some("tokenize tokenizer erc20 nft blockchain wallet symbol decimal") },
    Ambiguous { word: "keys", kind: Sensitive::Credentials, marks_reads: true,
        after: "pgp tsig crypto secret signing encryption license stream host service account master user app client public",
        beside: "authenticate authentication secret credential ssh apikey revoke",
        unless: Some("translation locale redis keyvalue") },
    Ambiguous { word: "key", kind: Sensitive::Credentials, marks_reads: false,
        after: "pgp tsig crypto secret signing encryption license stream host service account master user app client public",
        beside: "authenticate authentication secret credential ssh apikey revoke rotate",
        unless: Some("translation locale redis keyvalue") },
    Ambiguous { word: "session", kind: Sensitive::Credentials, marks_reads: false,
        after: "user account me my browser active",
        beside: "login logout signin signout password authenticate authentication cookie revoke terminate credential",
        unless: None },
    Ambiguous { word: "certificate", kind: Sensitive::Credentials, marks_reads: false,
        after: "ssl tls client ca", beside: "ssl tls pem x509 privatekey", unless: Some("gift course student") },
    Ambiguous { word: "email", kind: Sensitive::Credentials, marks_reads: false,
        after: "user account me my profile preference primary verify change", beside: "", unless: None },
    Ambiguous { word: "team", kind: Sensitive::Roles, marks_reads: false,
        after: "", beside: "permission", unless: Some("league player match season discussion channel") },
    Ambiguous { word: "checkout", kind: Sensitive::Billing, marks_reads: false,
        after: "cart order basket", beside: PAYING, unless: Some("git branch commit repository book asset") },
    Ambiguous { word: "charge", kind: Sensitive::Billing, marks_reads: false,
        after: "customer application recurring", beside: PAYING, unless: Some("battery vehicle") },
    Ambiguous { word: "plan", kind: Sensitive::Billing, marks_reads: false,
        after: "account subscription customer", beside: PAYING, unless: None },
    Ambiguous { word: "subscription", kind: Sensitive::Billing, marks_reads: false,
        after: "account customer", beside: PAYING,
        unless: Some("issue repo thread topic notification label request channel event feed push watch") },
    Ambiguous { word: "protection", kind: Sensitive::Administration, marks_reads: false,
        after: "branch tag", beside: "", unless: Some("") },
    Ambiguous { word: "runner", kind: Sensitive::Administration, marks_reads: false,
        after: "action ci hosted", beside: "", unless: Some("race") },
    Ambiguous { word: "transfer", kind: Sensitive::Administration, marks_reads: false,
        after: "repo project domain", beside: "owner ownership account amount", unless: Some("playback file stock") },
    Ambiguous { word: "diagnostic", kind: Sensitive::Administration, marks_reads: true,
        after: "system server", beside: "", unless: Some("patient vehicle") },
];

/// What the document says of an operation beyond its path: its prose, its parameters and its fields.
fn details(document: &Document, operation: &Operation<'_>, parameters: &[&Value]) -> Vec<String> {
    let prose = ["summary", "description"].map(|key| brief(operation.spec.text(key), 200));
    let own = parameters.iter().filter(|it| it.text("in") == "query").map(|it| it.text("name"));
    let answers = operation.answers(document, |status| status.starts_with('2'));
    let answers: Vec<_> = answers.iter().map(|it| Facets::of(document, it.at("schema"))).collect();
    let answered = answers.iter().flat_map(Facets::properties).map(|(name, _)| &**name);
    let fields = operation.body_fields(document, parameters).into_iter().map(|(name, _)| name);
    prose.iter().map(String::as_str).chain(own).chain(fields).chain(answered).flat_map(words).collect()
}

impl Ambiguous {
    /// `names` are the path's segments, and then the labels that do not merely repeat the path's word.
    fn applies(&self, segments: &[Vec<String>], labels: &[Vec<String>], details: impl Fn() -> Vec<String>) -> bool {
        let is_word = |word: &String| word == self.word || (self.word != "key" && is_listed(self.word, word));
        let is_in_path = segments.iter().flatten().any(is_word);
        let names = if is_in_path { segments } else { labels };
        names.iter().enumerate().any(|(index, name)| {
            let Some(at) = name.iter().position(is_word) else { return false };
            let before = name.get(..at).and_then(<[_]>::last).filter(|word| !effect::is_verb(word));
            let parent = names.get(..index).and_then(<[_]>::last).filter(|_| is_in_path).and_then(|it| it.last());
            let (details, has_owner) = (details(), parent.is_some_and(|it| it.ends_with('s')));
            let has = |list| mentions(list, &details) || segments.iter().any(|segment| mentions(list, segment));
            before.or(parent).is_some_and(|word| is_listed(self.after, word))
                || has(self.beside)
                || (before.is_none() && self.unless.map_or(details.is_empty() && !has_owner, |list| !has(list)))
        })
    }
}

/// Every kind that the operation falls under.
pub fn kinds(document: &Document, operation: &Operation<'_>, parameters: &[&Value], is_change: bool) -> Vec<Sensitive> {
    let segments: Vec<_> = operation.constant_segments().map(|segment| words(&segment)).collect();
    if !is_change && who_am_i::is_about_the_caller(operation) {
        return Vec::new();
    }
    let labels: Vec<_> = operation.spec.texts("tags").chain([operation.id()]).map(words).collect();
    let named = [segments.concat(), words(operation.id())].concat();
    let holds = |list| mentions(list, &named) || labels.iter().any(|label| mentions(list, label));
    let details = LazyCell::new(|| details(document, operation, parameters));
    let summary = clause(operation.summary());
    let acted_on = object(&summary);
    let fields = if is_change { operation.body_fields(document, parameters) } else { Vec::new() };
    let sets = |list| fields.iter().any(|(name, _)| among(list, &plain_name(name)));
    let ends_in = |list| segments.last().and_then(|it| it.last()).is_some_and(|last| is_listed(list, last));

    let is_shown_otherwise = |kind| match kind {
        Sensitive::Credentials => {
            // The one session of an API is the caller's own login.
            let is_on_login = operation.root().is_some_and(|root| root == "session")
                && segments.last().is_some_and(|it| *it == ["session"]);
            let sets_password = sets("newpassword oldpassword currentpassword");
            acted_on.first().is_some_and(|it| is_listed("secret vault", it))
                || is_change && (is_on_login || sets_password || secrets::names_a_secret(acted_on))
        }
        // An account may also be a ledger's or a customer's.
        Sensitive::Roles => {
            let is_a_login = || details.is_empty() || mentions("password username login email role plan", &details);
            is_change && (ends_in("user signup") || (ends_in("account") && is_a_login()))
                || sets("isadmin issuperuser superuser sysadmin isstaff")
                || (is_change && acted_on.last().is_some_and(|it| is_listed("permission privilege", it)))
        }
        Sensitive::Billing => false,
        Sensitive::Administration => {
            operation.root().is_some_and(|root| among(SERVER_ROOTS, &plain_name(&root)))
                || (holds("export download") && holds("config configuration setting database db"))
                || summary.first().is_some_and(|verb| is_listed("impersonate", verb))
        }
    };
    let applies = |kind: &Sensitive| {
        let (always, on_change) = kind.marks();
        let mut ambiguous = AMBIGUOUS.iter().filter(|it| it.kind == *kind && (is_change || it.marks_reads));
        holds(always)
            || (is_change && holds(on_change))
            || ambiguous.any(|it| it.applies(&segments, &labels, || details.clone()))
            || is_shown_otherwise(*kind)
    };
    Sensitive::ALL.into_iter().filter(applies).collect()
}
