//! A server process that belongs to one test, and the ports that it listens on.

use std::{
    fs,
    net::SocketAddr,
    process::{Child, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::{Command, eventually};

/// A loopback port that is known before its server starts, and stays its own across restarts.
pub struct Port {
    pub address: SocketAddr,
    _claim: Option<TcpSocket>,
}

impl Port {
    pub fn reserve() -> Self {
        // Linux gives nobody else a port that is bound, yet lets a server listen on it while this socket does not.
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { address: socket.local_addr().unwrap(), _claim: cfg!(target_os = "linux").then_some(socket) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

/// A `toolgate` command that takes `--address-file`. Dropping it kills it, and prints its log if the test failed.
pub struct Process {
    /// What the next launch runs.
    pub command: Command,
    name: String,
    folder: TempDir,
    child: Option<Child>,
}

impl Process {
    /// Launches `command` and waits until it is ready.
    pub async fn start(name: &str, command: Command) -> Self {
        let mut process = Self::new(name, command);
        process.restart().await;
        process
    }

    pub fn new(name: &str, command: Command) -> Self {
        Self { command, name: name.into(), folder: tempfile::tempdir().unwrap(), child: None }
    }

    /// Takes effect at the next launch.
    pub fn set_env(&mut self, name: &str, value: &str) -> &mut Self {
        self.command = self.command.clone().env(name, value);
        self
    }

    /// Kills it if it runs, launches it, and waits until it is ready.
    pub async fn restart(&mut self) {
        self.launch();
        self.ready().await;
    }

    /// Kills it if it runs, and launches it without waiting.
    pub fn launch(&mut self) {
        self.kill();
        let addresses = self.folder.path().join("addresses.json");
        fs::remove_file(&addresses).ok();
        let log = |name| fs::File::options().create(true).append(true).open(self.folder.path().join(name)).unwrap();
        let mut command = self.command.prepare();
        command.arg("--address-file").arg(addresses).current_dir(&self.folder);
        self.child = Some(command.stdin(Stdio::null()).stdout(log("stdout")).stderr(log("stderr")).spawn().unwrap());
    }

    pub async fn ready(&mut self) {
        eventually(&format!("{} is ready", self.name), async || {
            let ended = self.child.as_mut().unwrap().try_wait().unwrap();
            assert_eq!(ended, None, "{} ended before it was ready", self.name);
            self.folder.path().join("addresses.json").exists().then_some(())
        })
        .await;
    }

    /// Where it says that it listens, for `"http"` or `"grpc"`.
    pub fn url(&self, protocol: &str) -> String {
        let addresses: Value = serde_json::from_str(&self.read("addresses.json")).unwrap();
        addresses[protocol].as_str().unwrap().into()
    }

    /// Waits until it ends by itself, and gives its exit status.
    pub async fn exit_code(&mut self) -> Option<i32> {
        let child = self.child.as_mut().unwrap();
        let status = eventually(&format!("{} ends", self.name), async || child.try_wait().unwrap()).await;
        self.child = None;
        status.code()
    }

    /// Asks it to shut down, and gives its exit status.
    pub async fn stop(&mut self) -> Option<i32> {
        self.signal("TERM");
        self.exit_code().await
    }

    /// Ends it as a crash would.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// Leaves its connections open and unanswered, as a hung process or a cut network does.
    pub fn freeze(&self) {
        self.signal("STOP");
    }

    pub fn thaw(&self) {
        self.signal("CONT");
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.child.as_ref().unwrap().id());
        assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// The most memory that it has held, in MiB. It reads 0 once the process has ended.
    pub fn peak_memory(&self) -> impl Fn() -> u64 + use<> {
        let status = format!("/proc/{}/status", self.child.as_ref().unwrap().id());
        move || {
            let status = fs::read_to_string(&status).unwrap();
            let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
            kib.map_or(0, |kib| kib.parse::<u64>().unwrap() >> 10)
        }
    }

    /// The standard output of all its launches.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// The standard error of all its launches.
    pub fn log(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path().join(file)).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("---- log of {} ----\n{}{}", self.name, self.stdout(), self.log());
        }
    }
}
