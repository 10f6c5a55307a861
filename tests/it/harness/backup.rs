//! Backing up and restoring the data folder of `serve all`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Service, Stack};

impl Stack {
    pub async fn back_up(&self) -> PathBuf {
        let backup = self.data_folder().with_file_name(format!("backup {}", fastrand::u32(..)));
        self.command(&["backup"]).args(&[&backup]).ok().await;
        backup
    }

    /// Restores it, and lets every call through again. Gives all that the restore said.
    pub async fn restore(&mut self, backup: &Path) -> String {
        let said = self.restore_paused(backup).await;
        self.resume().await;
        said
    }

    pub async fn resume(&self) {
        let resume = self.command(&["resume", "--keep-tokens", "--json"]).without_env("TOOLGATE_WORKSPACE");
        // Just after a failover, audit may still hold connections to the former primary.
        let answered = async || Some(resume.clone().run().await).filter(|run| !run.stderr.contains("try again"));
        let resumed = super::eventually("`resume` is answered", answered).await;
        assert_eq!(resumed.code, 0, "{resumed:?}");
        for workspace in resumed.json()["workspaces"].as_array().unwrap() {
            self.operate(&format!("read-only off --workspace {}", workspace["name"].as_str().unwrap())).await;
        }
    }

    /// Loses the data folder, restores it and starts the server.
    pub async fn restore_paused(&mut self, backup: &Path) -> String {
        self.process(Service::Audit).kill();
        fs::remove_dir_all(self.data_folder()).unwrap();
        let output = self.command(&["restore"]).args(&[backup]).ok().await;
        self.process(Service::Audit).restart().await;
        output.stdout + &output.stderr
    }
}
