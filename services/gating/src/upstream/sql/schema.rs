//! Lists a database's tables. Columns are given only for those that a query may read.

use indexmap::IndexMap;
use serde_json::{Value, json};
use toolgate_sql_guard::{Dialect, is_protected};

use super::rows::{Caps, Rows};
use crate::results::Output;

pub(super) const CAPS: Caps = Caps { rows: 50_000, bytes: 4 << 20 };

/// Each row is a schema, whether it may be left out, a table, a column and its type. Listed tables come first, and
/// others have one row and no column.
pub(super) fn statement(dialect: Dialect, tables: &[String]) -> String {
    let names = tables.iter().filter_map(|table| table.rsplit('.').next()).chain([""]);
    let names = names.map(|name| dialect.text(name)).collect::<Vec<_>>().join(", ");
    match dialect {
        Dialect::Postgres => format!(
            "SELECT n.nspname, pg_table_is_visible(c.oid)::int, c.relname, a.attname, format_type(a.atttypid, a.atttypmod)
             FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
             LEFT JOIN pg_attribute a
                 ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND c.relname IN ({names})
             WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
             ORDER BY a.attname IS NULL, n.nspname, c.relname, a.attnum"
        ),
        Dialect::MySql => format!(
            "SELECT table_schema, table_schema = DATABASE(), table_name, column_name, column_type
             FROM information_schema.columns
             WHERE table_name IN ({names}) OR (table_schema = DATABASE() AND ordinal_position = 1)
             ORDER BY table_name NOT IN ({names}), table_schema, table_name, ordinal_position"
        ),
        Dialect::Sqlite => format!(
            "SELECT 'main', 1, t.name, c.name, c.type FROM sqlite_schema t
             LEFT JOIN pragma_table_xinfo(CASE WHEN t.name COLLATE NOCASE IN ({names}) THEN t.name END) c
             WHERE t.type IN ('table', 'view') ORDER BY c.name IS NULL, t.name, c.cid"
        ),
    }
}

pub(super) fn describe(dialect: Dialect, listed: &[String], found: &Rows) -> Output {
    let spelling = |name: &str| {
        listed.iter().find(|table| *table == name || dialect == Dialect::Sqlite && table.eq_ignore_ascii_case(name))
    };
    let mut readable: IndexMap<&String, serde_json::Map<String, Value>> = IndexMap::new();
    let mut unreadable = IndexMap::new();
    for row in found.rows.iter().filter_map(Value::as_array) {
        let [Value::String(schema), is_default, Value::String(table), column, kind] = row.as_slice() else { continue };
        let (qualified, is_default) = (format!("{schema}.{table}"), *is_default == 1);
        let name = if is_default { table } else { &qualified };
        match (spelling(name).or_else(|| spelling(&qualified)), column) {
            (listed, _) if is_protected(&qualified) => {
                _ = unreadable.insert(listed.unwrap_or(name).clone(), "protected")
            }
            (Some(listed), Value::String(column)) => {
                readable.entry(listed).or_default().insert(column.clone(), kind.clone());
            }
            _ => _ = unreadable.insert(name.clone(), "not listed in the manifest"),
        }
    }
    for missing in listed.iter().filter(|table| !readable.contains_key(table)) {
        let why = if is_protected(missing) { "protected" } else { "listed, but not found with this spelling" };
        unreadable.insert(missing.clone(), why);
    }
    let readable = readable.iter().map(|(name, columns)| json!({ "name": name, "readable": true, "columns": columns }));
    let unreadable = unreadable.iter().map(|(name, why)| json!({ "name": name, "readable": false, "why": why }));
    let tables: Vec<_> = readable.chain(unreadable).collect();
    let incomplete = found.has_more.then(|| "The database has more tables than are shown.".to_owned());
    Output::list(
        json!({ "dialect": format!("{dialect:?}").to_lowercase(), "tables": tables }),
        tables.len(),
        incomplete,
    )
}
