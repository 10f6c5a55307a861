//! The `toolgate` binary. Exit status: 0 done, 1 refused or failed, 2 wrong usage.
//!
//! `command` is the command tree. It leads to `offline` (commands on files), `operate` (commands over gRPC), `serve`,
//! `demo` and `data_folder::backup`. `runtime` starts the services for `serve` and `demo`. All of them build on
//! `settings`, `files` and `output`.

mod command;
mod data_folder;
mod demo;
mod files;
mod offline;
mod operate;
mod output;
mod runtime;
mod serve;
mod settings;

use std::process::ExitCode;

use crate::command::Cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { command, settings } = Cli::read();
    output::finish(command.run(&settings).await)
}
