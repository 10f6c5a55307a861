//! CEL conditions on a call, as in `require` and `ask`. The work of evaluating one is bounded.

mod lookup;
mod meter;
mod response;
mod vet;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use cel::Value::{Float, Int, UInt};
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, CelTimestamp, CelUInt};
use cel::common::value::Val;
use cel::{Context, Deadline, Env, ExecutionError, IdedExpr, RuntimeOptions};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::lookup::Lookup;
pub(crate) use self::lookup::split_get;
pub use self::response::MAX_PARSED_ANSWER_BYTES;
pub(crate) use self::vet::Vetted;
use crate::arguments::exact_number;
use crate::error::quoted;
use crate::stack::on_deep_stack;
use crate::{Arguments, CompileError, Request, Scope, Surface};

/// The names under which a condition sees an answer of the app's.
pub(crate) const RESPONSE: &str = "response";
pub(crate) const TARGET: &str = "target";

const MAX_ITERATIONS: u64 = 10_000;
/// Stops a rule that is slow within the limits on iterations and bytes, such as a loop over a large pattern.
const EVALUATION_TIMEOUT: Duration = Duration::from_secs(2);
const USER_FIELDS: [&str; 6] = ["name", "admin", "scope", "surface", "workspace", "groups"];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(false);
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    meter::declare(&mut env);
    Arc::new(env)
});

/// A rule as the manifest spells it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub that: String,
    /// What the caller is told if it fails.
    pub otherwise: String,
    /// A path template, which may end in a constant query.
    pub get: Option<String>,
    /// On an MCP upstream, the read that `get` is the path of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Box<Request>>,
}

/// Who calls, as a rule sees them.
#[derive(Clone, Debug, PartialEq)]
pub struct RuleUser {
    pub name: String,
    pub admin: bool,
    pub scope: Scope,
    pub surface: Surface,
    pub workspace: String,
    pub groups: Vec<String>,
}

/// All that a condition can see.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub arguments: &'a Arguments,
    pub user: &'a RuleUser,
    pub now: SystemTime,
    pub response: Option<&'a Value>,
}

/// Why a condition is neither true nor false. It holds no value, since the caller may not see all of `response`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecided {
    #[error("the field {0} is missing")]
    Missing(String),
    #[error("a value is missing, or has another type or range than the rule needs")]
    Unfit,
    #[error("its arithmetic mixes a whole number with a decimal; the rule needs `double(…)` around each value")]
    MixedNumbers,
    #[error("it gives something other than true or false")]
    NotBoolean,
    #[error("it takes more than the limit of {MAX_ITERATIONS} loop steps, 32 MiB of values or 2 s")]
    TooCostly,
    #[error("the app's answer is not JSON")]
    NotJson,
    #[error("the part of the app's answer that it looks at takes over the limit of 32 MiB in memory; read less")]
    TooLarge,
}

/// A rule's `that`, compiled.
pub struct Condition {
    source: String,
    expression: IdedExpr,
    /// `RESPONSE` or `TARGET`.
    response: &'static str,
    /// The members of `response` that it looks at, unless it looks at the whole.
    response_members: Option<BTreeSet<String>>,
}

impl Condition {
    pub fn compile(source: &str) -> Result<Self, CompileError> {
        Self::seeing(source, RESPONSE)
    }

    /// For an `ask` rule, whose `response` is the tool's target.
    pub fn compile_on_target(source: &str) -> Result<Self, CompileError> {
        Self::seeing(source, TARGET)
    }

    fn seeing(source: &str, response: &'static str) -> Result<Self, CompileError> {
        let Vetted { mut expression, faults, response_members, whole_responses, .. } =
            on_deep_stack(|| Vetted::of(source, response)).map_err(CompileError)?;
        if let Some(fault) = faults.into_iter().next() {
            return Err(CompileError(fault));
        }
        meter::install(&mut expression);
        let response_members = Some(response_members).filter(|_| whole_responses == 0);
        Ok(Self { source: source.into(), expression, response, response_members })
    }

    pub fn uses_response(&self) -> bool {
        self.response_members.as_ref().is_none_or(|members| !members.is_empty())
    }

    /// An app's answer, as far as this condition needs it for its `response`.
    pub fn read_response(&self, json: &[u8]) -> Result<Value, Undecided> {
        response::parse(json, self.response_members.as_ref())
    }

    pub fn holds(&self, Facts { arguments, user, now, response }: Facts<'_>) -> Result<bool, Undecided> {
        let RuleUser { name, admin, scope, surface, workspace, groups } = user;
        let values =
            [json!(name), json!(admin), json!(scope.name()), json!(surface.name()), json!(workspace), json!(groups)];
        let user: Value = USER_FIELDS.into_iter().zip(values).collect();
        let mut variables = vec![("args", arguments.as_value()), ("user", &user)];
        variables.extend(response.map(|response| (self.response, response)));
        self.evaluate(&variables, Some(now))
    }

    /// For a condition that sees only the app's answer.
    pub fn holds_for(&self, response: &Value) -> Result<bool, Undecided> {
        self.evaluate(&[(self.response, response)], None)
    }

    fn evaluate(&self, variables: &[(&str, &Value)], now: Option<SystemTime>) -> Result<bool, Undecided> {
        let deadline = Deadline::after(EVALUATION_TIMEOUT);
        let run = || {
            let mut context = Context::with_env(ENV.clone());
            context.set_interrupt(&deadline);
            for (name, value) in variables {
                context.add_variable_as_val(*name, to_cel(value));
            }
            if let Some(now) = now.map(DateTime::<Utc>::from) {
                context.add_variable_as_val("now", Box::new(CelTimestamp::from(now.fixed_offset())));
            }
            meter::within_budget(|| context.resolve(&self.expression))
        };
        // The library is not written to be free of panics, and a caller chooses the values.
        match catch_unwind(AssertUnwindSafe(run)).map_err(|_| Undecided::Unfit)?.ok_or(Undecided::TooCostly)? {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err(Undecided::NotBoolean),
            Err(ExecutionError::Interrupted | ExecutionError::IterationBudgetExceeded { .. }) => {
                Err(Undecided::TooCostly)
            }
            // A key that the rule does not spell out came from the data.
            Err(ExecutionError::NoSuchKey(key)) if self.source.contains(key.as_str()) => {
                Err(Undecided::Missing(quoted(&key)))
            }
            Err(
                ExecutionError::UnsupportedBinaryOperator(_, Int(_) | UInt(_), Float(_))
                | ExecutionError::UnsupportedBinaryOperator(_, Float(_), Int(_) | UInt(_)),
            ) => Err(Undecided::MixedNumbers),
            Err(_) => Err(Undecided::Unfit),
        }
    }
}

/// Text is borrowed, and a whole number is an integer however it was written.
fn to_cel<'v>(value: &'v Value) -> Box<dyn Val + 'v> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(to_cel).collect::<Vec<_>>())),
        Value::Object(members) => {
            let members = members.iter().map(|(key, member)| (key.as_str().into(), to_cel(member)));
            Box::new(CelMap::from(members.collect::<std::collections::HashMap<_, _>>()))
        }
        Value::Number(number) => {
            let float = number.as_f64().unwrap_or(f64::NAN);
            match (number.as_i64().or_else(|| exact_number(float)?.as_i64()), number.as_u64()) {
                (Some(signed), _) => Box::new(CelInt::from(signed)),
                (None, Some(unsigned)) => Box::new(CelUInt::from(unsigned)),
                (None, None) => Box::new(CelDouble::from(float)),
            }
        }
    }
}
