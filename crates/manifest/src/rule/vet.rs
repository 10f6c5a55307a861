//! Parses a condition, and finds what would make it fail on every call: CEL itself only learns that as it runs.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};

use super::{ENV, USER_FIELDS};
use crate::error::{clip, quoted, suggest};

const MAX_CONDITION_LENGTH: usize = 2_000;
const MAX_DEPTH: u16 = 24;
const VARIABLES: [&str; 3] = ["args", "user", "now"];
const TYPES: &str = "bool bytes double int list map null_type string type uint";
const FUNCTIONS: &str = "size matches timestamp duration int uint double string bool bytes type dyn";
const METHODS: &str = "size contains startsWith endsWith matches getFullYear getMonth getDate getDayOfMonth \
    getDayOfWeek getDayOfYear getHours getMinutes getSeconds getMilliseconds";
/// The parser has expanded these wherever they were well formed.
const MACROS: &str = "has all exists exists_one map filter";

/// A parsed condition, with what it names. It is of use only if there is no fault.
#[derive(Default)]
pub(crate) struct Vetted {
    pub(super) expression: IdedExpr,
    pub faults: BTreeSet<String>,
    pub arguments: BTreeSet<String>,
    /// The name under which it sees the app's answer.
    response: &'static str,
    pub uses_response: bool,
    pub(super) response_members: BTreeSet<String>,
    /// How often `response` is named other than to pick a member.
    pub(super) whole_responses: isize,
    /// Whether it names `args`, `user` or `now`.
    pub uses_the_call: bool,
    /// The variables of the loops around the current expression.
    bound: Vec<String>,
}

impl Vetted {
    /// Must be called through `on_deep_stack`.
    pub fn of(source: &str, response: &'static str) -> Self {
        let mut vetted = Self { response, ..Self::default() };
        match parse(source) {
            Ok(expression) => {
                vetted.visit(&expression, 1);
                if !may_be_boolean(&expression.expr) {
                    vetted.fault("`that` must give true or false; compare the value, as in `args.count <= 10`");
                }
                vetted.expression = expression;
            }
            Err(fault) => vetted.fault(fault),
        }
        vetted
    }

    fn fault(&mut self, message: impl Into<String>) {
        self.faults.insert(message.into());
    }

    fn visit(&mut self, expression: &IdedExpr, depth: u16) {
        if depth > MAX_DEPTH {
            return self.fault(too_deep());
        }
        let mut inner = Vec::new();
        match &expression.expr {
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => {
                self.member(&select.operand, &select.field);
                inner.push(&*select.operand);
            }
            Expr::Call(call) => {
                self.call(call);
                inner.extend(call.target.as_deref().into_iter().chain(&call.args));
            }
            Expr::List(list) => inner.extend(&list.elements),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        inner.extend([&entry.key, &entry.value]);
                    }
                }
            }
            Expr::Comprehension(each) => {
                inner.push(&each.iter_range);
                self.bound.extend([each.iter_var.clone(), each.accu_var.clone()]);
                self.visit(&each.loop_step, depth + 1);
                self.bound.truncate(self.bound.len() - 2);
            }
            Expr::Literal(_) => {}
            Expr::Struct(_) | Expr::Unspecified => {
                self.fault("a rule has no message types; write a map, as `{'a': 1}`")
            }
        }
        inner.into_iter().for_each(|inner| self.visit(inner, depth + 1));
    }

    fn variable(&mut self, name: &str) {
        if self.bound.iter().any(|bound| bound == name) {
            return;
        }
        self.uses_response |= name == self.response;
        self.whole_responses += isize::from(name == self.response);
        self.uses_the_call |= VARIABLES.contains(&name);
        if name != self.response && !VARIABLES.contains(&name) && !is_among(TYPES, name) {
            let known = VARIABLES.into_iter().chain([self.response]);
            let fix = suggest(name, known.chain(self.bound.iter().step_by(2).map(String::as_str)));
            self.fault(format!("unknown variable {} (text needs quotes); {fix}", quoted(name)));
        }
    }

    fn member(&mut self, of: &IdedExpr, name: &str) {
        match &of.expr {
            Expr::Ident(variable) if self.bound.contains(variable) => {}
            Expr::Ident(variable) if variable == "args" => drop(self.arguments.insert(name.into())),
            Expr::Ident(variable) if variable == self.response => {
                self.response_members.insert(name.into());
                self.whole_responses -= 1;
            }
            Expr::Ident(variable) if variable == "user" && !USER_FIELDS.contains(&name) => {
                self.fault(format!("`user` has no {}; {}", quoted(name), suggest(name, USER_FIELDS.into_iter())));
            }
            _ => {}
        }
    }

    fn call(&mut self, CallExpr { func_name: name, target, args }: &CallExpr) {
        match (name.as_str(), args.as_slice()) {
            (operators::INDEX, [of, key]) | (operators::IN, [key, of]) => {
                text(key).into_iter().for_each(|key| self.member(of, key));
            }
            ("matches", [.., pattern]) => match text(pattern).map(regex::Regex::new) {
                Some(Ok(_)) => {}
                Some(Err(error)) => {
                    let cause = error.to_string();
                    self.fault(format!("fix the pattern of `matches`: {}", cause.lines().last().unwrap_or_default()));
                }
                None => self.fault("the pattern of `matches` must be a constant, or a caller would choose its cost"),
            },
            _ if is_among(MACROS, name) => {
                self.fault(format!("`{name}` is misused; write it like `has(args.a)` or `args.list.all(x, x > 0)`"));
            }
            // An operator, which the parser has named.
            _ if name.contains(|c: char| c != '_' && c.is_ascii_punctuation()) => {}
            _ => {
                let (known, others) = if target.is_some() { (METHODS, FUNCTIONS) } else { (FUNCTIONS, METHODS) };
                let fix = match (is_among(others, name), target) {
                    _ if is_among(known, name) => return,
                    (true, Some(_)) => format!("write `{name}(value)`"),
                    (true, None) => format!("write `value.{name}(…)`"),
                    (false, _) => suggest(name, known.split_whitespace().chain(MACROS.split_whitespace())),
                };
                self.fault(format!("unknown function {}; {fix}", quoted(name)));
            }
        }
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    if source.chars().count() > MAX_CONDITION_LENGTH {
        return Err(format!(
            "`that` is over the limit of {MAX_CONDITION_LENGTH} characters; split it into several rules"
        ));
    }
    ENV.parser().max_recursion_depth(MAX_DEPTH).parse(source).map_err(|errors| match errors.errors.first() {
        Some(first) if !errors.to_string().to_lowercase().contains("recursion") => {
            let ((line, column), cause) = (first.pos, first.msg.trim_start_matches("Syntax error: "));
            let cause = clip(cause.split(" expecting {").next().unwrap_or(cause), 120);
            format!(
                "`that` is not CEL at its line {line}, column {column}: {cause}; \
                 write it like `args.count <= 10 && user.name == 'admin'`"
            )
        }
        _ => too_deep(),
    })
}

fn too_deep() -> String {
    format!("`that` is nested deeper than the limit of {MAX_DEPTH}; split it into several rules")
}

fn is_among(words: &str, name: &str) -> bool {
    words.split_whitespace().any(|word| word == name)
}

fn text(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

fn may_be_boolean(expression: &Expr) -> bool {
    match expression {
        Expr::Literal(literal) => matches!(literal, LiteralValue::Boolean(_)),
        Expr::List(_) | Expr::Map(_) => false,
        Expr::Ident(name) => !VARIABLES.contains(&name.as_str()),
        _ => true,
    }
}
