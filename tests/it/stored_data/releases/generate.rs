//! Has a binary store a little of everything, and keeps that as a fixture.
//!
//! The binary and Redis run under libfaketime, some 170 years ahead, so that nothing in the fixture has expired when a
//! test opens it on the real clock.

use std::{collections::BTreeMap, env, fs, net::SocketAddr, path::Path};

use serde_json::{Value, json};
use toolgate_proto::{MintAssistantTokenRequest, sign_in_service_server::SignInService};
use toolgate_store::testing::new_postgres_database;

use super::{
    ARCHIVE, CHAT, FIXTURES, PUBLIC_URL, Upstreams, WORKSPACE, assertion_keys, check,
    facts::{CHECKPOINTS, EXPORT, Facts, Held, SignIns, Tokens},
    in_the_workspace, server_settings, stores,
};
use crate::{
    assistant_api::client::{Api, ApiAnswer},
    harness::{Command, RedisServer, Reply, Service, Stack, Topology, as_holder_of, eventually},
    oauth::client::{CALLBACK, Client},
};

const MANIFEST: &str = include_str!("manifest.yaml");

/// With `TOOLGATE_RELEASE_BINARY`, adds that release's fixtures to tests/fixtures. Without it, the built binary's go to
/// a temporary folder. Either way they are then opened.
#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and libfaketime: run scripts/test --on-demand"]
async fn on_demand_a_release_makes_fixtures_that_open() {
    let scratch = tempfile::tempdir().unwrap();
    let (binary, parent) = match env::var_os("TOOLGATE_RELEASE_BINARY") {
        Some(path) => (in_the_workspace().program(fs::canonicalize(path).unwrap()), Path::new(FIXTURES)),
        None => (in_the_workspace(), scratch.path()),
    };
    let binary = future_clock().iter().fold(binary, |binary, (name, value)| binary.env(name, value));
    let version = binary.clone().args(&["--version"]).ok().await.stdout;
    let release = parent.join(version.split_whitespace().last().unwrap());
    fs::create_dir(&release).unwrap_or_else(|error| panic!("{}: {error}; fixtures are made once", release.display()));

    let (sqlite, postgres) = (release.join("sqlite"), release.join("postgres"));
    on_sqlite(binary.clone(), &sqlite).await;
    on_postgres(binary, &postgres).await;
    check::data_folder(&sqlite).await;
    check::backup(&sqlite).await;
    check::postgres_and_redis(&postgres).await;
}

fn future_clock() -> Vec<(&'static str, String)> {
    [crate::harness::faketime_env(), vec![("FAKETIME", "+63000d".into())]].concat()
}

/// Ports below those that the system and scripts/with-stores hand out.
fn addresses(first_port: u16) -> [SocketAddr; 2] {
    [first_port, first_port + 1].map(|port| ([127, 0, 0, 1], port).into())
}

async fn on_sqlite(binary: Command, folder: &Path) {
    let [app, model] = addresses(17410);
    let upstreams = Upstreams::start(app, model).await;
    let mut stack = Stack::unstarted(Topology::Embedded, binary);
    stack.serve_all(server_settings(app)).await;
    fill(&mut stack, &upstreams, [app, model], folder).await;
    stores::copy_folder(&stack.back_up().await, &folder.join("backup"));
    assert_eq!(stack.process(Service::Audit).stop().await, Some(0));
    stores::copy_folder(&stack.data_folder(), &folder.join("data"));
}

async fn on_postgres(binary: Command, folder: &Path) {
    let [app, model] = addresses(17412);
    let upstreams = Upstreams::start(app, model).await;
    let (database, redis) = (new_postgres_database().await, RedisServer::start_with(future_clock()).await);
    let mut stack = Stack::unstarted(Topology::Separate, binary);
    stack.add_services(database.clone(), redis.url.clone(), server_settings(app)).await;
    fill(&mut stack, &upstreams, [app, model], folder).await;

    // With audit stopped, this change's record stays in the registry's outbox.
    assert_eq!(stack.process(Service::Audit).stop().await, Some(0));
    stack.operate(&format!("user add latecomer --workspace {ARCHIVE}")).await;
    for &service in Service::ALL.iter().rev().filter(|service| **service != Service::Audit) {
        assert_eq!(stack.process(service).stop().await, Some(0));
    }
    stores::save_postgres(&database, folder).await;
    stores::save_redis(&redis, folder).await;
}

