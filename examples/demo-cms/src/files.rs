//! What the CMS keeps on disk for the database and log tools: a reporting database and a log. Both start afresh.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{self, Path, PathBuf},
    time::SystemTime,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use sqlx::{ConnectOptions, Connection, Executor, sqlite::SqliteConnectOptions};

const REPORTS_FILE: &str = "reports.db";
const LOG_FILE: &str = "cms.log";

pub struct Files {
    folder: PathBuf,
    log: Mutex<File>,
}

impl Files {
    pub async fn create(folder: &Path) -> io::Result<Self> {
        let folder = path::absolute(folder)?;
        fs::create_dir_all(&folder)?;
        // SQLite takes an empty file for a new database.
        File::create(folder.join(REPORTS_FILE))?;
        write_reports(&folder.join(REPORTS_FILE)).await.map_err(io::Error::other)?;
        let files = Self { log: Mutex::new(File::create(folder.join(LOG_FILE))?), folder };
        files.log("INFO", "The CMS has started", json!([]));
        files.log(
            "WARNING",
            "Sample: mail is not sent, since smtp://cms:not-a-password@mail.invalid is a placeholder",
            json!([]),
        );
        Ok(files)
    }

    /// `manifest`, with the tools that read these files.
    pub fn add_tools(&self, manifest: &str) -> String {
        let quoted = |name| Value::from(self.folder.join(name).to_string_lossy()).to_string();
        let tools = include_str!("../data-tools.yaml").replacen("LOG_FILE", &quoted(LOG_FILE), 1);
        let tools = tools.replacen("REPORTS_FILE", &quoted(REPORTS_FILE), 1);
        manifest.replacen("\nassistant:\n", &format!("\n{tools}\nassistant:\n"), 1)
    }

    /// One line, in Monolog's format.
    pub(crate) fn log(&self, level: &str, message: &str, context: Value) {
        let line =
            format!("[{}] cms.{level}: {message} {context}\n", humantime::format_rfc3339_seconds(SystemTime::now()));
        if let Err(error) = self.log.lock().write_all(line.as_bytes()) {
            tracing::warn!(%error, "the demo CMS cannot write its log");
        }
    }
}

async fn write_reports(file: &Path) -> sqlx::Result<()> {
    let mut database = SqliteConnectOptions::new().filename(file).connect().await?;
    database.execute(include_str!("../reports.sql")).await?;
    database.close().await
}
