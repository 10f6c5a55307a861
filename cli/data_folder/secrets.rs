//! The secrets of a data folder. The environment overrules each, and a key is never made anew over existing data.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use toolgate_ids::random_secret;
use toolgate_keys::MasterKey;
use toolgate_proof::SigningKey;

use super::{DataFolder, formats};
use crate::{
    files::{read_secret, write_atomically},
    settings::environment::{self, AUDIT_KEY, MASTER_KEY, OPERATOR_TOKEN, SERVICE_TOKEN, Tokens},
};

const AUDIT_KEY_FILE: &str = "audit-key";
pub const MASTER_KEY_FILE: &str = "master-key";
/// Exists only during a rotation.
pub const NEXT_MASTER_KEY_FILE: &str = "master-key.next";
const OPERATOR_TOKEN_FILE: &str = "operator-token";
const SERVICE_TOKEN_FILE: &str = "service-token";
const LAST_START_FILE: &str = "folder.json";
const FORMAT: u32 = 1;

/// Each secret's variable, and the file that stands in for it.
pub const SECRET_FILES: [(&str, &str); 4] = [
    (MASTER_KEY, MASTER_KEY_FILE),
    (AUDIT_KEY, AUDIT_KEY_FILE),
    (OPERATOR_TOKEN, OPERATOR_TOKEN_FILE),
    (SERVICE_TOKEN, SERVICE_TOKEN_FILE),
];

/// How the folder was last served. A command cannot tell that from its own environment.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastStart {
    format: u32,
    pub on_postgres: bool,
    from_environment: Vec<String>,
}

impl LastStart {
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(formats::read_versioned(&folder.join(LAST_START_FILE), FORMAT)?.unwrap_or_default())
    }

    /// The secret files in use. A file that the environment overruled is left out, as it may be out of date.
    pub fn secret_files(&self) -> Vec<&'static str> {
        let stored =
            SECRET_FILES.into_iter().filter(|(name, _)| !self.from_environment.iter().any(|given| given == name));
        stored.map(|(_, file)| file).collect()
    }
}

impl DataFolder {
    pub fn master_key(&self) -> Result<MasterKey> {
        let stored_next = read_secret(&self.path.join(NEXT_MASTER_KEY_FILE))?.as_deref().map(MasterKey::new);
        let next = environment::next_master_key()?.or(stored_next.transpose()?);
        Ok(MasterKey::new(&self.key("master", MASTER_KEY, MASTER_KEY_FILE)?)?.or(next))
    }

    pub fn audit_key(&self) -> Result<SigningKey> {
        Ok(SigningKey::derive(&self.key("audit", AUDIT_KEY, AUDIT_KEY_FILE)?)?)
    }

    pub fn tokens(&self) -> Result<Tokens> {
        Tokens::new(
            &self.secret(OPERATOR_TOKEN, OPERATOR_TOKEN_FILE)?,
            &self.secret(SERVICE_TOKEN, SERVICE_TOKEN_FILE)?,
        )
    }

    pub fn note_start(&self, on_postgres: bool) -> Result<()> {
        let given = SECRET_FILES.into_iter().filter(|(name, _)| matches!(environment::optional(name), Ok(Some(_))));
        let from_environment = given.map(|(name, _)| name.into()).collect();
        let line = serde_json::to_string(&LastStart { format: FORMAT, on_postgres, from_environment })?;
        write_atomically(&self.path.join(LAST_START_FILE), &line)
    }

    fn holds_records(&self) -> Result<bool> {
        let entries = fs::read_dir(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        Ok(entries.flatten().any(|entry| entry.path().extension().is_some_and(|extension| extension == "db")))
    }

    fn key(&self, kind: &str, variable: &str, name: &str) -> Result<String> {
        let file = self.path.join(name);
        ensure!(
            environment::optional(variable)?.is_some() || file.exists() || !self.holds_records()?,
            "{} holds data but its {kind} key is missing; restore {} or set {variable} to the original key",
            self.path.display(),
            file.display()
        );
        self.secret(variable, name)
    }

    /// The environment's value, which is never written; else the stored one; else a new one.
    fn secret(&self, variable: &str, name: &str) -> Result<String> {
        if let Some(secret) = environment::optional(variable)? {
            return Ok(secret);
        }
        let file = self.path.join(name);
        if let Some(secret) = read_secret(&file)? {
            return Ok(secret);
        }
        let secret = random_secret("");
        write_atomically(&file, &secret)?;
        Ok(secret)
    }
}

pub fn stored_operator_token(path: &Path) -> Result<Option<String>> {
    read_secret(&path.join(OPERATOR_TOKEN_FILE))
}
