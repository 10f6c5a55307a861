//! The parts of a case that are about a held call: what it shows, whom it asks, and its release.

use std::{collections::BTreeSet, time::SystemTime};

use serde_json::{Map, Value, json};
use toolgate_domain::Scope;
use toolgate_ids::ActionId;
use toolgate_manifest::Expectation;
use toolgate_policy::{Approval, Call, Caller, HeldCall, Quorum, Verdict, target::Pins};

use super::SimulatedVerdict;
use crate::approvals::{Reader, Shown};

/// Each way in which the call is not held as the case expects.
pub(super) fn differences(expect: &Expectation, verdict: &SimulatedVerdict) -> Vec<String> {
    let (held, reader) = match verdict {
        Verdict::Ask(held) => (held, Reader::Person),
        Verdict::Preview(held) => (held, Reader::Model),
        _ if expect.approvers.is_none() && expect.target.is_none() && expect.unknown.is_none() => return Vec::new(),
        _ => return vec!["this call is not held, so `approvers`, `target` and `unknown` test nothing".into()],
    };
    let mut asked = Map::new();
    for question in &held.questions {
        let Some(group) = &question.group else { continue };
        let most = asked.get(group).and_then(Value::as_u64).max(Some(question.count.into()));
        asked.insert(group.clone(), most.into());
    }
    let asked = Value::Object(asked);
    let approvers = expect.approvers.as_ref().filter(|expected| **expected != asked);
    let approvers = approvers.map(|expected| format!("expected the approvers {expected}, got {asked}"));
    let target = expect.target.as_ref().and_then(|expected| {
        let shown =
            Shown::of(held, None, reader).map_or_else(|refusal| json!(refusal.to_string()), |it| json!(it.target));
        (!is_part_of(expected, &shown)).then(|| format!("expected the target {expected}, got {shown}"))
    });
    let new: BTreeSet<_> = held.caution.iter().flat_map(|it| &it.destinations).map(|it| &it.value).collect();
    let unknown = expect.unknown.as_ref().filter(|expected| BTreeSet::from_iter(*expected) != new);
    let unknown = unknown.map(|expected| format!("expected the unknown {}, got {}", json!(expected), json!(new)));
    approvers.into_iter().chain(target).chain(unknown).collect()
}

/// An object may have more keys than are expected.
fn is_part_of(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            expected.iter().all(|(key, value)| is_part_of(value, actual.get(key).unwrap_or(&Value::Null)))
        }
        (Value::Array(expected), Value::Array(actual)) => {
            expected.len() == actual.len() && expected.iter().zip(actual).all(|(a, b)| is_part_of(a, b))
        }
        _ => expected == actual,
    }
}

/// Releases a held call with `decide`, which is given the call and the pins of its preview. Everyone asked approves.
pub(super) fn release<'a>(
    verdict: &SimulatedVerdict<'a>,
    (call, caller): (&Call<'_>, &Caller),
    now: SystemTime,
    decide: impl FnOnce(&Call<'_>, Option<Pins>) -> SimulatedVerdict<'a>,
) -> Option<SimulatedVerdict<'a>> {
    let pins_of = |held: &HeldCall<'_, ()>| held.seen.as_ref().map(|seen| seen.pins.clone()).unwrap_or_default();
    match verdict {
        Verdict::Preview(held) => {
            let mut arguments = held.arguments.clone();
            arguments.insert("confirm", true.into());
            Some(decide(&Call::from_client(call.name(), &arguments.as_value().to_string()), Some(pins_of(held))))
        }
        Verdict::Ask(held) => {
            let quorum = &Quorum::new(&caller.user, held.questions.clone());
            let requester = Caller { token_scope: Scope::Full, ..caller.clone() };
            let members = quorum.questions.iter().flat_map(|question| (0..question.count).map(|_| &question.group));
            let approvers = members.enumerate().map(|(number, group)| match group {
                Some(group) => {
                    Caller { user: format!("approver {number}"), groups: vec![group.clone()], ..requester.clone() }
                }
                None => requester.clone(),
            });
            let (approvers, pins) = (&approvers.collect::<Vec<_>>(), &pins_of(held));
            let (action, fingerprint) = (ActionId::new(now), held.tool.fingerprint());
            let approval = Approval { action, fingerprint, pins, quorum, approver: approvers.last()?, approvers };
            Some(decide(&Call::approved(call.name(), &held.arguments.as_value().to_string(), approval), None))
        }
        _ => None,
    }
}
