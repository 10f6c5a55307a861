//! A store's server process and its children, as something to freeze, kill and deny disk space. It needs Linux.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use tempfile::TempDir;

use super::Port;

const NOBODY: u32 = 65534;

pub struct StoreServer {
    pub port: Port,
    folder: TempDir,
    child: Option<Child>,
    log: Arc<Mutex<String>>,
}

impl StoreServer {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // PostgreSQL refuses to run as root.
        if folder.path().metadata().unwrap().uid() == 0 {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self { port: Port::reserve(), folder, child: None, log: Arc::default() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs in the server's folder, as that folder's owner.
    pub fn command(&self, program: &str) -> Command {
        let (mut command, owner) = (Command::new(program), self.folder.path().metadata().unwrap());
        command.current_dir(&self.folder).uid(owner.uid()).gid(owner.gid()).env("LC_ALL", "C").stdin(Stdio::null());
        command
    }

    pub fn launch(&mut self, mut command: Command) {
        self.kill();
        // A pipe, because a log file would take nothing while the disk is full.
        let (output, input) = std::io::pipe().unwrap();
        self.child = Some(command.stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap());
        let log = self.log.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                *log.lock().unwrap() += &format!("{}\n", String::from_utf8_lossy(&line));
            }
        });
    }

    pub fn is_running(&mut self) -> bool {
        self.child.take_if(|child| child.try_wait().unwrap().is_some());
        self.child.is_some()
    }

    pub fn times_logged(&self, words: &str) -> usize {
        self.log.lock().unwrap().matches(words).count()
    }

    pub fn freeze(&self) {
        // The parent first, so that it starts no child that would be missed.
        signal("STOP", &[self.id()]);
        signal("STOP", &self.family());
    }

    pub fn thaw(&self) {
        signal("CONT", &self.family());
    }

    pub fn kill(&mut self) {
        if self.is_running() {
            self.freeze();
            signal("KILL", &self.family());
            self.child.take().unwrap().wait().unwrap();
        }
    }

    /// From now on the kernel fails its every write to a file.
    pub fn fill_disk(&self) {
        self.limit_files("0");
    }

    pub fn free_disk(&self) {
        self.limit_files("unlimited");
    }

    fn limit_files(&self, bytes: &str) {
        for id in self.family() {
            let limits = [format!("--pid={id}"), format!("--fsize={bytes}:"), "--core=0:".into()];
            let output = self.command("prlimit").args(limits).output().unwrap();
            // A child may have ended since it was listed.
            assert!(output.status.success() || id != self.id(), "{output:?}");
        }
    }

    fn id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    /// Its children, and then itself. Each of PostgreSQL's has a process group of its own, so they are looked up.
    fn family(&self) -> Vec<u32> {
        let line = format!("\nPPid:\t{}\n", self.id());
        let ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let is_child = |id: &u32| fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|all| all.contains(&line));
        ids.filter(is_child).chain([self.id()]).collect()
    }
}

fn signal(name: &str, ids: &[u32]) {
    let ids: Vec<_> = ids.iter().map(u32::to_string).collect();
    // The status is ignored, since a child may have ended since it was listed.
    Command::new("sh").args(["-c", &format!("kill -s {name} {}", ids.join(" "))]).output().unwrap();
}

impl Drop for StoreServer {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("---- log of the store at {} ----\n{}", self.port.address, self.log.lock().unwrap());
        }
    }
}
