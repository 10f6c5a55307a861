//! The command tree. Its doc comments are the text of `--help`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    data_folder::backup,
    demo,
    offline::{check, import, init, policy_test, secrets},
    operate, output,
    serve::{self, health},
    settings::Settings,
};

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
        // Find the command leniently first, so that a server reports wrong arguments in its log format.
        let lenient = Self::command().ignore_errors(true).try_get_matches();
        if lenient.is_ok_and(|given| matches!(given.subcommand_name(), Some("serve" | "demo" | "demo-cms"))) {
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
    Apply {
        file: PathBuf,
        /// Print what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List and remove workspaces
    #[command(subcommand)]
    Workspace(operate::workspace::Command),
    /// Add, list, disable and remove people and agents, and set their groups, roles and credentials
    #[command(subcommand)]
    User(operate::user::Command),
    /// Create, list and revoke tokens
    #[command(subcommand)]
    Token(operate::token::Command),
    /// Print a one-time link that signs a person in to the console
    SignInLink(operate::sign_in_link::SignInLink),
    /// Create, list and revoke the keys with which an app mints assistant tokens
    #[command(subcommand)]
    AppKey(operate::keys::AppKeyCommand),
    /// Create, list and revoke the keys with which an identity provider sends its users and groups
    #[command(subcommand)]
    ScimKey(operate::keys::ScimKeyCommand),
    /// List tools, and switch them on or off
    #[command(subcommand)]
    Tool(operate::tool::Command),
    /// Stop, or allow again, every call that changes something
    ReadOnly {
        #[arg(value_name = "on|off")]
        position: operate::workspace::OnOff,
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
    /// Stop every call and sign-in until `resume`, as for a database that was restored by other means
    Pause,
    /// End the pause that follows a restore or a failover, and with it every earlier token
    Resume(operate::pause::Resume),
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

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        match self {
            Self::Demo(demo) => demo.run(settings).await,
            Self::Serve(service) => service.run(settings).await,
            Self::Health(health) => health.run(settings).await,
            Self::Import(source) => source.run(settings).await,
            Self::Init(app) => app.run(settings),
            Self::Check { file } => check::run(&file, settings),
            Self::Test(test) => test.run(settings),
            Self::Schema => output::raw(include_str!("../manifest.schema.json").trim_end()),
            Self::Apply { file, dry_run } => operate::workspace::apply(&file, dry_run, settings).await,
            Self::Workspace(command) => command.run(settings).await,
            Self::User(command) => command.run(settings).await,
            Self::Token(command) => command.run(settings).await,
            Self::SignInLink(link) => link.run(settings).await,
            Self::AppKey(command) => command.run(settings).await,
            Self::ScimKey(command) => command.run(settings).await,
            Self::Tool(command) => command.run(settings).await,
            Self::ReadOnly { position } => operate::workspace::set_read_only(position, settings).await,
            Self::Call(call) => call.run(settings).await,
            Self::Explain(explain) => explain.run(settings).await,
            Self::Audit(command) => command.run(settings).await,
            Self::Backup { destination } => backup::backup(&destination, settings).await,
            Self::Restore { source } => backup::restore(&source, settings).await,
            Self::Pause => operate::pause::pause(settings).await,
            Self::Resume(resume) => resume.run(settings).await,
            Self::RotateKey => operate::rotate_key::run(settings).await,
            Self::DemoCms(cms) => cms.run(settings).await,
            Self::DemoSetUp(set_up) => set_up.run(settings).await,
            Self::Secrets(command) => command.run(settings),
        }
    }
}
