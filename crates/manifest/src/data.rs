//! The databases and log files that administrators' tools read.

use std::{path::PathBuf, time::Duration};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DataSources {
    pub databases: IndexMap<String, Database>,
    pub logs: IndexMap<String, PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Database {
    pub address: DatabaseAddress,
    /// Each is `table` or `schema.table`.
    pub tables: Vec<String>,
    pub timeout: Duration,
    pub max_rows: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DatabaseAddress {
    /// Gating reads the URL from this variable, so it is never stored.
    Variable(String),
    SqliteFile(PathBuf),
}

/// Names entries of [`DataSources`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DataTool {
    Schema(String),
    Query(String),
    Logs(Vec<String>),
}

/// Ordered from the least severe level.
pub const LOG_LEVELS: [&str; 5] = ["debug", "info", "warning", "error", "critical"];

impl DataSources {
    /// Whether `tool` reads something here that it did not read in `before`.
    pub fn reach_further(&self, before: &Self, tool: &DataTool) -> bool {
        match tool {
            DataTool::Logs(names) => names.iter().any(|name| self.logs.get(name) != before.logs.get(name)),
            DataTool::Schema(name) | DataTool::Query(name) => {
                self.databases.get(name).zip(before.databases.get(name)).is_none_or(|(is, was)| {
                    is.address != was.address || is.tables.iter().any(|table| !was.tables.contains(table))
                })
            }
        }
    }
}
