//! What an operation's words suggest: whether it changes state, and whether it is too sensitive to import unasked.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::Lenient;
use crate::names::{among, words};
use crate::operation::Operation;

const READS: &str = "get list read fetch find search show retrieve view describe check is has count query lookup \
    download return watch browse compare";
const REMOVALS: &str = "delete remove destroy purge revoke erase wipe";
/// Verbs that are hardly ever the name of a thing.
const CHANGES: &str = "logout logoff signout signin login create add update edit modify reset cancel approve reject \
    publish unpublish enable disable activate deactivate send resend restart reboot shutdown execute exec connect \
    disconnect subscribe unsubscribe confirm accept decline regenerate rotate invalidate flush clear kill terminate \
    suspend unsuspend unlock unban unblock unfollow unarchive install uninstall rename submit toggle restore rollback \
    dismiss renew reload rerun retry insert save";
/// Verbs that also name things which are read: a merge, a release, a run.
const CHANGES_OR_THINGS: &str = "merge release run deploy build start stop pause resume trigger sync refresh lock close \
    open archive set mark move copy transfer invite join leave follow like vote ban block verify register upload import \
    apply assign pay refund generate upgrade migrate kick promote change";
/// Parameters by which one route does many things.
const SELECTORS: &str = "action act op operation cmd command do method";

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

    /// Words, or two run together, that mark any operation, and those that mark only a change.
    fn marks(self) -> (&'static str, &'static str) {
        match self {
            Self::Credentials => (
                "token password passwd passkey secret credential oauth oauth2 auth authentication login signin sso saml \
                 mfa 2fa totp otp keys apikey sshkey gpgkey deploykey accesskey privatekey keypair serviceaccount env \
                 envvar environmentvariable actionsvariable certificatesigning",
                "key session certificate email",
            ),
            Self::Roles => (
                "role rolebinding clusterrole permission privilege rbac acl iam authorization",
                "collaborator member membership team invite invitation grant owner ownership",
            ),
            Self::Billing => ("billing payment invoice payout refund creditcard", "charge checkout plan"),
            Self::Administration => (
                "admin administration administrator superuser sudo impersonate impersonation hook webhook exec proxy \
                 portforward podattach",
                "plugin protection runner backup transfer",
            ),
        }
    }
}

/// Every kind that the operation falls under.
pub fn sensitivities(operation: &Operation<'_>, changes_state: bool) -> Vec<Sensitive> {
    let route: Vec<_> = operation.constant_segments().flat_map(|segment| words(&segment)).collect();
    let labels = operation.spec.texts("tags").chain([operation.id()]).flat_map(words);
    let single: Vec<_> = route.iter().cloned().chain(labels).collect();
    let terms: Vec<_> = single.windows(2).map(<[String]>::concat).chain(single.iter().cloned()).collect();
    let holds = |list| terms.iter().any(|term| among(list, term) || among(list, term.trim_end_matches('s')));
    let is_on_accounts = route.last().is_some_and(|last| among("user users account accounts signup", last));
    // Under an issue or a thread, a subscription is to its news.
    let is_paid_for = holds("subscription") && !holds("issue repo thread topic notification");
    let changes_one =
        |kind| (kind == Sensitive::Roles && is_on_accounts) || (kind == Sensitive::Billing && is_paid_for);
    let applies = |kind: &Sensitive| {
        let (always, on_change) = kind.marks();
        holds(always) || (changes_state && (holds(on_change) || changes_one(*kind)))
    };
    Sensitive::ALL.into_iter().filter(applies).collect()
}

/// `read`, or one of the high-risk effects.
pub fn effect(operation: &Operation<'_>, parameters: &[&Value]) -> &'static str {
    let mut route = words(&operation.constant_segments().last().unwrap_or_default());
    // `log_out` and `signOut` are one word.
    route.extend(route.last_chunk::<2>().map(|pair| pair.concat()).filter(|pair| among(CHANGES, pair)));
    let id = words(operation.id());
    let says = |list| route.iter().chain(&id).any(|word| among(list, word));
    let is_safe_method = matches!(&*operation.method, "GET" | "HEAD");
    if is_safe_method && !looks_like_a_change(operation, &route, &id) && !parameters.iter().any(|it| selects_change(it))
    {
        "read"
    } else if operation.method == "DELETE" || says(REMOVALS) {
        "delete"
    } else if says("approve") {
        "approve"
    } else {
        "publish"
    }
}

fn is_change(word: &str) -> bool {
    among(CHANGES, word) || among(REMOVALS, word)
}

fn looks_like_a_change(operation: &Operation<'_>, route: &[String], id: &[String]) -> bool {
    let mut prose = ["summary", "description"].iter().flat_map(|key| operation.spec.text(key).split_whitespace());
    let opening = prose.next().map(words).unwrap_or_default().into_iter().next().unwrap_or_default();
    // "Updates" is a verb, unless it is what the route lists.
    let opening = opening.strip_suffix('s').filter(|_| !route.contains(&opening)).unwrap_or(&opening);
    let says_read = among(READS, opening) || id.iter().chain(route).any(|word| among(READS, word));
    let first_verb = id.iter().find(|word| among(READS, word) || is_change(word));
    let last = route.last().map_or("", String::as_str);
    // Generators put `get` before any route, so it does not outweigh a plain verb.
    is_change(last)
        || is_change(opening)
        || first_verb.is_some_and(|verb| is_change(verb))
        || (route.first().is_some_and(|word| is_change(word)) && !(says_read && last.ends_with('s')))
        || (among(CHANGES_OR_THINGS, last) && (opening == last || !says_read))
        || (!says_read && !last.ends_with('s') && route.iter().chain(id.first()).any(|it| among(CHANGES_OR_THINGS, it)))
}

fn selects_change(parameter: &Value) -> bool {
    let name = parameter.text("name").to_ascii_lowercase();
    let mut choices = parameter.texts("enum").chain(parameter.at("schema").texts("enum")).flat_map(words).peekable();
    let is_open = choices.peek().is_none() && (parameter.flag("required") || among("cmd command do", &name));
    let is_selector = parameter.text("in") != "header" && among(SELECTORS, &name);
    among(REMOVALS, &name)
        || (is_selector && (is_open || choices.any(|word| is_change(&word) || among(CHANGES_OR_THINGS, &word))))
}
