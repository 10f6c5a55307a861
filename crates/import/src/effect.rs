//! Whether an operation changes state, by its method, its words and its parameters.

use serde_json::Value;

use crate::document::Lenient;
use crate::names::{among, words};
use crate::operation::Operation;
use crate::prose::{ARTICLES, clause, mentions};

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
    increment decrement provision deprovision initialize enroll unenroll upvote downvote upsert replace halt \
    wake skip";
/// Verbs that also name things which are read: a merge, a release, a run.
const CHANGES_OR_THINGS: &str = "merge release run deploy build start stop pause resume trigger sync refresh lock \
    close open archive set mark move copy transfer invite join leave follow like vote ban block verify register upload \
    import apply assign pay refund generate upgrade migrate kick promote change ship checkout dispatch deliver \
    complete finish process purchase buy charge capture void claim reserve schedule snooze mute pin star attach detach \
    seed flag cleanup drop notify";
/// Verbs that change something once `re` stands before them, as do those of the lists above.
const REPEATED: &str = "index calculate calc compute cache queue scan crawl order play boot issue try load init name \
    balance train validate check announce";
/// Verbs that are taken for a change only before an article, as in "Share a file".
const BEFORE_AN_ARTICLE: &str = "share unshare initiate post put patch make turn switch grant give hide unhide link book order \
    place record log store write push pull clone fork duplicate wake boot launch call dial ring play skip \
    rate report resolve reopen request recover repair revert undo extend resize scale increase decrease raise lower \
    bump swap reorder sort tag untag label favorite favourite bookmark opt sign issue mint burn bind \
    unbind pair unpair mount unmount eject empty trash discard commit amend end exit quit halt interrupt abandon \
    forward reply answer comment email print broadcast announce allow deny permit authorize deauthorize consume";
/// What a POST that only reads is called.
const QUERIES: &str = "search query list get find lookup fetch retrieve count scroll facet filter describe \
    autocomplete suggest recommend discover aggregate explain";
/// What a description says of a parameter that only shapes the answer.
const SHAPING: &str = "filter return returned include included exclude excluded response result output show only \
    search sort";
/// Parameters by which one route does many things.
const SELECTORS: &str = "action act op operation cmd cmnd command do method";

