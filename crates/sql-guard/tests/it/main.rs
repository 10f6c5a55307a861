//! The guard, from outside.
#![cfg(test)]

mod admitted;
mod fuzz;
mod properties;
mod refused;

use toolgate_sql_guard::{Dialect, Guard, Refused};

const DIALECTS: [Dialect; 3] = [Dialect::Postgres, Dialect::MySql, Dialect::Sqlite];

fn rewrite(dialect: Dialect, sql: &str) -> Result<String, Refused> {
    let tables = ["orders", "Order", "shop.items", "wp_users", "pg_authid", "mysql.db"].map(String::from);
    Guard { dialect, tables: &tables, row_cap: 100, is_hidden: &|column| column == "api_key" }.rewrite(sql)
}

/// The rows of a table whose first cell names dialects by their initials.
fn cases(table: &str) -> impl Iterator<Item = (Dialect, &str, &str)> {
    table.trim().lines().flat_map(|row| {
        let [initials, sql, expected] = row.split(" | ").map(str::trim).collect::<Vec<_>>().try_into().unwrap();
        initials.chars().map(move |initial| (DIALECTS["pms".find(initial).unwrap()], sql, expected))
    })
}
