//! Why a statement is not run, in words that let a model write a better one.

use crate::limits::{MAX_BYTES, MAX_DEPTH, MAX_TOKENS};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    #[error(
        "the statement is over the limit of {MAX_BYTES} bytes or {MAX_TOKENS} words and signs; write a shorter one"
    )]
    TooLong,
    #[error("the statement nests more than {MAX_DEPTH} deep; write a simpler one")]
    TooDeep,
    #[error("the statement cannot be read: {0}")]
    Syntax(String),
    #[error(
        "{0} cannot be used. Write one SELECT on one table, with columns, numbers, 'text' (dates too), comparisons, \
         arithmetic, CASE, and count, min, max, avg or sum"
    )]
    Forbidden(&'static str),
    #[error("the function {0} cannot be used; only count, min, max, avg and sum can")]
    Function(String),
    #[error("{0} names the server's account or a sequence, which cannot be read; if it is a column, quote its name")]
    ServerValue(String),
    #[error("the table {0} is protected, like all that may hold accounts, secrets or settings; no manifest opens it")]
    Protected(String),
    #[error("the table {0} is not listed for this tool; an administrator can add it to `tables` in the manifest")]
    Unlisted(String),
    #[error(
        "the values of the column {0} are hidden, so it can only be selected under its own name or tested with IS \
         NULL; if it holds no secret, an operator can list it in the tool's `result.reveal`, and not in `hide`"
    )]
    Hidden(String),
    #[error("{0} is not the table after FROM, or its alias")]
    OtherTable(String),
    #[error("in ORDER BY, {0} is both a column and the name of a result; give the result another alias")]
    Ambiguous(String),
}

pub(crate) fn forbid(present: bool, what: &'static str) -> Result<(), Refused> {
    if present { Err(Refused::Forbidden(what)) } else { Ok(()) }
}

/// A caller's text, short enough to repeat.
pub(crate) fn shown(text: impl ToString) -> String {
    text.to_string().chars().filter(|c| !c.is_control()).take(160).collect()
}