/// `read`, or one of the high-risk effects.
pub fn of(operation: &Operation<'_>, parameters: &[&Value]) -> &'static str {
    let (route, id) = naming_words(operation);
    let only_reads = operation.is_safe_method()
        && !looks_like_a_change(operation, &route, &id)
        && !parameters.iter().any(|it| selects_change(it));
    if only_reads { "read" } else { of_change(operation) }
}

/// The high-risk effect of an operation that is taken for a change.
pub fn of_change(operation: &Operation<'_>) -> &'static str {
    let (route, id) = naming_words(operation);
    let says = |list| route.iter().chain(&id).any(|word| among(list, word));
    if operation.method == "DELETE" || says(REMOVALS) {
        "delete"
    } else if says("approve") {
        "approve"
    } else {
        "publish"
    }
}

/// The words of the path's last segment, and of the id.
fn naming_words(operation: &Operation<'_>) -> (Vec<String>, Vec<String>) {
    let mut route = verb_words(&operation.constant_segments().last().unwrap_or_default());
    // `log_out` and `signOut` are one word.
    route.extend(route.last_chunk::<2>().map(|pair| pair.concat()).filter(|pair| among(CHANGES, pair)));
    // FastAPI ends every id with the path and the method.
    let id = operation.id().strip_suffix("_get").filter(|id| id.contains('_')).unwrap_or(operation.id());
    (route, verb_words(id))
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

pub fn is_read(word: &str) -> bool {
    among(READS, word)
}

pub fn is_removal(word: &str) -> bool {
    among(REMOVALS, word)
}

/// Whether a word is a change where it is a verb, though it may also be a thing.
pub fn may_be_a_change(word: &str) -> bool {
    among(CHANGES_OR_THINGS, word) || among(BEFORE_AN_ARTICLE, word)
}

pub fn is_change(word: &str) -> bool {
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
        || is_an_order(operation.summary())
        || also_changes(operation)
        || (!says_read && (is_an_order(operation.spec.text("description")) || is_declared_a_change(operation)))
        || first_verb.is_some_and(|verb| is_change(verb))
        || (route.first().is_some_and(|word| is_change(word)) && !(says_read && last.ends_with('s')))
        || (among(CHANGES_OR_THINGS, last) && (opening == last || !says_read))
        || (!says_read && !last.ends_with('s') && route.iter().chain(id.first()).any(|it| among(CHANGES_OR_THINGS, it)))
}

/// "Fetch and lock tasks", "Gets the next message and removes it", or a description that opens with "Creates a".
fn also_changes(operation: &Operation<'_>) -> bool {
    let is_verb = |word: &str| [word, word.trim_end_matches('s')].iter().any(|it| is_change(it) || *it == "lock");
    ["summary", "description"].iter().map(|key| clause(operation.spec.text(key))).any(|said| {
        let follows_and = said.windows(3).enumerate().any(|(at, words)| {
            matches!(words, [and, verb, next] if and == "and" && is_verb(verb)
                && (at == 1 || among("it them", next) || among(ARTICLES, next) || verb == "install"))
        });
        follows_and || matches!(&said[..], [verb, next, ..] if is_verb(verb) && among(ARTICLES, next))
    })
}

fn selects_change(parameter: &Value) -> bool {
    let name = parameter.text("name").to_ascii_lowercase();
    let mut choices = parameter.texts("enum").chain(parameter.at("schema").texts("enum")).flat_map(words).peekable();
    let is_open = choices.peek().is_none() && (parameter.flag("required") || among("cmd cmnd command do", &name));
    // A mode or a state usually only shapes the answer, so its choices must be plain verbs.
    if among("mode turn power switch", &name) {
        return choices.any(|word| is_change(&word));
    }
    let is_selector = parameter.text("in") != "header" && among(SELECTORS, &name);
    among(REMOVALS, &name)
        || (is_selector && (is_open || choices.any(|word| is_change(&word) || among(CHANGES_OR_THINGS, &word))))
        || (parameter.text("in") == "query" && orders_a_change(parameter))
}

/// Whether a parameter's name or description says that giving it changes something.
fn orders_a_change(parameter: &Value) -> bool {
    const ORDERS: &str = "enable disable activate deactivate reset cancel approve reject publish unpublish subscribe \
        unsubscribe restart regenerate rotate archive unarchive unlock acknowledge ack create save send flush";
    const STATES: &str = "disabled enabled deleted removed created updated marked reset cancelled canceled revoked \
        archived overwritten consumed acknowledged";
    let name = words(parameter.text("name"));
    let description = [parameter, parameter.at("schema")].map(|it| it.text("description")).join(" ");
    let said = words(&description);
    let is_order = match &name[..] {
        [only] => among(ORDERS, only) && (only != "archive" || mentions("will", &said)),
        [verb, rest @ ..] => verb == "mark" && mentions("as read seen unread done", rest),
        [] => false,
    };
    // "If true, deletes the message" opens with its verb too.
    let opening = said.iter().find(|word| !among("if when true set whether to also will this it", word));
    let is_named_for_it = opening.is_some_and(|verb| {
        let verb = verb.strip_suffix('s').unwrap_or(verb);
        name.first().is_some_and(|first| first == verb)
            && (among(REMOVALS, verb) || among("sync mark reset create", verb))
    });
    let promises = said.windows(3).any(|it| {
        matches!(it, [a, b, state] if among(STATES, state)
        && ((a == "will" && b == "be") || (a == "others" && b == "are")))
    });
    let is_program = mentions("sql statement script command", &said) && mentions("execute", &said);
    (is_order || is_named_for_it || promises || is_program)
        && !mentions(SHAPING, &said)
        && !mentions("token cursor", &name)
}

/// Whether what the document asks of a caller, or promises in answer, fits only a change.
fn is_declared_a_change(operation: &Operation<'_>) -> bool {
    let requirements = operation.spec.list("security").iter().filter_map(Value::as_object).flatten();
    let scopes: Vec<_> = requirements.flat_map(|(_, it)| it.as_array()).flatten().filter_map(Value::as_str).collect();
    let only_writes = |scope: &&str| mentions("write", &words(scope)) && !mentions("read", &words(scope));
    let responses = operation.spec.at("responses");
    (!scopes.is_empty() && scopes.iter().all(only_writes))
        || (responses.get("201").is_some() && responses.get("200").is_none())
}

/// Whether a summary or description is an order: "Share a file", or "This endpoint deletes the file".
fn is_an_order(text: &str) -> bool {
    let said = clause(text);
    let preamble = "this endpoint method operation call api route will use to allows you lets";
    let start = if said.first().is_some_and(|it| among("this use allows lets", it)) { preamble } else { "" };
    let mut said = said.iter().skip_while(|word| among(start, word));
    let (Some(verb), Some(next)) = (said.next(), said.next()) else { return false };
    let forms = [Some(&**verb), verb.strip_suffix('s'), verb.strip_suffix("es")];
    let changes = |verb| is_change(verb) || among(CHANGES_OR_THINGS, verb) || among(BEFORE_AN_ARTICLE, verb);
    among(ARTICLES, next) && verb != "verify" && forms.into_iter().flatten().any(changes)
}

/// Whether a word may be the verb of a name such as `listRoles`.
pub fn is_verb(word: &str) -> bool {
    (among(READS, word) && word != "count")
        || is_change(word)
        || among("post put patch set assign generate refresh verify all", word)
}

/// Whether a POST seems only to read. It is never lowered unasked, since a "query" may also write.
pub fn is_likely_read(operation: &Operation<'_>) -> bool {
    let segments: Vec<_> = operation.constant_segments().map(|segment| verb_words(&segment)).collect();
    let (id, summary) = (verb_words(operation.id()), clause(operation.summary()));
    let last = segments.last().map_or(&[][..], Vec::as_slice);
    let is_query = |word: Option<&String>| word.is_some_and(|it| among(QUERIES, it));
    let opening = summary.first().map(|verb| verb.strip_suffix('s').unwrap_or(verb).to_owned());
    let named = [&segments.concat()[..], &id].concat();
    // In `POST /filter`, "Add a filter", the word is a thing.
    let changes = named.iter().chain(&opening).chain(summary.iter().take(2)).any(|word| is_change(word))
        || opening.as_ref().is_some_and(|verb| among(CHANGES_OR_THINGS, verb) || among("new post make", verb))
        || mentions("sql graphql saved", &[&named[..], &summary].concat());
    operation.method == "POST"
        && (is_query(last.first()) || is_query(last.last()) || is_query(id.first()) || is_query(opening.as_ref()))
        && !changes
        && !also_changes(operation)
        && !is_declared_a_change(operation)
}
