//! What a backup holds, as its `backup.json` lists it.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolgate_store::{Location, database_file};

use crate::{
    data_folder::{BACKUP_FILE, DEMO_MARKER_FILE, NEXT_MASTER_KEY_FILE, SECRET_FILES, formats},
    files::write_atomically,
};

const FORMAT: u32 = 1;

/// In the order of copying. Audit comes last, so every change in the registry's copy has its record either in that
/// copy's outbox or in audit's copy. Gating's held actions are left out: a restore must revive none.
pub const DATABASES: [&str; 3] = ["assistant", "registry", "audit"];

/// Files that are copied if they exist, as the secret files are.
pub const OTHER_FILES: [&str; 2] = [NEXT_MASTER_KEY_FILE, DEMO_MARKER_FILE];

#[derive(Serialize, Deserialize)]
pub struct Contents {
    format: u32,
    /// When the copying began. Whatever was acknowledged before is in the backup.
    pub time: String,
    /// By file name.
    sha256: BTreeMap<String, String>,
}

impl Contents {
    /// Lists the files in `folder`, once they are on disk, and puts the list beside them.
    pub fn write(folder: &Path, time: String) -> Result<Self> {
        let mut sha256 = BTreeMap::new();
        for entry in folder.read_dir()? {
            let entry = entry?;
            File::open(entry.path())?.sync_all()?;
            sha256.insert(entry.file_name().to_string_lossy().into_owned(), checksum(&entry.path())?);
        }
        let contents = Self { format: FORMAT, time, sha256 };
        write_atomically(&folder.join(BACKUP_FILE), &serde_json::to_string_pretty(&contents)?)?;
        Ok(contents)
    }

    /// Refuses a backup that is damaged, or newer than this program.
    pub async fn check(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        let contents: Self = formats::read_versioned(&folder.join(BACKUP_FILE), FORMAT)?
            .with_context(|| format!("{shown} has no {BACKUP_FILE}; name a folder that `toolgate backup` made"))?;
        let damaged = |what: &str| format!("the backup {shown} is damaged ({what}); use another one");
        ensure!(humantime::parse_rfc3339(&contents.time).is_ok(), damaged("its time cannot be read"));
        let databases = DATABASES.map(|service| database_file(Path::new(""), service).display().to_string());
        for name in &databases {
            ensure!(contents.sha256.contains_key(name), damaged(&format!("{name} is not listed")));
        }
        for (name, listed) in &contents.sha256 {
            let is_known = databases.contains(name)
                || OTHER_FILES.contains(&name.as_str())
                || SECRET_FILES.iter().any(|(_, file)| file == name);
            ensure!(is_known, damaged(&format!("{name} does not belong in it")));
            let found = checksum(&folder.join(name)).with_context(|| damaged(&format!("{name} cannot be read")))?;
            ensure!(found == *listed, damaged(&format!("{name} has changed")));
        }
        formats::refuse_newer_databases(&Location::Folder(folder.into())).await?;
        Ok(contents)
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.sha256.keys()
    }

    /// The variables whose secrets the backup holds or, if not `held`, lacks.
    fn secrets(&self, held: bool) -> Vec<&'static str> {
        let wanted = SECRET_FILES.into_iter().filter(|(_, file)| self.sha256.contains_key(*file) == held);
        wanted.map(|(variable, _)| variable).collect()
    }

    pub fn json(&self, path: &Path) -> Value {
        let (held, missing) = (self.secrets(true), self.secrets(false));
        json!({ "path": path.to_string_lossy(), "time": self.time, "secrets": held, "missingSecrets": missing })
    }

    pub fn about_secrets(&self) -> String {
        let mut lines = Vec::new();
        if let held @ [_, ..] = self.secrets(true).as_slice() {
            lines.push(format!("The backup holds {} in plain text. Guard it as you do the server.", held.join(", ")));
        }
        if let missing @ [_, ..] = self.secrets(false).as_slice() {
            lines.push(format!(
                "The backup does not hold {}, which the server had from its environment. A restored server needs the \
                 values that were in use at {}.",
                missing.join(", "),
                self.time
            ));
        }
        lines.join("\n")
    }
}

fn checksum(file: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 20, File::open(file)?);
    let mut hash = digest::Context::new(&digest::SHA256);
    while let piece @ [_, ..] = reader.fill_buf()? {
        let length = piece.len();
        hash.update(piece);
        reader.consume(length);
    }
    Ok(hex::encode(hash.finish()))
}
