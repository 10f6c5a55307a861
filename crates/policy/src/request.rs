//! Builds the request of a call that has passed step 7, and obtains the identity for it.

use serde_json::Value;
use toolgate_manifest::{Arguments, ResultShape};
use toolgate_sql_guard::{Dialect, Guard};

use crate::{
    admit::Admitted,
    answers::is_hidden_column,
    catalog::{Database, Kind},
    facts::Facts,
    permit::{BuiltInRequest, HttpRequest, LogRequest, Request, SqlRequest},
    refusal::Refusal,
};

pub(crate) async fn build_request<'a, F: Facts>(
    tool: Admitted<'a>,
    arguments: &Arguments,
    is_dry_run: bool,
    facts: &mut F,
) -> Result<Request<'a, F::Credential>, Refusal> {
    let result = tool.get().result();
    Ok(match &tool.get().kind {
        Kind::Route(route) => {
            let message = match tool.has_dry_run() {
                true => route.build_with_confirm(arguments, !is_dry_run)?,
                false => route.build(arguments)?,
            };
            let credential = facts.credential(&route.upstream).await?;
            if route.server_tool().is_some() {
                facts.check_pin(route).await?;
            }
            Request::Http(Box::new(HttpRequest { route, message, credential }))
        }
        Kind::SqlSchema(database) => Request::Sql(SqlRequest { database, statement: None, result }),
        Kind::SqlQuery(database) => {
            let statement = Box::pin(guard_sql(database, result, arguments, facts)).await?;
            Request::Sql(SqlRequest { database, statement: Some(statement), result })
        }
        Kind::Logs(logs) => Request::Log(LogRequest { logs, arguments: arguments.clone(), result }),
        Kind::BuiltIn(tool) => Request::BuiltIn(BuiltInRequest { tool: *tool, arguments: arguments.clone() }),
    })
}

/// The statement to send in place of the argument `sql`.
async fn guard_sql(
    database: &Database,
    result: &ResultShape,
    arguments: &Arguments,
    facts: &mut impl Facts,
) -> Result<String, Refusal> {
    let dialect = facts.sql_dialect(database)?;
    let sql = arguments.get("sql").and_then(Value::as_str).unwrap_or_default().to_owned();
    // The extra row shows whether there are more rows than are returned.
    let (tables, row_cap) = (database.settings.tables.clone(), u64::from(database.settings.max_rows) + 1);
    let result = result.clone();
    let rewritten = facts.compute("SQL guard", sql.len(), move || {
        let is_hidden = &|column: &str| is_hidden_column(column, &result);
        let rewrite = |dialect| Guard { dialect, tables: &tables, row_cap, is_hidden }.rewrite(&sql);
        match dialect {
            Some(dialect) => rewrite(dialect),
            // With no dialect known, a statement is refused only if every dialect refuses it.
            None => {
                rewrite(Dialect::Sqlite).or_else(|_| rewrite(Dialect::MySql)).or_else(|_| rewrite(Dialect::Postgres))
            }
        }
    });
    rewritten.await?.map_err(Refusal::invalid)
}
