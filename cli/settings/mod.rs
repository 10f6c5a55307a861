//! The flags that may stand before or after any command, and the environment. No secret is an argument.

pub mod environment;
pub mod values;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{Args, builder::BoolishValueParser};
use url::Url;

/// Bounds a tool call. It exceeds the longest timeout that a manifest may give an app, so gating answers first.
pub const CALL_TIMEOUT: Duration = Duration::from_mins(6);

const SERVER: &str = "Server settings";

#[derive(Args, Clone)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// The folder for records, generated secrets and the server's address
    #[arg(long, global = true, env = "TOOLGATE_DATA", value_name = "DIR", default_value = ".toolgate")]
    pub data: PathBuf,
    /// The workspace to act on [default: the only one]
    #[arg(long, global = true, env = "TOOLGATE_WORKSPACE", value_name = "NAME")]
    workspace: Option<String>,
    /// Print JSON, one object a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Allow plain gRPC off loopback, because a mesh or private network covers it
    #[arg(long, global = true, env = "TOOLGATE_PRIVATE_NETWORK", value_parser = BoolishValueParser::new())]
    pub private_network: bool,

    /// Where to serve HTTP [default: 127.0.0.1:7400]
    #[arg(long, global = true, env = "TOOLGATE_LISTEN", value_name = "ADDR", help_heading = SERVER)]
    #[arg(value_parser = values::address)]
    pub listen: Option<SocketAddr>,
    /// Where to serve gRPC
    #[arg(long, global = true, env = "TOOLGATE_GRPC_LISTEN", value_name = "ADDR", help_heading = SERVER)]
    #[arg(value_parser = values::address, default_value = "127.0.0.1:7401")]
    pub grpc_listen: SocketAddr,
    /// Where to serve gRPC health checks alone, without TLS
    #[arg(long, global = true, env = "TOOLGATE_HEALTH_LISTEN", value_name = "ADDR", help_heading = SERVER)]
    #[arg(value_parser = values::address)]
    pub health_listen: Option<SocketAddr>,
    /// How long to go on serving, unready, after SIGTERM
    #[arg(long, global = true, env = "TOOLGATE_DRAIN_DELAY", value_name = "TIME", help_heading = SERVER)]
    #[arg(value_parser = values::delay, default_value = "0s")]
    pub drain_delay: Duration,
    /// The URL at which clients reach the gateway [default: from --listen]
    #[arg(long, global = true, env = "TOOLGATE_PUBLIC_URL", value_name = "URL", help_heading = SERVER)]
    #[arg(value_parser = values::public_url)]
    pub public_url: Option<Url>,
    /// A web origin that may call the gateway, besides the public URL's; repeatable
    #[arg(long, global = true, env = "TOOLGATE_ALLOW_ORIGIN", value_name = "ORIGIN", help_heading = SERVER)]
    #[arg(value_parser = values::origin, value_delimiter = ',')]
    pub allow_origin: Vec<String>,
    /// How many proxies in front of the gateway add to X-Forwarded-For
    #[arg(long, global = true, env = "TOOLGATE_TRUSTED_PROXIES", value_name = "N", help_heading = SERVER)]
    #[arg(default_value_t = 0)]
    pub trusted_proxies: usize,
    /// An app's own redirect URI that OAuth clients may use, such as myapp://oauth/callback; repeatable
    #[arg(long, global = true, env = "TOOLGATE_ALLOW_REDIRECT", value_name = "URI", help_heading = SERVER)]
    #[arg(value_delimiter = ',')]
    pub allow_redirect: Vec<String>,
    /// Have OAuth clients register, because the registry cannot reach the internet for their metadata documents
    #[arg(long, global = true, env = "TOOLGATE_NO_CLIENT_DOCUMENTS", help_heading = SERVER)]
    #[arg(value_parser = BoolishValueParser::new())]
    pub no_client_documents: bool,
    /// Write the addresses in use to this file, as JSON, once serving
    #[arg(long, global = true, value_name = "FILE", help_heading = SERVER)]
    pub address_file: Option<PathBuf>,
}

impl Settings {
    /// The workspace as requests name it: empty means the only one.
    pub fn workspace(&self) -> String {
        self.workspace.clone().unwrap_or_default()
    }
}
