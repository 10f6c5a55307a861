//! Charges a rule for the size of each value that it reads.
//!
//! A limit on iterations alone would let `args.list.map(item, args.text)` copy megabytes ten thousand times. Whatever
//! a rule builds or compares it must first read, so this bounds its memory as well as its time.

use std::cell::Cell;

use cel::common::ast::{CallExpr, EntryExpr, Expr, operators};
use cel::common::types::{CelBytes, CelList, CelMap, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, IdedExpr};

/// The charging function's name, which is no CEL identifier, so that a rule cannot call it.
const CHARGE: &str = "@charge";
const BUDGET_BYTES: usize = 32 << 20;
/// About what a value takes in memory besides its text.
const BYTES_PER_VALUE: usize = 32;

thread_local! {
    /// The budget left, or `None` once spent. It is thread-local because the library passes a function no state of
    /// ours.
    static LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// `None` if the budget ran out, even where `||` or `exists` passed over the error.
pub(super) fn within_budget<T>(evaluate: impl FnOnce() -> T) -> Option<T> {
    LEFT.set(Some(BUDGET_BYTES));
    let result = evaluate();
    LEFT.get().map(|_| result)
}

pub(super) fn declare(env: &mut Env) {
    // Declaring fails only if the name is taken. Without the function every rule would fail, and none would pass.
    let _ = env.add_overload(CHARGE, CHARGE, vec![DYN_TYPE], charge);
}

fn charge<'b, 'v>(mut values: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = values.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    LEFT.set(LEFT.get().and_then(|left| left.checked_sub(weight(value.as_ref()))));
    LEFT.get().map(|_| value).ok_or(ExecutionError::Interrupted)
}

fn weight(value: &dyn Val) -> usize {
    let content = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, member)| weight(key.inner()) + weight(member.as_ref())).sum()
    } else {
        0
    };
    BYTES_PER_VALUE + content
}

/// Wraps each read, such as `response.items[0].id`, in a charge for the value at its end.
pub(super) fn install(expression: &mut IdedExpr) {
    if install_below(expression) {
        let read = std::mem::take(expression);
        expression.expr = Expr::Call(CallExpr { func_name: CHARGE.into(), target: None, args: vec![read] });
    }
}

/// Whether the expression is itself a read, and so still to be charged.
fn install_below(expression: &mut IdedExpr) -> bool {
    match &mut expression.expr {
        // A loop's accumulator holds only what has been paid for.
        Expr::Ident(name) => return !name.starts_with('@'),
        Expr::Select(select) => return install_below(&mut select.operand),
        Expr::Call(CallExpr { func_name, args, .. }) if func_name == operators::INDEX => {
            args.iter_mut().skip(1).for_each(install);
            return args.first_mut().is_some_and(install_below);
        }
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).for_each(install),
        Expr::List(list) => list.elements.iter_mut().for_each(install),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    [&mut entry.key, &mut entry.value].into_iter().for_each(install);
                }
            }
        }
        Expr::Comprehension(each) => [&mut each.iter_range, &mut each.loop_step].into_iter().for_each(install),
        Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
    false
}
