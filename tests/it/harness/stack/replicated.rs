//! A stack as it runs in production: each service knows every replica of its peers, and gRPC may have mutual TLS.

use super::{Node, Stack};
use crate::harness::{Certificate, Command, Port, Process, Service, Topology};

impl Stack {
    /// Launches `count` replicas of each service, callers first, and waits for none: see [`Self::until_ready`].
    pub fn launch_replicated(count: usize, tls: Option<Certificate>, database: String, redis: String) -> Self {
        Self { tls, ..Self::empty(Topology::Separate) }.with_replicas(count, database, redis)
    }

    /// The same, for a stack that is [`Self::unstarted`].
    pub fn with_replicas(self, count: usize, database: String, redis: String) -> Self {
        let mut stack = self;
        stack.make_settings(database, redis);
        for &service in Service::ALL {
            for replica in 0..count {
                let (http, grpc) = (Port::reserve(), Port::reserve());
                let command = stack.with_settings(stack.toolgate(&["serve", &service.name()]), service.settings());
                let mut command = (stack.with_certificate(command))
                    .env("TOOLGATE_LISTEN", http.address.to_string())
                    .env("TOOLGATE_GRPC_LISTEN", grpc.address.to_string());
                for &peer in service.peers() {
                    let urls: Vec<_> = stack.hosts_of(peer).map(|node| stack.url_of(&node.grpc)).collect();
                    command = command.env(&peer.url_variable(), urls.join(","));
                }
                let process = Process::new(&format!("{} {replica}", service.name()), command);
                stack.nodes.push(Node { hosts: vec![service], process, http, grpc });
            }
        }
        stack.nodes.iter_mut().rev().for_each(|node| node.process.launch());
        stack
    }

    pub async fn until_ready(&mut self) {
        for node in &mut self.nodes {
            node.process.ready().await;
        }
    }

    pub fn certificate(&self) -> Option<&Certificate> {
        self.tls.as_ref()
    }

    pub(super) fn url_of(&self, grpc: &Port) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, grpc.address)
    }

    pub(super) fn with_certificate(&self, command: Command) -> Command {
        self.tls.iter().fold(command, Command::with_tls)
    }
}
