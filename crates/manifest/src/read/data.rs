//! Reads `databases` and `logs`, and the tools that name them in place of a `request`.

use std::{path::PathBuf, time::Duration};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::field::{Field, Keys};
use super::{all_sound, input, model::key_variable, named};
use crate::error::{quoted, suggest};
use crate::{DataSources, DataTool, Database, DatabaseAddress, Effect, LOG_LEVELS};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_TIMEOUT: Duration = Duration::from_mins(1);
const DEFAULT_ROWS: u32 = 200;
const MAX_ROWS: u32 = 10_000;
const MAX_TABLES: usize = 1_000;

/// An entry with a mistake is `None`, so that tools which name it are not blamed too.
pub(super) struct Sources<'a> {
    databases: IndexMap<&'a str, Option<Database>>,
    logs: IndexMap<&'a str, Option<PathBuf>>,
}

impl<'a> Sources<'a> {
    pub fn read(keys: &mut Keys<'a>) -> Self {
        let databases = named(keys.optional("databases"), "database").map(|field| (field.key, field.mapping(database)));
        let logs = named(keys.optional("logs"), "log").map(|field| (field.key, path(field)));
        Self { databases: databases.collect(), logs: logs.collect() }
    }

    pub fn sound(self) -> Option<DataSources> {
        Some(DataSources { databases: all_sound(self.databases)?, logs: all_sound(self.logs)? })
    }
}

fn database(keys: &mut Keys<'_>) -> Option<Database> {
    let file = keys.optional("file");
    let url = if file.is_some() { keys.optional("url") } else { keys.required("url") };
    let address = match (url, file) {
        (Some(_), Some(file)) => file.must_be("left out beside `url`; keep one of the two"),
        (Some(url), None) => key_variable(url, "URL", "gating").map(DatabaseAddress::Variable),
        (None, file) => file.and_then(path).map(DatabaseAddress::SqliteFile),
    };
    let tables = keys.required("tables").and_then(|field| match field.items().nth(MAX_TABLES) {
        Some(_) => field.must_be(&format!("a list of at most {MAX_TABLES}")),
        None => field.list(table),
    });
    let timeout = keys.optional("timeout").and_then(|field| field.duration(MAX_TIMEOUT));
    let max_rows = keys.optional("max_rows").and_then(|field| match field.count()? {
        rows @ ..=MAX_ROWS => Some(rows),
        _ => field.must_be(&format!("at most {MAX_ROWS}")),
    });
    Some(Database {
        address: address?,
        tables: tables?,
        timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        max_rows: max_rows.unwrap_or(DEFAULT_ROWS),
    })
}

fn table(field: Field<'_>) -> Option<String> {
    let name = field.text()?;
    let fits = |part: &str| {
        // PostgreSQL cuts a longer name short, and so would read another table.
        (1..=63).contains(&part.len()) && part.chars().all(|c| c.is_alphanumeric() || "_-$ ".contains(c))
    };
    match name.splitn(2, '.').all(fits) {
        true => Some(name),
        false => field.must_be("names written as `table` or `schema.table`, with no SQL quotes and no wildcard"),
    }
}

/// A relative path would mean another file for each folder that gating is started in.
pub(super) fn path(field: Field<'_>) -> Option<PathBuf> {
    let path = Some(PathBuf::from(field.text()?)).filter(|path| path.is_absolute());
    path.or_else(|| field.must_be("the full path of a file on gating's machine, starting with `/`"))
}

/// The `database` or `logs` key of a tool that has one.
pub(super) fn key_of<'a>(keys: &mut Keys<'a>) -> Option<Field<'a>> {
    let (database, logs) = (keys.optional("database"), keys.optional("logs"));
    if let Some(logs) = database.and(logs) {
        logs.key_problem("a tool has `database` or `logs`, not both; make two tools");
    }
    database.or(logs)
}

pub(super) fn tool(field: Field<'_>, sources: &Sources<'_>) -> Option<DataTool> {
    if field.key == "logs" {
        return field.filled_list(|item| known(item, "log", &sources.logs)).map(DataTool::Logs);
    }
    if field.children().count() != 1 {
        return field.must_be("`{ schema: NAME }` or `{ query: NAME }`, with a name from `databases`");
    }
    field.mapping(|keys| {
        let mut name = |key| known(keys.optional(key)?, "database", &sources.databases);
        name("schema").map(DataTool::Schema).or(name("query").map(DataTool::Query))
    })
}

fn known<T>(field: Field<'_>, kind: &str, section: &IndexMap<&str, T>) -> Option<String> {
    let name = field.text()?;
    if section.contains_key(name.as_str()) {
        return Some(name);
    }
    let fix = || match section.is_empty() {
        true => format!("add it under a top-level `{kind}s`"),
        false => suggest(&name, section.keys().copied()),
    };
    field.report(|| field.node.at, || format!("unknown {kind} {}; {}", quoted(&name), fix()));
    None
}

/// Reports the keys that would make a database or log tool anything but an administrator's read.
pub(super) fn check_keys(tool: Field<'_>, keys: &mut Keys<'_>, effect: Option<Effect>) {
    for field in ["input", "upstream", "request", "call", "target"].into_iter().filter_map(|key| keys.optional(key)) {
        field.key_problem(format!("a database or log tool has no `{}`; remove it", field.key));
    }
    for field in tool.children() {
        match field.key {
            "effect" if effect.is_some_and(Effect::changes_state) => {
                field.problem("a database or log tool only reads; write `effect: read`");
            }
            "admin" if field.flag() == Some(false) => {
                field.problem("a database or log tool is always for administrators; remove `admin`");
            }
            _ => {}
        }
    }
}

pub(super) fn input(tool: &DataTool) -> Value {
    match tool {
        DataTool::Schema(_) => input::no_arguments(),
        DataTool::Query(_) => json!({
            "type": "object",
            "properties": { "sql": {
                "type": "string",
                "description": "One SELECT on one readable table. No joins, subqueries, WITH, UNION or casts, and no \
                                functions but count, min, max, avg and sum.",
            } },
            "required": ["sql"],
        }),
        DataTool::Logs(names) => json!({
            "type": "object",
            "properties": {
                "log": { "type": "string", "enum": names, "description": "Which log. By default, the first of these." },
                "level": { "type": "string", "enum": LOG_LEVELS, "description": "Only entries at least this severe." },
                "text": { "type": "string", "maxLength": 200, "description": "Only entries with this text, in any case." },
                "limit": { "type": "integer", "minimum": 1, "maximum": 200, "description": "How many. By default, 50." },
            },
        }),
    }
}
