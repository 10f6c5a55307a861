//! The part of step 8 for a caller who has read untrusted text: finds why their call must not run by itself.

use std::{collections::HashSet, sync::Arc};

use indexmap::IndexMap;
use toolgate_destinations::{MAX_DESTINATION_BYTES, Patterns, Typed, key};
use toolgate_domain::Risk;
use toolgate_manifest::{Arguments, SendsTo};

use crate::{
    catalog::{Catalog, Tool},
    destinations::{Found, Search},
    facts::Facts,
    refusal::Refusal,
};

/// A call with more different destinations than this, besides those in `trust.known`, asks.
const MOST_LOOKED_UP: usize = 256;
const MOST_SHOWN: usize = 20;
/// Longer arguments are searched on another thread.
const MOST_INLINE_BYTES: usize = 16 << 10;

/// At least one of its reasons holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caution {
    pub is_high_risk: bool,
    pub sends_to_anyone: bool,
    pub destinations: Vec<NewDestination>,
    /// Whether the call has destinations that are not among those, and that may be new too.
    pub has_more: bool,
    /// Whether it repeats a call that parked, whose ending its client may never have been told.
    pub may_have_run: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewDestination {
    pub argument: String,
    /// One that is too long to be known is cut, and still too long.
    pub value: String,
    pub is_link: bool,
}

/// The destinations that `trust.known` does not match, by their keys.
#[derive(Default)]
struct Unlisted {
    by_key: IndexMap<String, NewDestination>,
    has_more: bool,
}

pub(crate) async fn of_call(
    catalog: &Catalog,
    tool: &Tool,
    (arguments, argument_bytes): (&Arguments, usize),
    facts: &mut impl Facts,
) -> Result<Option<Caution>, Refusal> {
    let mut caution = Caution {
        is_high_risk: tool.effect.risk() == Risk::High,
        sends_to_anyone: tool.sends_to() == Some(&SendsTo::Anyone),
        ..Caution::default()
    };
    if let (Some(SendsTo::Arguments(paths)), Some(declared)) = (tool.sends_to(), tool.declared_fields()) {
        let known = &catalog.definitions.known;
        let mut unlisted = if argument_bytes <= MOST_INLINE_BYTES {
            unlisted(arguments, paths, declared, known)
        } else {
            let (arguments, paths, declared, known) =
                (arguments.clone(), paths.clone(), declared.clone(), Arc::clone(known));
            let searching = move || unlisted(&arguments, &paths, &declared, &known);
            Box::pin(facts.compute("link finder", argument_bytes, searching)).await?
        };
        remove_known(&mut unlisted.by_key, facts).await?;
        caution.has_more = unlisted.has_more || unlisted.by_key.len() > MOST_SHOWN;
        caution.destinations = unlisted.by_key.into_values().collect();
        caution.destinations.sort_by_key(|destination| destination.is_link);
        caution.destinations.truncate(MOST_SHOWN);
    }
    Ok(Some(caution).filter(|caution| *caution != Caution::default()))
}

fn unlisted(arguments: &Arguments, paths: &[String], declared: &HashSet<String>, known: &Patterns) -> Unlisted {
    let mut by_key = IndexMap::new();
    let visit = |Found { argument, value, is_link }| {
        if !known.matches(&value) {
            let (kept, rest) = value.split_at(value.ceil_char_boundary(MAX_DESTINATION_BYTES));
            let value = [kept, if rest.is_empty() { "" } else { "…" }].concat();
            by_key.entry(key(&value).into_owned()).or_insert(NewDestination {
                argument: argument.into(),
                value,
                is_link,
            });
        }
        (by_key.len() <= MOST_LOOKED_UP).then_some(())
    };
    let has_more = Search { declared, visit }.arguments(arguments.as_value(), paths).is_none();
    by_key.truncate(MOST_LOOKED_UP);
    Unlisted { by_key, has_more }
}

async fn remove_known(by_key: &mut IndexMap<String, NewDestination>, facts: &mut impl Facts) -> Result<(), Refusal> {
    {
        let typed = Typed::new(facts.typed());
        by_key.retain(|_, destination| !typed.contains(&destination.value));
    }
    let storable = by_key.iter().filter(|(_, destination)| destination.value.len() <= MAX_DESTINATION_BYTES);
    let keys: Vec<_> = storable.map(|(key, _)| key.clone()).collect();
    if !keys.is_empty() {
        let known = facts.known(keys).await?;
        by_key.retain(|key, _| !known.contains(key));
    }
    Ok(())
}
