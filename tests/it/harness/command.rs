//! One run of the `toolgate` binary, in an environment that holds only what the test gives it.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
    process::Stdio,
};

use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::TIMEOUT;

/// `toolgate ARGS…`, tied to no stack. `Stack::command` gives one that finds its server.
pub fn toolgate(args: &[&str]) -> Command {
    Command::default().args(args)
}

/// `toolgate demo` on free ports.
pub fn demo(data: &Path) -> Command {
    toolgate(&["demo", "--cms-listen", "127.0.0.1:0"]).on_free_ports().env("TOOLGATE_DATA", data)
}

#[derive(Clone, Default)]
pub struct Command {
    program: Option<OsString>,
    args: Vec<OsString>,
    env: Vec<(String, OsString)>,
    stdin: Vec<u8>,
}

impl Command {
    pub fn args(mut self, args: &[impl AsRef<OsStr>]) -> Self {
        self.args.extend(args.iter().map(Into::into));
        self
    }

    /// Runs another copy than the one that was built with the tests.
    pub fn program(mut self, path: impl Into<OsString>) -> Self {
        self.program = Some(path.into());
        self
    }

    /// Runs it as the last arguments of `wrapper`.
    pub fn through(mut self, wrapper: &[&str]) -> Self {
        let program = self.program.replace(wrapper[0].into()).unwrap_or(env!("CARGO_BIN_EXE_toolgate").into());
        self.args.splice(..0, wrapper[1..].iter().map(Into::into).chain([program]));
        self.env("PATH", std::env::var_os("PATH").unwrap())
    }

    pub fn on_free_ports(self) -> Self {
        self.env("TOOLGATE_LISTEN", "127.0.0.1:0").env("TOOLGATE_GRPC_LISTEN", "127.0.0.1:0")
    }

    /// Replaces an earlier value.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.env.retain(|(known, _)| known != name);
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = input.into();
        self
    }

    /// Runs to the end, however that turns out.
    pub async fn run(self) -> Output {
        // An empty working folder keeps the default data folder out of the checkout.
        let folder = tempfile::tempdir().unwrap();
        let mut command = tokio::process::Command::from(self.prepare());
        command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        // A command may end without reading its input.
        tokio::spawn(async move { input.write_all(&self.stdin).await.ok() });
        let output = tokio::time::timeout(TIMEOUT, child.wait_with_output()).await;
        let output = output.unwrap_or_else(|_| panic!("toolgate {:?} did not end", self.args)).unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Output { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs to the end, which must be exit status 0.
    pub async fn ok(self) -> Output {
        let args = self.args.clone();
        let output = self.run().await;
        assert_eq!(output.code, 0, "toolgate {args:?} failed:\n{}{}", output.stdout, output.stderr);
        output
    }

    /// Runs to the end, which must be exit status 1 with each of `words` on standard error.
    pub async fn fails_with(self, words: &[&str]) -> Output {
        let output = self.run().await;
        assert!(output.code == 1 && words.iter().all(|word| output.stderr.contains(word)), "{words:?}: {output:?}");
        output
    }

    pub fn prepare(&self) -> std::process::Command {
        let program = self.program.as_deref().unwrap_or(env!("CARGO_BIN_EXE_toolgate").as_ref());
        let mut command = std::process::Command::new(program);
        command.args(&self.args).env_clear().envs(self.env.iter().cloned());
        command
    }
}

#[derive(Debug)]
pub struct Output {
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        self.stdout.lines().map(parse).collect()
    }
}
