//! The data folder of `serve all`: its lock, its generated secrets, and the address by which commands find the server.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use toolgate_keys::MasterKey;
use toolgate_proof::SigningKey;
use toolgate_serving::ids::random_secret;

use crate::{
    environment::{self, AUDIT_KEY, MASTER_KEY, OPERATOR_TOKEN, SERVICE_TOKEN, Tokens},
    formats,
};

const LOCK_FILE: &str = "lock";
const ADDRESS_FILE: &str = "address";
const AUDIT_KEY_FILE: &str = "audit-key";
pub const MASTER_KEY_FILE: &str = "master-key";
/// There only during a rotation.
pub const NEXT_MASTER_KEY_FILE: &str = "master-key.next";
const OPERATOR_TOKEN_FILE: &str = "operator-token";
const SERVICE_TOKEN_FILE: &str = "service-token";
/// Marks a folder as a backup.
pub const BACKUP_FILE: &str = "backup.json";
/// There only during a restore.
pub const RESTORING_FOLDER: &str = "restoring";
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

    /// Without those that the environment overruled, which may be out of date.
    pub fn secret_files(&self) -> Vec<&'static str> {
        let stored =
            SECRET_FILES.into_iter().filter(|(name, _)| !self.from_environment.iter().any(|given| given == name));
        stored.map(|(_, file)| file).collect()
    }
}

/// A folder that this process holds, until it is dropped or the process ends.
pub struct DataFolder {
    path: PathBuf,
    _lock: File,
}

impl DataFolder {
    pub async fn lock(path: &Path) -> Result<Self> {
        let unwritable = |error| {
            let path = path.display();
            anyhow::anyhow!("cannot write to the data folder {path} ({error}); choose another with --data")
        };
        let shown = path.display();
        ensure!(
            !path.join(BACKUP_FILE).exists(),
            "{shown} is a backup; `toolgate restore {shown} --data DIR` makes a data folder from it"
        );
        let lock = prepare(path).map_err(unwritable)?;
        // A command that looks for the server holds the lock for an instant, so one refusal proves nothing.
        for _ in 0..25 {
            match lock.try_lock() {
                Ok(()) => {
                    LastStart::read(path)?;
                    ensure!(
                        !path.join(RESTORING_FOLDER).exists(),
                        "a restore into {shown} was cut short; empty that folder and run `toolgate restore` again"
                    );
                    let folder = Self { path: path.to_owned(), _lock: lock };
                    folder.withdraw_address();
                    return Ok(folder);
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(20)).await,
                Err(TryLockError::Error(error)) => return Err(unwritable(error)),
            }
        }
        bail!(
            "the data folder {} is in use by another toolgate; stop that one, or choose another with --data",
            path.display()
        )
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn master_key(&self) -> Result<MasterKey> {
        let stored_next = read_line(&self.path.join(NEXT_MASTER_KEY_FILE))?.as_deref().map(MasterKey::new);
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

    pub fn publish_address(&self, grpc_url: &str) -> Result<()> {
        write_atomically(&self.path.join(ADDRESS_FILE), grpc_url)
    }

    fn withdraw_address(&self) {
        // One that stays behind misleads nobody: readers go by the lock.
        let _ = fs::remove_file(self.path.join(ADDRESS_FILE));
    }

    fn holds_records(&self) -> Result<bool> {
        let entries = fs::read_dir(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        Ok(entries.flatten().any(|entry| entry.path().extension().is_some_and(|extension| extension == "db")))
    }

    /// A secret that is never made anew over existing data.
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
        if let Some(secret) = read_line(&file)? {
            ensure!(secret.len() >= 32, "{} is cut short; restore it, or set {variable}", file.display());
            return Ok(secret);
        }
        let secret = random_secret("");
        write_atomically(&file, &secret)?;
        Ok(secret)
    }
}

impl Drop for DataFolder {
    fn drop(&mut self) {
        self.withdraw_address();
    }
}

/// Creates the folder if need be, and opens its lock file.
fn prepare(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let is_new = fs::read_dir(path)?.next().is_none();
    let lock = File::options().append(true).create(true).mode(0o600).open(path.join(LOCK_FILE))?;
    if is_new {
        // A mounted volume may belong to someone else. Each secret and database is private by its own mode.
        let _ = fs::set_permissions(path, Permissions::from_mode(0o700));
        fs::write(path.join(".gitignore"), "*\n")?;
    }
    Ok(lock)
}

/// Whether a server, or a restore, is at work on the folder.
pub fn is_held(path: &Path) -> Result<bool> {
    match File::open(path.join(LOCK_FILE)) {
        Ok(lock) => Ok(matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => bail!("cannot read the data folder {} ({error}); run this as the server's user", path.display()),
    }
}

/// Keeps a rotation apart from backups and other rotations, so that no copy pairs a keyring with the wrong key.
pub fn lock_keys(path: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
    let folder = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    match try_lock(&folder) {
        Ok(()) => Ok(folder),
        Err(TryLockError::WouldBlock) => {
            bail!("a backup or a key rotation is at work on {}; try again when it has ended", path.display())
        }
        Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
    }
}

/// The gRPC URL of the server that holds the folder. A dead server's port may be anyone's now, so it is not given.
pub fn server_address(path: &Path) -> Result<String> {
    let folder = path.display();
    ensure!(
        is_held(path)?,
        "no server is running on the data folder {folder}; start one with `toolgate serve all`, or name its folder \
         with --data"
    );
    read_line(&path.join(ADDRESS_FILE))?
        .with_context(|| format!("the server on the data folder {folder} is still starting; try again in a moment"))
}

pub fn stored_operator_token(path: &Path) -> Result<Option<String>> {
    read_line(&path.join(OPERATOR_TOKEN_FILE))
}

pub fn read_line(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// Writes one line with mode 600. A reader, or a crash, finds all of it or none.
pub fn write_atomically(file: &Path, line: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let file = std::path::absolute(file)?;
        let folder = file.parent().unwrap_or(&file);
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{line}")?;
        draft.as_file().sync_all()?;
        draft.persist(&file)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}
