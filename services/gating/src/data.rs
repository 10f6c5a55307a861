//! The administrators' database and log tools. They read with toolgate's own access, not as the user.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use indexmap::IndexMap;
use serde_json::Value;
use toolgate_manifest::{Arguments, DataSources, DataTool};

use self::database::Database;
use crate::{
    answer,
    call::Call,
    outcome::{Outcome, Output},
    policy::Admitted,
    refusal::Refusal,
};

mod database;
mod file;
mod log;

/// Kept free in an answer, for what stands around its list.
const WRAPPING_BYTES: usize = 500;

pub(crate) enum Data {
    Schema(Arc<Database>),
    Query(Arc<Database>),
    Logs(IndexMap<String, PathBuf>),
}

/// A workspace's databases and logs. Nothing is opened before a call.
pub(crate) struct Sources {
    databases: HashMap<String, Arc<Database>>,
    logs: IndexMap<String, PathBuf>,
}

impl Sources {
    pub(crate) fn new(DataSources { databases, logs }: DataSources) -> Self {
        let shared = |(name, settings): (String, _)| (name.clone(), Arc::new(Database::new(name, settings)));
        Self { databases: databases.into_iter().map(shared).collect(), logs }
    }

    pub(crate) fn tool(&self, tool: DataTool) -> Option<Data> {
        let with_path = |name: String| self.logs.get(&name).map(|path| (name, path.clone()));
        Some(match tool {
            DataTool::Schema(name) => Data::Schema(self.databases.get(&name)?.clone()),
            DataTool::Query(name) => Data::Query(self.databases.get(&name)?.clone()),
            DataTool::Logs(names) => Data::Logs(names.into_iter().map(with_path).collect::<Option<_>>()?),
        })
    }
}

impl Data {
    /// The SQL guard's verdict on a call that is not made.
    pub(crate) fn check(&self, arguments: &Arguments) -> Result<(), Refusal> {
        match self {
            Self::Query(database) => database.check(text(arguments, "sql").unwrap_or_default()),
            Self::Schema(_) | Self::Logs(_) => Ok(()),
        }
    }

    /// As an `Err`, a refusal before anything was read.
    pub(crate) async fn run(
        &self,
        call: &Call<'_>,
        tool: Admitted<'_>,
        arguments: &Arguments,
    ) -> Result<Outcome, Refusal> {
        let room = answer::room(call.standing).saturating_sub(WRAPPING_BYTES);
        let read = match self {
            Self::Schema(database) => {
                call.take_tool_limit(tool).await?;
                database.schema().await
            }
            Self::Query(database) => {
                let statement = database.admit(text(arguments, "sql").unwrap_or_default()).await?;
                call.take_tool_limit(tool).await?;
                database.query(&statement, room).await
            }
            Self::Logs(logs) => {
                call.take_tool_limit(tool).await?;
                log::read(logs, arguments, room).await
            }
        };
        Ok(read.map_or_else(Outcome::from, |output| {
            let summary = format!("{} bytes", output.text.len());
            Outcome::succeeded(output, summary)
        }))
    }
}

fn text<'a>(arguments: &'a Arguments, name: &str) -> Option<&'a str> {
    arguments.get(name).and_then(Value::as_str)
}

/// `incomplete` says what the list lacks.
fn listing(mut answer: Value, count: usize, incomplete: Option<String>) -> Output {
    if let (Some(answer), Some(note)) = (answer.as_object_mut(), incomplete) {
        answer.insert("incomplete".into(), note.into());
    }
    Output::json(answer.to_string(), Some(count as u64))
}
