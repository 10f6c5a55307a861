//! The commands, and the settings that may stand before or after any of them. No secret is an argument.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{Args, CommandFactory, Parser, Subcommand, builder::BoolishValueParser};
use url::Url;

use crate::{demo, health, import, init, operate, output, policy_test, secrets, serve, values};

/// Lets an AI work inside an existing app as the person who asked, and never beyond them.
#[derive(Parser)]
#[command(name = "toolgate", version, after_help = "To try it, run `toolgate demo`.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub settings: Settings,
}

impl Cli {
    pub fn read() -> Self {
        // A lenient look comes first, so that a server logs a mistake in its arguments as it logs any other.
        let glance = Self::command().ignore_errors(true).try_get_matches();
        if glance.is_ok_and(|given| matches!(given.subcommand_name(), Some("serve" | "demo" | "demo-cms"))) {
            output::use_log_format();
        }
        Self::try_parse().unwrap_or_else(|error| output::exit_with_usage(&error))
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Run toolgate in front of a demo CMS, and print how to connect a client
    Demo(demo::Demo),
    /// Run every service, or one
    #[command(subcommand)]
    Serve(serve::Service),
    /// Exit with status 0 if a server is ready
    Health(health::Health),
    /// Print the ready manifest for a known app
    #[command(subcommand)]
    Init(init::App),
    /// Print a manifest made from an app's own description
    #[command(subcommand)]
    Import(import::Command),
    /// Validate a manifest, with no server
    Check { file: PathBuf },
    /// Print the manifest's JSON Schema, for editors
    Schema,
    /// Run a file of policy cases against a manifest, with no server
    Test(policy_test::Test),
    /// Load a manifest, whole or not at all, and print what changed
    Apply { file: PathBuf },
    /// List and remove workspaces
    #[command(subcommand)]
    Workspace(operate::workspace::Command),
    /// Add, list and disable people, and set their roles and credentials
    #[command(subcommand)]
    User(operate::user::Command),
    /// Create, list and revoke tokens
    #[command(subcommand)]
    Token(operate::token::Command),
    /// Print a one-time link that signs a person in to the console
    SignInLink(operate::sign_in_link::SignInLink),
    /// Create, list and revoke the keys with which an app mints assistant tokens
    #[command(subcommand)]
    AppKey(operate::app_key::Command),
    /// List tools, and switch them on or off
    #[command(subcommand)]
    Tool(operate::tool::Command),
    /// Stop, or allow again, every call that changes something
    ReadOnly {
        #[arg(value_name = "on|off")]
        position: operate::workspace::Position,
    },
    /// Call a tool with the mcp token in TOOLGATE_TOKEN
    Call(operate::call::Call),
    /// Show each step's verdict on a call, without making it
    Explain(operate::explain::Explain),
    /// Read the action log
    #[command(subcommand)]
    Audit(operate::audit::Command),
    /// Copy the data folder to a new folder, while it is served or not
    Backup {
        #[arg(value_name = "DEST")]
        destination: PathBuf,
    },
    /// Fill an empty data folder from a backup
    Restore { source: PathBuf },
    /// Replace the master key, while the server runs
    RotateKey,
    /// Run the demo CMS alone, or print its manifest
    DemoCms(demo::Cms),
    /// Set the demo up on the services of docker-compose.yml, and print how to connect a client
    DemoSetUp(demo::SetUp),
    /// Make the secret files of a container stack
    #[command(subcommand)]
    Secrets(secrets::Command),
}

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
    /// Write the addresses in use to this file, as JSON, once serving
    #[arg(long, global = true, value_name = "FILE", help_heading = SERVER)]
    pub address_file: Option<PathBuf>,
}

impl Settings {
    /// As requests carry it: empty means the only one.
    pub fn workspace(&self) -> String {
        self.workspace.clone().unwrap_or_default()
    }
}
