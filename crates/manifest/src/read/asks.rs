//! Reads the `ask` rules of a tool or an upstream.

use serde_json::Value;

use super::field::Field;
use super::people::Listed;
use super::rules::{self, Subject};
use crate::Ask;
use crate::rule::{TARGET, Vetted};

const MOST_RULES: usize = 16;
const MOST_APPROVERS: u32 = 10;

pub(super) fn read(field: Option<Field<'_>>, subject: Subject<'_>, groups: &Listed<'_>) -> Vec<Ask> {
    let Some(field) = field else { return Vec::new() };
    if let Some(excess) = field.items().nth(MOST_RULES) {
        excess.problem(format!("`ask` takes at most {MOST_RULES} rules; join some with `||`"));
        return Vec::new();
    }
    if field.node.items().is_empty() {
        field.problem("`ask` must be a list of rules, such as `- { approvers: GROUP, because: REASON }`");
    }
    field.items().filter_map(|item| rule(item, subject, groups)).collect()
}

/// Whether a rule's condition names the argument.
pub(super) fn uses(rule: &Ask, argument: &str) -> bool {
    rule.when.iter().any(|when| when.contains(argument) && Vetted::of(when, TARGET).arguments.contains(argument))
}

fn rule(field: Field<'_>, subject: Subject<'_>, groups: &Listed<'_>) -> Option<Ask> {
    field.mapping(|keys| {
        let when = keys.optional("when").and_then(|when| condition(when, subject));
        let approvers = keys.optional("approvers");
        let count = keys.optional("count").and_then(|field| {
            let count = field.node.scalar().and_then(Value::as_u64).and_then(|count| u32::try_from(count).ok());
            if count > Some(1) && approvers.is_none() {
                field.key_problem("the requester is one person; add `approvers: GROUP`, or remove `count`");
            }
            let count = count.filter(|count| (1..=MOST_APPROVERS).contains(count));
            count.or_else(|| field.must_be(&format!("a whole number from 1 to {MOST_APPROVERS}")))
        });
        let approvers = approvers.and_then(|field| match field.node.items() {
            [] => groups.name(field),
            _ => field.must_be("one group's name; to ask several groups, write a rule for each"),
        });
        Some(Ask {
            when,
            approvers,
            count: count.unwrap_or(1),
            because: keys.optional("because").and_then(Field::text),
        })
    })
}

fn condition(field: Field<'_>, subject: Subject<'_>) -> Option<String> {
    let source = rules::condition_text(field)?;
    let vetted = Vetted::of(&source, TARGET);
    vetted.faults.iter().for_each(|fault| field.problem(fault.replace("`that`", "`when`")));
    if vetted.uses_response && matches!(subject, Subject::Tool { has_target: false, .. }) {
        field.problem("this tool has no `target` for the condition to look at; add one, as `{ get: /the/path }`");
    }
    rules::check_arguments(field, &vetted, subject)?;
    Some(source)
}
