//! Which tables may be read: those that are listed, unless they are protected.

use sqlparser::ast::Ident;

use crate::{
    Guard,
    refusal::{Refused, shown},
};

const SYSTEM_SCHEMAS: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];
const SYSTEM_PREFIXES: [&str; 4] = ["pg_", "sqlite_", "pragma_", "toolgate_"];
/// SQLite's views of the file's raw pages.
const SYSTEM_TABLES: [&str; 2] = ["dbstat", "bytecode"];
/// Stems that protect a table wherever they occur in its name, as in `wp_usermeta` or `authtoken`.
const STEMS: [&str; 14] = [
    "user",
    "session",
    "token",
    "option",
    "config",
    "setting",
    "password",
    "passwd",
    "credential",
    "secret",
    "oauth",
    "apikey",
    "api_key",
    "sitemeta",
];
/// Ordinary words that happen to hold a stem.
const INNOCENT: [&str; 5] = ["adoption", "possession", "obsession", "trouser", "secretar"];

/// Whether `table` or `schema.table` is a system catalog, or is named like accounts, secrets or settings.
pub fn is_protected(name: &str) -> bool {
    let name = name.to_lowercase();
    let (schema, table) = name.rsplit_once('.').unwrap_or(("", &name));
    let plain = INNOCENT.iter().fold(table.to_owned(), |table, word| table.replace(word, " "));
    SYSTEM_SCHEMAS.contains(&schema)
        || SYSTEM_TABLES.contains(&table)
        || SYSTEM_PREFIXES.iter().any(|prefix| schema.starts_with(prefix) || table.starts_with(prefix))
        || STEMS.iter().any(|stem| plain.contains(stem))
}

/// The list's own spelling of the table. It is what gets sent, so no rule of case can lead to another table.
pub(crate) fn listed<'a>(guard: Guard<'a>, parts: &[&Ident]) -> Result<&'a str, Refused> {
    let name = parts.iter().map(|part| guard.dialect.fold(part)).collect::<Vec<_>>().join(".");
    if is_protected(&name) {
        return Err(Refused::Protected(shown(name)));
    }
    let mut tables = guard.tables.iter().filter(|table| table.split('.').count() == parts.len());
    let exact = tables.clone().find(|table| **table == name);
    let unquoted = parts.iter().all(|part| part.quote_style.is_none());
    let found = exact.or_else(|| tables.find(|table| unquoted && table.eq_ignore_ascii_case(&name)));
    found.map(String::as_str).ok_or_else(|| Refused::Unlisted(shown(name)))
}
