//! The second half of step 7: a tool's `require` rules, its upstream's first. A call, `explain` and `toolgate test`
//! all hold the same `Hearing`, and differ only in how they answer its reads.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use http::{StatusCode, Uri};
use serde_json::Value;
use tokio::time::Instant;
use toolgate_manifest::{Arguments, CompileError, Condition, Facts, Lookup, Rule, RuleUser};

use crate::{
    Parts,
    app_client::{BodyFault, NoReply, Reply},
    caller::Caller,
    directory::Standing,
    dispatch::sendable,
    refusal::{Refusal, unavailable},
    tool::{Tool, Upstream},
};

/// With the longest time-out that a dispatch may have, this keeps a call within the gateway's deadline.
const LONGEST_READING: Duration = Duration::from_secs(30);

/// A tool's rules, compiled at first use.
pub(crate) struct Rules {
    written: Vec<Rule>,
    upstream: Option<Arc<Upstream>>,
    compiled: OnceLock<Result<Vec<Compiled>, CompileError>>,
}

struct Compiled {
    condition: Condition,
    lookup: Option<Lookup>,
    otherwise: String,
}

impl Rules {
    /// `None` if there are none, so that such a tool pays nothing.
    pub(crate) fn of(own: &[Rule], upstream: Option<&Arc<Upstream>>) -> Option<Arc<Self>> {
        let shared = upstream.iter().flat_map(|upstream| &upstream.settings.require);
        let written: Vec<_> = shared.chain(own).cloned().collect();
        (!written.is_empty())
            .then(|| Arc::new(Self { written, upstream: upstream.cloned(), compiled: OnceLock::new() }))
    }

    /// What `explain` cannot know.
    pub(crate) fn left_to_call_time(&self) -> Option<String> {
        let reads =
            self.written.iter().filter_map(|rule| Some(format!("`{}` on GET {}", rule.that, rule.get.as_ref()?)));
        Some(reads.collect::<Vec<_>>().join("; ")).filter(|reads| !reads.is_empty())
    }

    fn compiled(&self) -> Result<&[Compiled], Refusal> {
        let compile = |rule: &Rule| {
            let get = rule.get.as_ref().zip(self.upstream.as_ref());
            Ok(Compiled {
                condition: Condition::compile(&rule.that)?,
                lookup: get.map(|(get, upstream)| Lookup::compile(get, &upstream.settings)).transpose()?,
                otherwise: rule.otherwise.trim().into(),
            })
        };
        let compiled = self.compiled.get_or_init(|| self.written.iter().map(compile).collect());
        compiled.as_deref().map_err(|cause| unavailable("catalog", cause))
    }
}

/// One call on its way through the rules.
pub(crate) struct Hearing {
    rules: Arc<Rules>,
    arguments: Arguments,
    user: RuleUser,
    passed: usize,
    answers: HashMap<Uri, Reply>,
}

/// What a rule needs from the app.
pub(crate) struct Read {
    pub upstream: Arc<Upstream>,
    pub request: http::Request<String>,
}

impl Hearing {
    pub(crate) fn open(tool: &Tool, caller: &Caller, arguments: &Arguments) -> Option<Self> {
        let rules = tool.rules.clone()?;
        let Caller { user: name, admin, scope, surface, workspace, .. } = caller.clone();
        let user = RuleUser { name, admin, scope, surface, workspace };
        Some(Self { rules, arguments: arguments.clone(), user, passed: 0, answers: HashMap::new() })
    }

    /// Goes on until a rule fails, one needs a read that has not been answered, or (`None`) all have held.
    pub(crate) fn advance(&mut self, now: SystemTime) -> Result<Option<Read>, Refusal> {
        for rule in self.rules.compiled()?.iter().skip(self.passed) {
            let mut response = None;
            if let Some((lookup, upstream)) = rule.lookup.as_ref().zip(self.rules.upstream.as_ref()) {
                let request = lookup.build(&self.arguments).map_err(Refusal::invalid)?;
                match self.answers.get(request.uri()) {
                    Some(reply) => response = Some(rule.response_in(reply)?),
                    None => return Ok(Some(Read { upstream: upstream.clone(), request })),
                }
            }
            let facts = Facts { arguments: &self.arguments, user: &self.user, now, response: response.as_ref() };
            if !rule.condition.holds(facts).map_err(|cause| rule.undecided(cause))? {
                return Err(Refusal::Rule(rule.otherwise.clone()));
            }
            self.passed += 1;
        }
        Ok(None)
    }

