//! The `toolgate` binary. Exit status: 0 done, 1 refused or failed, 2 wrong usage.

mod args;
mod backup;
mod data_folder;
mod demo;
mod environment;
mod files;
mod formats;
mod health;
mod import;
mod init;
mod manifest_file;
mod operate;
mod output;
mod pages;
mod policy_test;
mod secrets;
mod serve;
mod values;

use std::process::ExitCode;

use crate::args::{Cli, Command};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { command, settings } = Cli::read();
    output::finish(match command {
        Command::Demo(demo) => demo.run(&settings).await,
        Command::Serve(service) => service.run(&settings).await,
        Command::Health(health) => health.run(&settings).await,
        Command::Import(source) => source.run(&settings),
        Command::Init(app) => app.run(&settings),
        Command::Check { file } => manifest_file::check(&file, &settings),
        Command::Test(test) => test.run(&settings),
        Command::Schema => output::raw(include_str!("../manifest.schema.json").trim_end()),
        Command::Apply { file } => operate::workspace::apply(&file, &settings).await,
        Command::Workspace(command) => command.run(&settings).await,
        Command::User(command) => command.run(&settings).await,
        Command::Token(command) => command.run(&settings).await,
        Command::SignInLink(link) => link.run(&settings).await,
        Command::AppKey(command) => command.run(&settings).await,
        Command::Tool(command) => command.run(&settings).await,
        Command::ReadOnly { position } => operate::workspace::set_read_only(position, &settings).await,
        Command::Call(call) => call.run(&settings).await,
        Command::Explain(explain) => explain.run(&settings).await,
        Command::Audit(command) => command.run(&settings).await,
        Command::Backup { destination } => backup::backup(&destination, &settings).await,
        Command::Restore { source } => backup::restore(&source, &settings).await,
        Command::RotateKey => operate::rotate_key::run(&settings).await,
        Command::DemoCms(cms) => cms.run(&settings).await,
        Command::DemoSetUp(set_up) => set_up.run(&settings).await,
        Command::Secrets(command) => command.run(&settings),
    })
}
