//! The second half of step 7: evaluates a tool's rules in order, until one fails.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use http::{StatusCode, Uri};
use serde_json::Value;
use toolgate_manifest::{self as manifest, Arguments, Rule, RuleUser};

use crate::{
    caller::Caller,
    catalog::{CompiledRule, Rules},
    facts::{BodyFault, Facts, Reply},
    permit::Lookup,
    refusal::Refusal,
};

/// Returns the rules that were left unchecked because `facts` did not answer their reads.
pub(crate) async fn check<'a>(
    rules: &'a Arc<Rules>,
    caller: &Caller,
    (arguments, argument_bytes): (&Arguments, usize),
    facts: &mut impl Facts,
) -> Result<Vec<&'a Rule>, Refusal> {
    let user = caller.as_rules_see();
    let mut evaluation =
        Evaluation { rules: rules.clone(), arguments: arguments.clone(), user, next: 0, replies: HashMap::new() };
    let mut unchecked = Vec::new();
    loop {
        let now = facts.now();
        let reply_bytes: usize = evaluation.replies.values().flat_map(|reply| &reply.body).map(Vec::len).sum();
        let (needed, advanced) = facts
            .compute("rule evaluator", argument_bytes + reply_bytes, move || (evaluation.advance(now), evaluation))
            .await?;
        evaluation = advanced;
        let Some(lookup) = needed? else { return Ok(unchecked) };
        let uri = lookup.message.uri().clone();
        match facts.read(lookup).await? {
            Some(reply) => _ = evaluation.replies.insert(uri, reply),
            None => {
                unchecked.extend(rules.written().get(evaluation.next));
                evaluation.next += 1;
            }
        }
    }
}

/// Owns its inputs, so that it can move to another thread.
struct Evaluation {
    rules: Arc<Rules>,
    arguments: Arguments,
    user: RuleUser,
    /// The index of the first rule that has not passed yet.
    next: usize,
    /// Rules that read the same path share one reply, which is kept for as long as one of them is to come.
    replies: HashMap<Uri, Reply>,
}

impl Evaluation {
    /// Continues until a rule fails, or needs a read that has no reply yet. `None` means that all have passed.
    fn advance(&mut self, now: SystemTime) -> Result<Option<Lookup>, Refusal> {
        let rules = &self.rules;
        for rule in rules.compiled()?.iter().skip(self.next) {
            let mut response = None;
            if let Some((lookup, upstream)) = &rule.lookup {
                let message = lookup.build(&self.arguments).map_err(Refusal::invalid)?;
                match self.replies.get(message.uri()) {
                    Some(reply) => response = Some(response_in(reply, rule)?),
                    None => {
                        let lookups = rules.compiled()?.iter().skip(self.next).filter_map(|rule| rule.lookup.as_ref());
                        let later: Vec<_> =
                            lookups.filter_map(|(lookup, _)| lookup.build(&self.arguments).ok()).collect();
                        self.replies.retain(|uri, _| later.iter().any(|request| request.uri() == uri));
                        return Ok(Some(Lookup { upstream: upstream.clone(), message }));
                    }
                }
            }
            let values =
                manifest::Facts { arguments: &self.arguments, user: &self.user, now, response: response.as_ref() };
            if !rule.condition.holds(values).map_err(|cause| undecided(rule, cause))? {
                return Err(Refusal::Rule(rule.otherwise.clone()));
            }
            self.next += 1;
        }
        Ok(None)
    }
}

/// No refusal quotes the reply, because the tool's `result` filter has not been applied to it.
fn response_in(Reply { status, body, .. }: &Reply, rule: &CompiledRule) -> Result<Value, Refusal> {
    match (*status, body) {
        (StatusCode::UNAUTHORIZED, _) => Err(Refusal::RuleReadRefused),
        // Both get one message, so that a rule does not reveal what `forbidden: empty` hides.
        (StatusCode::FORBIDDEN | StatusCode::NOT_FOUND, _) => {
            Err(undecided(rule, "the app has no such thing, or does not show it to this user"))
        }
        (status, _) if !status.is_success() => Err(undecided(rule, format!("the app answered HTTP {status}"))),
        (StatusCode::NO_CONTENT, _) => Ok(Value::Null),
        (_, Err(fault @ BodyFault::CutOff)) => Err(Refusal::RuleReadFailed(format!("the app's answer {fault}"))),
        (_, Err(fault)) => Err(undecided(rule, format!("the app's answer {fault}"))),
        (_, Ok(body)) => rule.condition.read_response(body).map_err(|cause| undecided(rule, cause)),
    }
}

fn undecided(rule: &CompiledRule, cause: impl std::fmt::Display) -> Refusal {
    Refusal::Rule(format!("{} (This rule could not be checked: {cause}.)", rule.otherwise))
}