/// Uses every feature that stores something, and writes what clients and the operator were told to `folder`.
async fn fill(stack: &mut Stack, upstreams: &Upstreams, addresses: [SocketAddr; 2], folder: &Path) {
    fs::create_dir(folder).unwrap();
    let [app_address, model_address] = addresses;
    let manifest =
        MANIFEST.replace("APP_ADDRESS", &app_address.to_string()).replace("MODEL_ADDRESS", &model_address.to_string());
    let tokens = add_workspaces_and_users(stack, &manifest).await;
    fs::write(folder.join(CHECKPOINTS[0]), trim_the_log(stack, &manifest, &tokens).await).unwrap();
    let sign_ins = sign_in_every_way(stack).await;
    let held = make_calls(stack, upstreams, &tokens).await;
    let assistant = Api::new(&stack.url(), &tokens.admin_assistant);
    let transcript = assistant.get(&format!("sessions/{CHAT}/messages")).await.ok().clone();

    // The registry writes the times of tokens' last use when it stops.
    assert_eq!(stack.process(Service::Registry).stop().await, Some(0));
    stack.process(Service::Registry).restart().await;
    fs::write(folder.join(EXPORT), stack.operate("audit export").await.stdout).unwrap();
    fs::write(folder.join(CHECKPOINTS[1]), stack.operate("audit checkpoint").await.stdout).unwrap();
    let mut listings = BTreeMap::new();
    for subject in ["workspace", "user", "token", "app-key", "tool"] {
        let line = format!("{subject} list --json");
        listings.insert(line.clone(), stack.operate(&line).await.json_lines());
    }
    listings.insert(check::LIST_ACTIONS.into(), stack.operate(check::LIST_ACTIONS).await.json_lines());
    let audit_key = stack.operate("audit key").await.stdout.trim().into();
    let (secrets, assertion_keys) = (stack.secrets(), assertion_keys(stack).await);
    Facts {
        app_address,
        model_address,
        secrets,
        audit_key,
        assertion_keys,
        tokens,
        sign_ins,
        held,
        transcript,
        listings,
    }
    .write(folder);
}

async fn add_workspaces_and_users(stack: &Stack, manifest: &str) -> Tokens {
    stack.apply(manifest).await;
    let archive = manifest.replace(&format!("workspace: {WORKSPACE}"), &format!("workspace: {ARCHIVE}"));
    stack.command(&["apply", &stack.file("archive.yaml", archive), "--workspace", ARCHIVE]).ok().await;
    for line in [
        "tool enable get_page get_status get_report create_page publish_page schedule_page delete_page",
        "tool disable list_users",
        "user add admin --admin",
        "user add editor --subject subject-of-editor",
        "user add former",
        &format!("tool enable get_page create_page --workspace {ARCHIVE}"),
        &format!("user add editor --workspace {ARCHIVE}"),
        &format!("read-only on --workspace {ARCHIVE}"),
    ] {
        stack.operate(line).await;
    }
    stack.store_credential("admin --upstream app", "key-of-admin").await;
    stack.store_credential("editor --upstream app", "key-of-editor").await;
    stack.store_credential(&format!("editor --upstream app --workspace {ARCHIVE}"), "key-for-the-archive").await;
    let tokens = Tokens {
        editor: stack.token("--user editor --scope full --label laptop").await,
        editor_read_scope: stack.token("--user editor --scope read").await,
        revoked: stack.token("--user editor --scope full").await,
        of_disabled_user: stack.token("--user former --scope full").await,
        in_archive: stack.token(&format!("--user editor --scope full --workspace {ARCHIVE}")).await,
        admin: stack.token("--user admin --scope full").await,
        admin_assistant: stack.token("--user admin --scope full --surface assistant").await,
    };
    stack.operate(&format!("token revoke {}", tokens.revoked.id)).await;
    stack.operate("user disable former").await;
    tokens
}

