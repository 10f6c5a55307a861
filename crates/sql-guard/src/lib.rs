//! Admits one plain SELECT on one listed table, and writes it anew. It does no I/O.
//!
//! None of the caller's text reaches the database. The statement is written from the parts that are known here, with
//! every name and literal quoted, so a server cannot find in it what the parser did not.

mod dialect;
mod expression;
mod limits;
mod parse;
mod refusal;
mod select;
mod tables;

pub use dialect::Dialect;
pub use refusal::Refused;
pub use tables::is_protected;

/// What a statement may read.
#[derive(Clone, Copy)]
pub struct Guard<'a> {
    pub dialect: Dialect,
    /// Each is `table` or `schema.table`.
    pub tables: &'a [String],
    /// The statement's own `LIMIT` is kept only if it is lower.
    pub row_cap: u64,
    /// Whether a column is hidden in an answer. It is found there by name, so it cannot be renamed or computed with.
    pub is_hidden: &'a dyn Fn(&str) -> bool,
}

impl Guard<'_> {
    /// The statement to send in place of `sql`.
    pub fn rewrite(self, sql: &str) -> Result<String, Refused> {
        select::write(self, &*parse::query(self.dialect, sql)?)
    }
}
