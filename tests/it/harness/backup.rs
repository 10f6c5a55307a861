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

    /// Loses the data folder, restores it and starts the server. Gives all that the restore said.
    pub async fn restore(&mut self, backup: &Path) -> String {
        self.process(Service::Audit).kill();
        fs::remove_dir_all(self.data_folder()).unwrap();
        let output = self.command(&["restore"]).args(&[backup]).ok().await;
        self.process(Service::Audit).restart().await;
        output.stdout + &output.stderr
    }
}