/// Gives checkpoints whose events have been trimmed. Retention is then raised again, so that all later actions stay.
async fn trim_the_log(stack: &Stack, manifest: &str, tokens: &Tokens) -> String {
    let read = async |times| {
        for _ in 0..times {
            stack.mcp(&tokens.editor).call("get_page", json!({ "id": 1 })).await.expect("ok");
        }
    };
    read(3).await;
    let checkpoints = stack.operate("audit checkpoint").await.stdout;
    read(12).await;
    stack.apply(&manifest.replace("keep: 1000", "keep: 10")).await;
    eventually("the reads are trimmed", async || (stack.audit("--tool get_page").await.len() == 10).then_some(()))
        .await;
    stack.apply(manifest).await;
    checkpoints
}

async fn sign_in_every_way(stack: &Stack) -> SignIns {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let session_cookie = stack.sign_in("editor").await;
    let client = Client::new(&stack.url(), session_cookie.clone(), "Writer", CALLBACK).await;
    let client = Client { public_url: PUBLIC_URL.into(), ..client };
    let consent = client.ask_and_choose("content").await;
    let granted = client.refresh(&client.connect(&consent).await).await.json;

    let app_key = text(&stack.operate("app-key create --label CMS --json").await.json()["key"]);
    let revoked = stack.operate("app-key create --json").await.json();
    stack.operate(&format!("app-key revoke {}", text(&revoked["id"]))).await;
    let mint = as_holder_of(&app_key, MintAssistantTokenRequest { user: "admin".into(), ..Default::default() });
    let minted = stack.grpc(Service::Registry).await.mint_assistant_token(mint).await.unwrap();
    SignIns {
        session_cookie,
        unused_link: stack.sign_in_link("admin").await,
        app_key,
        revoked_app_key: text(&revoked["key"]),
        minted_token: minted.into_inner().token,
        access_token: text(&granted["access_token"]),
        refresh_token: text(&granted["refresh_token"]),
        unused_code: client.allow(&consent).await,
        oauth_client: client.id,
    }
}

/// Each call names a page of its own, by which `check` knows it.
async fn make_calls(stack: &Stack, upstreams: &Upstreams, tokens: &Tokens) -> Held {
    let (editor, admin) = (stack.mcp(&tokens.editor), stack.mcp(&tokens.admin));
    let assistant = Api::new(&stack.url(), &tokens.admin_assistant);
    editor.call("create_page", json!({ "title": "Grüße" })).await.expect("ok");
    editor.call("create_page", json!({})).await.expect("invalid_arguments");

    // Two previews stay open, and one is used up.
    upstreams.app.on("/pages/2/schedule", Reply::json(200, json!({ "dryRun": true })));
    for (tool, id) in [("publish_page", 1), ("schedule_page", 2), ("publish_page", 3)] {
        editor.call(tool, json!({ "id": id })).await.expect("ok");
    }
    editor.call("publish_page", json!({ "id": 3, "confirm": true })).await.expect("ok");

    // One parked call is approved, and two wait.
    let park_over_mcp = async |id: u8| {
        admin.call("delete_page", json!({ "id": id })).await.expect("ok");
        assistant.pending().await.remove(0)
    };
    upstreams.app.on("/pages/4", Reply::json(200, json!({ "deleted": 4 })));
    assert_eq!(assistant.decide("approve", &park_over_mcp(4).await).await.ok()["status"], "approved");
    let parked_over_mcp = park_over_mcp(5).await;
    upstreams.model.queue(toolgate_scripted_model::Reply::call("get_page", json!({ "id": 6 })));
    assert_eq!(assistant.say(CHAT, "What is on page 6?").await.ending(), "success");
    upstreams.model.queue(toolgate_scripted_model::Reply::call("delete_page", json!({ "id": 6 })));
    assert_eq!(assistant.say(CHAT, "Delete it.").await.ending(), "interrupt");
    let parked_in_chat = assistant.pending().await.remove(0);

    // This fills the tool's rate window.
    editor.call("get_report", json!({})).await.expect("ok");
    Held { parked_over_mcp, parked_in_chat }
}
