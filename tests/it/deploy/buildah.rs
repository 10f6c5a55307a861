//! The image, built and run by buildah. A container is a chroot on the host's network.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use serde_json::Value;
use tempfile::TempDir;

use super::{items, repository, text, tool};
use crate::harness::Command;

pub struct Image {
    storage: TempDir,
    container: String,
    files: PathBuf,
    entrypoint: Vec<String>,
}

impl Image {
    pub async fn build() -> Self {
        let storage = tempfile::tempdir().unwrap();
        let mut build = tokio::process::Command::new(repository().join("tests/it/deploy/build-image.sh"));
        build.arg(storage.path()).arg(concat!(env!("CARGO_TARGET_TMPDIR"), "/image-cache")).current_dir(repository());
        // No deadline, since a first run compiles every crate.
        assert!(build.kill_on_drop(true).status().await.unwrap().success(), "the image was not built");

        let ask = async |args: &[&str]| with_storage(tool("buildah"), storage.path()).args(args).ok().await;
        let container = ask(&["from", "--pull-never", "localhost/toolgate"]).await.stdout.trim().to_owned();
        let files = ask(&["mount", &container]).await.stdout.trim().into();
        let details: Value = ask(&["inspect", &container]).await.json();
        let entrypoint = items(&details["OCIv1"]["config"]["Entrypoint"]).map(|it| text(it).to_owned()).collect();
        Self { storage, container, files, entrypoint }
    }

    pub fn entrypoint(&self) -> impl Iterator<Item = &str> {
        self.entrypoint.iter().map(String::as_str)
    }

    /// As an engine does, gives a new volume the content, owner and mode of the folder that it covers.
    pub async fn fill(&self, volume: &Path, target: &str) {
        tool("cp").args(&["--archive", &format!("{}{target}/.", self.files.display())]).args(&[volume]).ok().await;
    }

    /// `line` as the image's user, with no capability. Each volume is `SOURCE:TARGET:MODE`.
    pub fn run(&self, volumes: &[String], environment: &[(&str, String)], line: &[impl AsRef<OsStr>]) -> Command {
        // buildah has no read-only root, but the user owns nothing else.
        let own_folder = format!("{}/state:/state:ro", self.files.display());
        let volumes = [&own_folder].into_iter().chain(volumes).map(|volume| format!("--volume={volume}"));
        let environment = environment.iter().map(|(variable, value)| format!("--env={variable}={value}"));
        // A killed buildah leaves its command running, unless they share a PID namespace that ends with it.
        let launcher = tool("unshare").args(&["--pid", "--kill-child", "--mount-proc", "buildah"]);
        with_storage(launcher, self.storage.path())
            .args(&["run", "--isolation=chroot", "--cap-drop=all"])
            .args(&Vec::from_iter(volumes.chain(environment)))
            .args(&[self.container.as_str(), "--"])
            .args(line)
    }
}

fn with_storage(buildah: Command, storage: &Path) -> Command {
    let [root, run] = ["root", "run"].map(|name| storage.join(name).display().to_string());
    let buildah = buildah.env("PATH", std::env::var_os("PATH").unwrap()).env("TMPDIR", storage);
    buildah.args(&["--root", &root, "--runroot", &run, "--storage-driver=vfs"])
}
