//! Search on small catalogs, and its properties on random ones.
#![cfg(test)]

mod arguments;
mod destructive;
mod fuzz;
mod languages;
mod properties;
mod ranking;

use serde_json::Value;
use toolgate_search::{Effect, Index, Tool};

/// A tool's name, effect and description.
type Row<'a> = (&'a str, Effect, &'a str);

fn tool<'a>(&(name, effect, description): &Row<'a>) -> Tool<'a> {
    Tool { name, title: "", domain: "", description, effect, input: &Value::Null }
}

/// The names that `query` finds, if every tool is visible.
fn found<'a>(rows: &[Row<'a>], query: &str) -> Vec<&'a str> {
    let index = Index::new(rows.iter().map(tool), &Value::Null);
    index.search(query, &rows.iter().map(|_| true).collect()).best.into_iter().map(|place| rows[place].0).collect()
}

#[track_caller]
fn assert_first(rows: &[Row<'_>], cases: &[(&str, &str)]) {
    let wrong = cases.iter().map(|(query, meant)| (query, meant, found(rows, query)));
    let wrong: Vec<_> = wrong.filter(|(_, meant, found)| found.first() != Some(*meant)).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}
