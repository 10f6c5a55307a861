//! A wall clock that a test can set forward and back, for the processes that are started under libfaketime.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use tempfile::TempDir;

pub struct WallClock(TempDir);

impl WallClock {
    pub fn new() -> Self {
        let clock = Self(tempfile::tempdir().unwrap());
        // Redis runs as another user.
        fs::set_permissions(clock.0.path(), fs::Permissions::from_mode(0o755)).unwrap();
        clock.set("+0");
        clock
    }

    /// `offset` is from the true time, such as `+1h`. A process follows within a second.
    pub fn set(&self, offset: &str) {
        fs::write(self.0.path().join("next"), offset).unwrap();
        fs::rename(self.0.path().join("next"), self.0.path().join("offset")).unwrap();
    }

    pub fn env(&self) -> Vec<(&'static str, String)> {
        let file = self.0.path().join("offset").display().to_string();
        [faketime_env(), vec![("FAKETIME_TIMESTAMP_FILE", file), ("FAKETIME_CACHE_DURATION", "1".into())]].concat()
    }
}

/// Loads libfaketime, and leaves the monotonic clock alone.
pub fn faketime_env() -> Vec<(&'static str, String)> {
    let folders = fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path());
    let library: Option<PathBuf> =
        folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1")).find(|path| path.exists());
    // libc's allocator must come before Redis's jemalloc, which reads the clock while libfaketime is still starting.
    let preload = format!("{} libc.so.6", library.expect("libfaketime: run scripts/test").display());
    vec![("LD_PRELOAD", preload), ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into())]
}
