//! Reads the `require` rules of a tool or an upstream, and checks them against the arguments that exist.

use http::uri::PathAndQuery;

use super::call::{self, Reads};
use super::field::{Field, Keys};
use super::input::Declared;
use super::request::{self, check_template};
use crate::error::quoted;
use crate::rule::{RESPONSE, Vetted, split_get};
use crate::template::placeholders;
use crate::{Request, Rule};

const MAX_RULES: usize = 16;

/// The tool or the upstream that the rules belong to.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    /// `declared` is `None` if the schema was too broken to say what the arguments are.
    Tool {
        declared: Option<&'a Declared>,
        has_upstream: bool,
        has_target: bool,
    },
    Upstream,
}

/// `reads` is set on an MCP upstream.
pub(super) fn read(field: Option<Field<'_>>, subject: Subject<'_>, reads: Option<&Reads<'_>>) -> Vec<Rule> {
    let Some(field) = field else { return Vec::new() };
    if let Some(excess) = field.items().nth(MAX_RULES) {
        excess.problem(format!("`require` takes at most {MAX_RULES} rules; join some with `&&`"));
        return Vec::new();
    }
    if field.node.items().is_empty() {
        field.problem("`require` must be a list of rules, each as `- { that: CONDITION, else: MESSAGE }`");
    }
    field.items().filter_map(|item| rule(item, subject, reads)).collect()
}

/// Whether a rule's condition or its read names the argument.
pub(super) fn uses(rule: &Rule, argument: &str) -> bool {
    rule.get.iter().flat_map(|get| placeholders(get)).any(|(_, name)| name == Some(argument))
        || rule.call.iter().flat_map(|call| request::arguments(call)).any(|name| name == argument)
        || (rule.that.contains(argument) && Vetted::of(&rule.that, RESPONSE).arguments.contains(argument))
}

fn rule(field: Field<'_>, subject: Subject<'_>, reads: Option<&Reads<'_>>) -> Option<Rule> {
    field.mapping(|keys| {
        let (get, call) = lookup(keys, subject, reads, false).unzip();
        let has_get = field.children().any(|child| matches!(child.key, "get" | "call"));
        let that = keys.required("that").and_then(|that| condition(that, has_get, subject));
        let otherwise = keys.required("else").and_then(Field::text);
        Some(Rule { that: that?, otherwise: otherwise?, get, call: call.flatten() })
    })
}

/// YAML reads a bare `true` as a boolean. That suffices for a rule whose `get` only has to succeed.
pub(super) fn condition_text(field: Field<'_>) -> Option<String> {
    let flag = field.node.scalar().and_then(|value| value.as_bool());
    flag.map(|flag| flag.to_string()).or_else(|| field.text())
}

fn condition(field: Field<'_>, has_get: bool, subject: Subject<'_>) -> Option<String> {
    let source = condition_text(field)?;
    let vetted = Vetted::of(&source, RESPONSE);
    vetted.faults.iter().for_each(|fault| field.problem(fault));
    if vetted.uses_response && !has_get {
        field.problem(
            "`response` is the answer to a rule's `get`; add `get: /the/path` to this rule, or `call` on an MCP server",
        );
    }
    check_arguments(field, &vetted, subject)?;
    Some(source)
}

pub(super) fn check_arguments(field: Field<'_>, vetted: &Vetted, subject: Subject<'_>) -> Option<()> {
    for name in &vetted.arguments {
        match subject {
            Subject::Tool { declared, .. } => declared?.expect(name, field),
            Subject::Upstream => refuse_argument(field, name),
        }
    }
    Some(())
}

/// The path that a rule or a target reads, and on an MCP upstream the call that has that path.
pub(super) fn lookup(
    keys: &mut Keys<'_>,
    subject: Subject<'_>,
    reads: Option<&Reads<'_>>,
    is_required: bool,
) -> Option<(String, Option<Box<Request>>)> {
    let field = call::key(keys, "get", reads.is_some(), is_required)?;
    let Some(reads) = reads else { return Some((get(field, subject)?, None)) };
    let request = match subject {
        Subject::Tool { declared, .. } => call::lookup(field, reads, declared)?,
        Subject::Upstream => call::lookup(field, reads, None)
            .inspect(|it| request::arguments(it).for_each(|name| refuse_argument(field, &name)))?,
    };
    Some((request.path.clone(), Some(request.into())))
}

fn get(field: Field<'_>, subject: Subject<'_>) -> Option<String> {
    let get = field.text()?;
    let (request, query) = split_get(&get);
    match subject {
        Subject::Tool { has_upstream: false, .. } => field.key_problem("this tool has no app to read; remove `get`"),
        Subject::Tool { declared, .. } => check_template(field, &request, None, declared),
        Subject::Upstream => {
            check_template(field, &request, None, None);
            placeholders(&request.path).filter_map(|(_, name)| name).for_each(|name| refuse_argument(field, name));
        }
    }
    let Some(query) = query else { return Some(get) };
    if query.contains(['{', '}']) || query.contains("=$") {
        field.problem("the query of `get` is a constant; put arguments in its path, and write a dollar sign as `%24`");
    } else if query.contains('#') || !query.is_ascii() || PathAndQuery::try_from(format!("/?{query}")).is_err() {
        field.problem("the query of `get` is sent as it stands; percent-encode it, as `%20` for a space");
    } else if url::form_urlencoded::parse(query.as_bytes()).any(|(key, _)| key.eq_ignore_ascii_case("_method")) {
        field.problem("`_method` overrides the method in many apps, and `get` only reads; remove it");
    }
    Some(get)
}

fn refuse_argument(field: Field<'_>, name: &str) {
    field.problem(format!("not every tool need have the argument {}; move this rule to those that do", quoted(name)));
}