    pub(crate) fn answer(&mut self, read: Uri, reply: Reply) {
        self.answers.insert(read, reply);
    }

    /// Leaves the rule that asked for a read unjudged.
    pub(crate) fn pass_over(&mut self) {
        self.passed += 1;
    }
}

impl Compiled {
    /// No refusal quotes the answer, which has not been through the tool's `result` filter.
    fn response_in(&self, Reply { status, body, .. }: &Reply) -> Result<Value, Refusal> {
        match (*status, body) {
            (StatusCode::UNAUTHORIZED, _) => Err(Refusal::RuleReadRefused),
            // Alike, as `forbidden: empty` keeps them.
            (StatusCode::FORBIDDEN | StatusCode::NOT_FOUND, _) => {
                Err(self.undecided("the app has no such thing, or does not show it to this user"))
            }
            (status, _) if !status.is_success() => Err(self.undecided(format!("the app answered HTTP {status}"))),
            (StatusCode::NO_CONTENT, _) => Ok(Value::Null),
            (_, Err(BodyFault::TooLarge)) => Err(self.undecided("the app's answer is over the limit of 8 MiB")),
            (_, Err(BodyFault::CutOff)) => Err(Refusal::RuleReadFailed("the app's answer was cut off".into())),
            (_, Ok(body)) => serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body))
                .map_err(|_| self.undecided("the app's answer is not JSON")),
        }
    }

    fn undecided(&self, cause: impl std::fmt::Display) -> Refusal {
        Refusal::Rule(format!("{} (This rule could not be checked: {cause}.)", self.otherwise))
    }
}

/// Holds a real call to its tool's rules. `by` moves on by the time this takes, which is not toolgate's services'.
pub(crate) async fn enforce(
    gate: &Parts,
    standing: &Standing,
    tool: &Tool,
    arguments: &Arguments,
    by: &mut Instant,
) -> Result<(), Refusal> {
    let Some(hearing) = Hearing::open(tool, &standing.caller, arguments) else { return Ok(()) };
    let started = Instant::now();
    let verdict = Box::pin(hear(gate, standing, hearing, *by)).await;
    *by += started.elapsed();
    verdict
}

async fn hear(gate: &Parts, standing: &Standing, mut hearing: Hearing, by: Instant) -> Result<(), Refusal> {
    let (started, rules, mut seat) = (Instant::now(), hearing.rules.clone(), None);
    loop {
        let now = gate.clock.now();
        // On large values a rule takes long enough to hold up the other calls of its thread.
        let step = tokio::task::spawn_blocking(move || (hearing.advance(now), hearing)).await;
        let (needed, advanced) = step.map_err(|fault| unavailable("rule evaluator", fault))?;
        let Some(Read { upstream, request }) = needed? else { return Ok(()) };
        let uri = request.uri().clone();
        let (request, _) = sendable(gate.identities.attach(standing, &upstream, request)?);
        // One seat covers all of them, as their answers are kept to the end.
        let seat = match &mut seat {
            Some(seat) => seat,
            free => {
                let seats = &rules.upstream.as_ref().ok_or_else(|| unavailable("catalog", "no upstream"))?.seats;
                free.insert(seats.take(&standing.caller, by).await?)
            }
        };
        // One time-out covers all of a call's reads.
        let timeout = upstream.settings.timeout.min(LONGEST_READING);
        let patience = timeout.saturating_sub(started.elapsed());
        let reply = async { upstream.client(&gate.app)?.read(seat, request, patience).await };
        let reply = reply.await.map_err(|cause| {
            if let NoReply::NeverSent(why) = &cause {
                upstream.warn_unreachable(why);
            }
            let cause = if let NoReply::TimedOut(_) = cause { NoReply::TimedOut(timeout) } else { cause };
            Refusal::RuleReadFailed(cause.to_string())
        })?;
        hearing = advanced;
        hearing.answer(uri, reply);
    }
}
