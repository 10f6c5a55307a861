//! A real OpenID Connect provider: tests/clients/provider.js.
//!
//! Its first page has the fields `login`, which becomes the subject, and `password`. Its second asks for consent.

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use super::{Command, Port, TIMEOUT, clients, http};

const CLIENT_ID: &str = "toolgate";
/// With characters that Basic authentication must encode.
const CLIENT_SECRET: &str = "a client:secret+with/100%";

pub struct Provider {
    port: Port,
    child: Option<Child>,
}

impl Provider {
    pub async fn start() -> Self {
        let mut provider = Self::down();
        provider.restart().await;
        provider
    }

    /// One that has an address, and does not run.
    pub fn down() -> Self {
        Self { port: Port::reserve(), child: None }
    }

    /// It comes back with a new key.
    pub async fn restart(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().await.unwrap();
        }
        let mut node = tokio::process::Command::new("node");
        node.args(["provider.js", &self.port.address.port().to_string(), CLIENT_ID, CLIENT_SECRET]);
        node.current_dir(clients::FOLDER).stdout(Stdio::piped());
        let child = self.child.insert(node.stderr(Stdio::null()).kill_on_drop(true).spawn().expect("run scripts/test"));
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let listening = async { while lines.next_line().await.unwrap().expect("provider.js ended") != "listening" {} };
        tokio::time::timeout(TIMEOUT, listening).await.unwrap();
    }

    /// What its ID tokens say of this subject from now on.
    pub async fn set_claims(&self, subject: &str, claims: serde_json::Value) {
        let request = http().put(format!("{}/claims/{subject}", self.port.url())).json(&claims);
        request.send().await.unwrap().error_for_status().unwrap();
    }

    /// Points a service at it: `Stack::start_with(topology, |_, command| provider.configure(command))`.
    pub fn configure(&self, command: Command) -> Command {
        (command.env("TOOLGATE_OIDC_ISSUER", self.port.url()))
            .env("TOOLGATE_OIDC_CLIENT_ID", CLIENT_ID)
            .env("TOOLGATE_OIDC_CLIENT_SECRET", CLIENT_SECRET)
    }
}
