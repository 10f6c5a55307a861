//! The programs in tests/clients: official clients, and scripts that drive a browser.

use std::time::Duration;

use tokio::process::Command;

pub const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");

/// Runs a program in tests/clients, which must succeed, and gives its standard output.
pub async fn output_of(command: &mut Command) -> String {
    let running = command.current_dir(CLIENTS).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(300), running).await.unwrap();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}; run scripts/test"));
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}
