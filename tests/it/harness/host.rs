//! A throwaway copy of a real app, run by its script in tests/hosts.

use std::{path::Path, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use super::Port;

pub struct Host {
    /// What the script printed: addresses, users and their credentials.
    pub facts: Value,
    script: String,
    folder: TempDir,
}

impl Host {
    pub fn start(app: &str) -> Self {
        let script = format!("{}/tests/hosts/{app}.sh", env!("CARGO_MANIFEST_DIR"));
        let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve());
        let up = Command::new(&script).arg("up").arg(folder.path()).arg(port.address.port().to_string()).output();
        let up = up.unwrap();
        assert!(up.status.success(), "{}", String::from_utf8_lossy(&up.stderr));
        Self { facts: serde_json::from_slice(&up.stdout).unwrap(), script, folder }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        Command::new(&self.script).arg("down").arg(self.folder()).status().unwrap();
    }
}
