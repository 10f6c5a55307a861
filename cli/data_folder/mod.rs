//! The data folder of `serve all`: its lock, and the address by which commands find the server.

pub mod backup;
pub mod formats;
mod secrets;

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use self::secrets::{LastStart, MASTER_KEY_FILE, NEXT_MASTER_KEY_FILE, SECRET_FILES, stored_operator_token};
use crate::files::{read_line, write_atomically};

pub const LOCK_FILE: &str = "lock";
const ADDRESS_FILE: &str = "address";
/// Marks a folder as a backup.
pub const BACKUP_FILE: &str = "backup.json";
/// Says that the folder's `demo` workspace was made by `toolgate demo`.
pub const DEMO_MARKER_FILE: &str = "demo";
/// Exists only during a restore.
pub const RESTORING_FOLDER: &str = "restoring";

/// A folder that this process holds, until it is dropped or the process ends.
pub struct DataFolder {
    path: PathBuf,
    _lock: File,
}

impl DataFolder {
    pub async fn lock(path: &Path) -> Result<Self> {
        let shown = path.display();
        let unwritable =
            |error| anyhow!("cannot write to the data folder {shown} ({error}); choose another with --data");
        ensure!(
            !path.join(BACKUP_FILE).exists(),
            "{shown} is a backup; `toolgate restore {shown} --data DIR` makes a data folder from it"
        );
        let lock = prepare(path).map_err(unwritable)?;
        // Retry, because a command that looks for the server holds the lock for an instant.
        for _ in 0..25 {
            match lock.try_lock() {
                Ok(()) => {
                    // This refuses a folder of a newer format.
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
        bail!("the data folder {shown} is in use by another toolgate; stop that one, or choose another with --data")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn publish_address(&self, grpc_url: &str) -> Result<()> {
        write_atomically(&self.path.join(ADDRESS_FILE), grpc_url)
    }

    fn withdraw_address(&self) {
        // A stale address file is harmless, because readers check the lock first.
        let _ = fs::remove_file(self.path.join(ADDRESS_FILE));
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

/// Whether a server or a restore holds the folder's lock.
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

/// The gRPC URL of the server that holds the folder. Fails if none does: another program may have its port by now.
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
