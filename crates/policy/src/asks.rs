//! Finds the `ask` rules that apply to a call. One whose condition cannot be evaluated applies.

use std::sync::Arc;

use toolgate_manifest::{Arguments, Ask, Condition, Facts as Values};

use crate::{caller::Caller, catalog::Asks, facts::Facts, quorum::Question, refusal::Refusal};

/// `target` is the JSON of the tool's target, if it has been read and exists.
pub(crate) async fn questions(
    asks: &Arc<Asks>,
    caller: &Caller,
    (arguments, argument_bytes): (&Arguments, usize),
    target: Option<&str>,
    facts: &mut impl Facts,
) -> Result<Vec<Question>, Refusal> {
    if asks.written.iter().all(|rule| rule.when.is_none()) {
        return Ok(distinct(asks.written.iter()));
    }
    let target = asks.use_target()?.then_some(target).flatten().map(String::from);
    let bytes = argument_bytes + target.as_ref().map_or(0, String::len);
    let (asks, arguments, user, now) = (asks.clone(), arguments.clone(), caller.as_rules_see(), facts.now());
    let evaluating = facts.compute("rule evaluator", bytes, move || {
        let is_false = |when: &Condition| {
            let target = target.as_ref().filter(|_| when.uses_response());
            let response = target.and_then(|json| when.read_response(json.as_bytes()).ok());
            when.holds(Values { arguments: &arguments, user: &user, now, response: response.as_ref() }) == Ok(false)
        };
        let rules = asks.written.iter().zip(asks.conditions()?);
        Ok(distinct(rules.filter(|(_, when)| !when.as_ref().is_some_and(is_false)).map(|(rule, _)| rule)))
    });
    evaluating.await?
}

fn distinct<'a>(rules: impl Iterator<Item = &'a Ask>) -> Vec<Question> {
    let mut questions = Vec::new();
    for question in rules.map(Question::from) {
        if !questions.contains(&question) {
            questions.push(question);
        }
    }
    questions
}
