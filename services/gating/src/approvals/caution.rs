//! Says why a call waits because its caller has read untrusted text.

use toolgate_policy::{Catalog, Caution, NewDestination, text::short_name};
use toolgate_proto as pb;

/// `tools` are the untrusted ones that the caller has read.
pub(crate) fn shown(caution: Caution, tools: Vec<String>, catalog: &Catalog) -> pb::Caution {
    let tools: Vec<_> = tools.iter().map(|tool| short_name(tool)).collect();
    let read = match (tools.is_empty(), catalog.definitions.trust.always) {
        (false, _) => format!("The AI has read text that outsiders can write, from {}.", in_words(&tools)),
        (true, true) => "This workspace takes every AI to have read text that outsiders can write.".into(),
        (true, false) => "The AI may have read text that outsiders can write.".into(),
    };
    let because = match caution.may_have_run {
        true => "An equal call waited for approval earlier, and the AI may not have learnt whether it was sent.".into(),
        false => format!("{read} That text may have asked for this call, which {}.", in_words(&what_it_does(&caution))),
    };
    let destinations = caution.destinations.into_iter();
    pb::Caution {
        because,
        untrusted_tools: tools,
        destinations: destinations
            .map(|NewDestination { argument, value, is_link }| pb::NewDestination { argument, value, is_link })
            .collect(),
        has_more_destinations: caution.has_more,
    }
}

fn what_it_does(caution: &Caution) -> Vec<String> {
    let count = |is_link| caution.destinations.iter().filter(|destination| destination.is_link == is_link).count();
    let reasons = [
        (caution.is_high_risk, "is hard to undo"),
        (caution.sends_to_anyone, "may reach anyone"),
        (count(false) == 1, "sends to a new destination"),
        (count(false) > 1, "sends to new destinations"),
        (count(true) == 1, "holds a new link"),
        (count(true) > 1, "holds new links"),
        (caution.has_more && caution.destinations.is_empty(), "has too many destinations to check"),
    ];
    reasons.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.into()).collect()
}

fn in_words(items: &[String]) -> String {
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}
