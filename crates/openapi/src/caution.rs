//! What an operation's words suggest: whether it changes state, and whether it is too sensitive to import unasked.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolgate_manifest::plain_name;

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
    dismiss renew reload rerun retry insert save mark unmark unassign unpin unstar unmute unlink unregister deregister \
    acknowledge ack abort finalize finalise fulfil fulfill withdraw redeem enqueue dequeue evict prune truncate expire \
    increment decrement provision deprovision initialize enroll unenroll upvote downvote upsert replace";
/// Verbs that also name things which are read: a merge, a release, a run.
const CHANGES_OR_THINGS: &str = "merge release run deploy build start stop pause resume trigger sync refresh lock \
    close open archive set mark move copy transfer invite join leave follow like vote ban block verify register upload \
    import apply assign pay refund generate upgrade migrate kick promote change ship checkout dispatch deliver \
    complete finish process purchase buy charge capture void claim reserve schedule snooze mute pin star attach detach \
    seed flag cleanup drop notify";
/// Verbs that change something once `re` stands before them, as do those of the lists above.
const REPEATED: &str = "index calculate calc compute cache queue scan crawl order play boot issue try load init name \
    balance train validate";
/// At the start of a path these are about the server. Further on, as in `/campaigns/{id}/metrics`, they are data.
const SERVER_ROOTS: &str = "metrics prometheus management manage config configuration logs beans internal";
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
                "token password passwd passkey secret credential oauth oauth2 auth authentication login signin sso \
                 saml mfa 2fa totp otp keys apikey sshkey gpgkey deploykey accesskey privatekey keypair serviceaccount \
                 env envvar environmentvariable actionsvariable certificatesigning",
                "key session certificate email",
            ),
            Self::Roles => (
                "role rolebinding clusterrole permission privilege rbac acl iam authorization",
                "collaborator member membership team invite invitation grant owner ownership",
            ),
            Self::Billing => ("billing payment invoice payout refund creditcard", "charge checkout plan"),
            Self::Administration => (
                "admin administration administrator superuser sudo impersonate impersonation hook webhook exec proxy \
                 portforward podattach actuator jolokia debug pprof expvar profiler diagnostic dump heapdump \
                 threaddump configprop httpexchange httptrace logfile logger phpinfo serverstatus serverinfo backup \
                 sidekiq",
                "plugin protection runner transfer",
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
    // Under an issue or a thread, a subscription means notifications and not billing.
    let is_paid_for = holds("subscription") && !holds("issue repo thread topic notification");
    let changes_one =
        |kind| (kind == Sensitive::Roles && is_on_accounts) || (kind == Sensitive::Billing && is_paid_for);
    let is_on_server = operation.root().is_some_and(|root| among(SERVER_ROOTS, &plain_name(&root)))
        || (holds("export download") && holds("config configuration setting database db"));
    let applies = |kind: &Sensitive| {
        let (always, on_change) = kind.marks();
        holds(always)
            || (*kind == Sensitive::Administration && is_on_server)
            || (changes_state && (holds(on_change) || changes_one(*kind)))
    };
    Sensitive::ALL.into_iter().filter(applies).collect()
}

/// `read`, or one of the high-risk effects.
pub fn effect(operation: &Operation<'_>, parameters: &[&Value]) -> &'static str {
    let mut route = verb_words(&operation.constant_segments().last().unwrap_or_default());
    // `log_out` and `signOut` are one word.
    route.extend(route.last_chunk::<2>().map(|pair| pair.concat()).filter(|pair| among(CHANGES, pair)));
    // FastAPI ends every id with the path and the method.
    let id = operation.id().strip_suffix("_get").filter(|id| id.contains('_')).unwrap_or(operation.id());
    let id = verb_words(id);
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

/// `re-index` is one word.
fn verb_words(text: &str) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    for word in words(text) {
        match joined.last_mut().filter(|last| *last == "re") {
            Some(prefix) => prefix.push_str(&word),
            None => joined.push(word),
        }
    }
    joined
}

fn is_change(word: &str) -> bool {
    let repeats = |verb| [CHANGES, CHANGES_OR_THINGS, REPEATED].iter().any(|list| among(list, verb));
    among(CHANGES, word) || among(REMOVALS, word) || (word != "remark" && word.strip_prefix("re").is_some_and(repeats))
}

/// Whether a word that may be a thing leads as a verb: "Ship the order" and `shipOrder`, but not "Build logs".
fn is_command(phrase: &[String], route: &[String], says_read: bool) -> bool {
    let [first, next, ..] = phrase else { return false };
    let is_verb = among(CHANGES_OR_THINGS, first.strip_suffix('s').unwrap_or(first)) || among(CHANGES_OR_THINGS, first);
    let is_listed = first.ends_with('s') || route.contains(&format!("{first}s"));
    let is_object = !next.ends_with('s') && !among("info detail by of for id history summary log", next);
    is_verb && (among("a an the all this", next) || (is_object && !is_listed && !says_read))
}

fn looks_like_a_change(operation: &Operation<'_>, route: &[String], id: &[String]) -> bool {
    let prose = ["summary", "description"].iter().flat_map(|key| operation.spec.text(key).split_whitespace());
    let prose: Vec<_> = prose.take(2).flat_map(verb_words).collect();
    let opening = prose.first().cloned().unwrap_or_default();
    // "Updates" is a verb, unless it is what the route lists.
    let opening = opening.strip_suffix('s').filter(|_| !route.contains(&opening)).unwrap_or(&opening);
    let says_read = among(READS, opening) || id.iter().any(|word| among(READS, word))
        // At the end of a name such as `set-read`, the word is a state and not a verb.
        || route.iter().enumerate().any(|(at, word)| among(READS, word) && (at == 0 || word != "read"));
    let first_verb = id.iter().find(|word| among(READS, word) || is_change(word));
    let last = route.last().map_or("", String::as_str);
    // Generators put `get` before any route, so it does not outweigh a plain verb.
    is_change(last)
        || is_change(opening)
        || is_command(&prose, route, says_read)
        || is_command(id, route, says_read)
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
