//! What each release stored opens whole with the binary of today. tests/fixtures/README.md describes the fixtures.

mod check;
mod facts;
mod generate;
mod stores;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use toolgate_scripted_model::{Reply, ScriptedModel};

use crate::harness::{App, Command, Relay, Service, Stack, toolgate};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// An OAuth grant is bound to the public URL, so that must not follow the gateway's port. Nothing connects to it.
const PUBLIC_URL: &str = "https://toolgate.test";
const WORKSPACE: &str = "site";
/// A second workspace, which is read-only.
const ARCHIVE: &str = "archive";
const CHAT: &str = "first-chat";

#[tokio::test]
async fn the_data_folder_and_the_backup_of_every_release_open_whole() {
    // One after the other, since they need the same addresses.
    for folder in of_every_release("sqlite") {
        check::data_folder(&folder).await;
        check::backup(&folder).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn the_postgres_and_redis_data_of_every_release_opens_whole() {
    for folder in of_every_release("postgres") {
        check::postgres_and_redis(&folder).await;
    }
}

#[tokio::test]
async fn the_exports_of_every_release_verify_offline() {
    for folder in [of_every_release("sqlite"), of_every_release("postgres")].concat() {
        check::export(&folder, &folder.join(facts::EXPORT)).await;
    }
}

/// Each release's folder for these stores.
fn of_every_release(stores: &str) -> Vec<PathBuf> {
    let entries = Path::new(FIXTURES).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = entries.filter(|path| path.is_dir()).map(|release| release.join(stores)).collect();
    assert!(!folders.is_empty(), "{FIXTURES} holds no release");
    folders
}

/// The scripted app and model, at the addresses that the stored manifest names. Credentials and held calls are bound
/// to the app's origin, so it cannot move to a free port.
struct Upstreams {
    app: App,
    model: ScriptedModel,
    _relays: [Relay; 2],
}

impl Upstreams {
    async fn start(app_address: SocketAddr, model_address: SocketAddr) -> Self {
        let (app, model) = (App::start().await, ScriptedModel::start("openai-chat").await);
        model.always(Reply::text("That is all."));
        let app_relay = Relay::listening_on(app_address, &app.url).await;
        Self { _relays: [app_relay, Relay::listening_on(model_address, &model.url()).await], app, model }
    }

    /// Every request to the app but a GET, as `METHOD TARGET BODY`.
    fn changes(&self) -> Vec<String> {
        let changes = self.app.requests().into_iter().filter(|seen| seen.method != "GET");
        changes.map(|seen| format!("{} {} {}", seen.method, seen.target, seen.body).trim_end().into()).collect()
    }
}

/// The settings that stored data is bound to. Nobody signs in through the provider, whose issuer only names subjects.
fn server_settings(app_address: SocketAddr) -> impl Fn(Service, Command) -> Command {
    move |_, command| {
        (command.env("TOOLGATE_PUBLIC_URL", PUBLIC_URL))
            .env("TOOLGATE_OIDC_ISSUER", format!("http://{app_address}"))
            .env("TOOLGATE_OIDC_CLIENT_ID", "toolgate")
            .env("TOOLGATE_OIDC_CLIENT_SECRET", "throwaway")
    }
}

/// `toolgate`, with [`WORKSPACE`] for commands that name no other.
fn in_the_workspace() -> Command {
    toolgate(&[]).env("TOOLGATE_WORKSPACE", WORKSPACE)
}

/// The public keys with which apps check assertions.
async fn assertion_keys(stack: &Stack) -> serde_json::Value {
    let request = crate::harness::http().get(format!("{}/.well-known/jwks.json", stack.url()));
    request.send().await.unwrap().json().await.unwrap()
}
