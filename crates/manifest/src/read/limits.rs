//! The keys `limits` and `audit`.

use std::time::Duration;

use super::field::{Field, Keys};
use crate::{ArgumentDetail, AuditSettings, Budget, Effect, Limits, Window};

const DAY: Duration = Duration::from_hours(24);
const MOST_BUDGETS: usize = 32;

impl Default for Limits {
    fn default() -> Self {
        Self {
            calls_per_minute: 120,
            assistant_messages: Window { count: 20, per: Duration::from_mins(5) },
            approval_ttl: Duration::from_mins(60),
            listed_tools: 40,
            answer_bytes: 40_000,
            budgets: Vec::new(),
        }
    }
}

impl Default for AuditSettings {
    fn default() -> Self {
        Self { arguments: ArgumentDetail::Names, keep: 1_000_000, keep_for: 90 * DAY, targets: true }
    }
}

pub(super) fn limits(keys: &mut Keys<'_>) -> Option<Limits> {
    let calls_per_minute = keys.optional("calls_per_minute").and_then(Field::count);
    let assistant_messages = keys.optional("assistant_messages").and_then(|field| field.mapping(message_window));
    let approval_ttl = keys.optional("approval_ttl").and_then(|field| field.duration(30 * DAY));
    let listed_tools = keys.optional("listed_tools").and_then(Field::count);
    let answer_bytes = keys.optional("answer_bytes").and_then(|field| {
        let bytes = field.node.scalar().and_then(|bytes| u32::try_from(bytes.as_u64()?).ok());
        let bytes = bytes.filter(|bytes| (1000..=8 << 20).contains(bytes));
        bytes.or_else(|| field.must_be("a number of bytes from 1000 to 8388608 (8 MiB)"))
    });
    let default = Limits::default();
    Some(Limits {
        listed_tools: listed_tools.unwrap_or(default.listed_tools),
        answer_bytes: answer_bytes.unwrap_or(default.answer_bytes),
        calls_per_minute: calls_per_minute.unwrap_or(default.calls_per_minute),
        assistant_messages: assistant_messages.unwrap_or(default.assistant_messages),
        approval_ttl: approval_ttl.unwrap_or(default.approval_ttl),
        budgets: keys.optional("budgets").and_then(budgets).unwrap_or_default(),
    })
}

fn message_window(keys: &mut Keys<'_>) -> Option<Window> {
    let Window { count, per } = Limits::default().assistant_messages;
    Some(Window {
        count: keys.optional("count").and_then(Field::count).unwrap_or(count),
        per: keys.optional("per").and_then(|field| field.duration(DAY)).unwrap_or(per),
    })
}

fn budgets(field: Field<'_>) -> Option<Vec<Budget>> {
    if field.items().count() > MOST_BUDGETS {
        return field.must_be(&format!("a list of at most {MOST_BUDGETS} budgets"));
    }
    let mut seen = Vec::new();
    field.list(|item| {
        let budget = item.mapping(budget)?;
        if seen.contains(&(budget.effects.clone(), budget.per)) {
            item.problem("an earlier budget has the same `effects` and `per`; keep the one with the lower `count`");
        }
        seen.push((budget.effects.clone(), budget.per));
        Some(budget)
    })
}

fn budget(keys: &mut Keys<'_>) -> Option<Budget> {
    let effect = |item: Field<'_>| item.one_of(&Effect::ALL.map(|effect| (effect.name(), effect)));
    let named = keys.required("effects").and_then(|field| match field.list(effect)? {
        none if none.is_empty() => field.must_be("a list of at least one effect, such as `[delete]`"),
        named => Some(named),
    });
    let count = keys.required("count").and_then(Field::count);
    let per = keys.required("per").and_then(|field| field.duration(31 * DAY));
    // In one order, so that reordering them does not begin a new count.
    let named = named?;
    Some(Budget {
        effects: Effect::ALL.into_iter().filter(|it| named.contains(it)).collect(),
        count: count?,
        per: per?,
    })
}

pub(super) fn audit(keys: &mut Keys<'_>) -> Option<AuditSettings> {
    let (details, default) =
        ([("names", ArgumentDetail::Names), ("full", ArgumentDetail::Full)], AuditSettings::default());
    let arguments = keys.optional("arguments").and_then(|field| field.one_of(&details));
    let keep = keys.optional("keep").and_then(Field::count);
    let keep_for = keys.optional("keep_for").and_then(|field| {
        field.any_duration().or_else(|| field.must_be("a duration with its unit, such as `90d`, or `0s`"))
    });
    Some(AuditSettings {
        arguments: arguments.unwrap_or(default.arguments),
        keep: keep.map_or(default.keep, u64::from),
        keep_for: keep_for.unwrap_or(default.keep_for),
        targets: keys.optional("targets").and_then(Field::flag).unwrap_or(default.targets),
    })
}
