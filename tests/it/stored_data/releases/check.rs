//! Opens a copy of a fixture with the built binary, and uses everything in it.

use std::path::Path;

use serde_json::{Value, json};
use tonic::Code;
use toolgate_proto::{MintAssistantTokenRequest, sign_in_service_server::SignInService};
use toolgate_store::testing::new_postgres_database;

use super::{
    ARCHIVE, CHAT, PUBLIC_URL, Upstreams, assertion_keys,
    facts::{CHECKPOINTS, Facts},
    in_the_workspace, server_settings, stores,
};
use crate::{
    assistant_api::client::{Api, ApiAnswer},
    harness::{
        Mcp, RedisServer, Service, Stack, Token, Topology, as_holder_of, eventually, follow_sign_in_link, toolgate,
    },
    oauth::client::Client,
};

pub const LIST_ACTIONS: &str = "audit list --json --limit 1000";

pub async fn data_folder(folder: &Path) {
    let mut opened = Opened::prepare(folder, Topology::Embedded).await;
    stores::copy_folder(&folder.join("data"), &opened.stack.data_folder());
    opened.stack.serve_all(server_settings(opened.facts.app_address)).await;
    opened.the_registry_lists_the_same().await;
    opened.lists_the_same(LIST_ACTIONS).await;
    opened.use_everything().await;
}

pub async fn postgres_and_redis(folder: &Path) {
    let (database, redis) = (new_postgres_database().await, RedisServer::start().await);
    let mut opened = Opened::prepare(folder, Topology::Separate).await;
    stores::load_postgres(&database, folder).await;
    let Opened { stack, facts, .. } = &mut opened;
    stack.use_secrets(&facts.secrets);
    stack.add_services(database, redis.url.clone(), server_settings(facts.app_address)).await;
    opened.the_registry_lists_the_same().await;
    opened.lists_the_same(LIST_ACTIONS).await;
    // Loaded only now, since a rate window's key lives for a minute at most.
    stores::load_redis(&redis, folder).await;
    opened.editor().call("get_report", json!({})).await.expect("rate_limited");
    opened.use_everything().await;

    let from_the_outbox = async || {
        let added = opened.stack.audit(&format!("--workspace {ARCHIVE} --tool user.add")).await;
        added.into_iter().find(|action| action.to_string().contains("latecomer"))
    };
    eventually("the record in the outbox is delivered", from_the_outbox).await;
}

pub async fn backup(folder: &Path) {
    let mut opened = Opened::prepare(folder, Topology::Embedded).await;
    let backup = opened.stack.data_folder().with_file_name("backup");
    stores::copy_folder(&folder.join("backup"), &backup);
    opened.stack.command(&["restore"]).args(&[backup]).ok().await;
    opened.stack.serve_all(server_settings(opened.facts.app_address)).await;
    opened.the_registry_lists_the_same().await;
    opened.stack.resume().await;
    opened.stack.operate(&format!("read-only on --workspace {ARCHIVE}")).await;
    opened.tokens_credentials_and_switches_hold().await;
    opened.sessions_app_keys_and_grants_work().await;
    opened.a_restore_has_ended_the_held_calls().await;
    opened.the_chat_continues().await;
    opened.a_new_export_extends_the_old_checkpoints().await;
}

/// Verifies `export` with the key and the checkpoints of the fixture in `folder`.
pub async fn export(folder: &Path, export: &Path) {
    let mut verify = toolgate(&["audit", "verify", "--json", "--key", &Facts::read(folder).audit_key]).args(&[export]);
    for file in CHECKPOINTS {
        verify = verify.args(&["--since"]).args(&[folder.join(file)]);
    }
    let summary = verify.ok().await.json();
    let streams = summary["streams"].as_array().unwrap();
    assert_eq!(streams.len(), 2, "{summary}");
    for stream in streams {
        assert!(stream["trimmed"].as_u64() > Some(0) && stream["earlierCheckpoints"] == 2, "{summary}");
    }
}

struct Opened<'a> {
    folder: &'a Path,
    facts: Facts,
    stack: Stack,
    upstreams: Upstreams,
}

impl<'a> Opened<'a> {
    async fn prepare(folder: &'a Path, topology: Topology) -> Self {
        println!("opening {}", folder.display());
        let facts = Facts::read(folder);
        let upstreams = Upstreams::start(facts.app_address, facts.model_address).await;
        Self { folder, facts, stack: Stack::unstarted(topology, in_the_workspace()), upstreams }
    }

    fn editor(&self) -> Mcp {
        self.stack.mcp(&self.facts.tokens.editor)
    }

    fn assistant(&self) -> Api {
        Api::new(&self.stack.url(), &self.facts.tokens.admin_assistant)
    }

    /// Comes after the listings are compared, because it changes them.
    async fn use_everything(&self) {
        self.tokens_credentials_and_switches_hold().await;
        self.sessions_app_keys_and_grants_work().await;
        self.open_previews_are_confirmed_once().await;
        self.calls_parked_over_mcp_run_once_and_keep_their_results().await;
        self.the_chat_reads_back_and_its_parked_call_runs().await;
        self.the_chat_continues().await;
        self.a_new_export_extends_the_old_checkpoints().await;
    }

    async fn the_registry_lists_the_same(&self) {
        for line in self.facts.listings.keys().filter(|line| *line != LIST_ACTIONS) {
            self.lists_the_same(line).await;
        }
    }

    async fn lists_the_same(&self, line: &str) {
        let listed = self.stack.operate(line).await.json_lines();
        assert_includes(&json!(listed), &json!(self.facts.listings[line]), line);
    }

    async fn tokens_credentials_and_switches_hold(&self) {
        let (stack, tokens, app) = (&self.stack, &self.facts.tokens, &self.upstreams.app);
        let read = async |token| stack.mcp(token).call("get_page", json!({ "id": 1 })).await;
        let write = async |token| stack.mcp(token).call("create_page", json!({ "title": "New" })).await;
        for (token, credential) in [
            (&tokens.editor, "Bearer key-of-editor"),
            (&tokens.editor_read_scope, "Bearer key-of-editor"),
            (&tokens.admin, "Bearer key-of-admin"),
            (&tokens.in_archive, "Bearer key-for-the-archive"),
        ] {
            read(token).await.expect("ok");
            assert_eq!(app.last().header("authorization"), Some(credential));
        }
        for token in [&tokens.revoked, &tokens.of_disabled_user, &tokens.admin_assistant] {
            read(token).await.expect("http 401");
        }
        write(&tokens.editor_read_scope).await.expect("unknown_tool");
        write(&tokens.in_archive).await.expect("read_only");
        self.editor().call("list_users", json!({})).await.expect("disabled");
        self.editor().call("publish_page", json!({ "id": 13 })).await.expect("rule");
        assert_eq!(self.upstreams.changes(), [""; 0]);

        assert_includes(&assertion_keys(stack).await, &self.facts.assertion_keys, "the keys of assertions");
        self.editor().call("get_status", json!({})).await.expect("ok");
        let assertion = app.last().header("authorization").unwrap().replace("Bearer ", "");
        let signed_with = jsonwebtoken::decode_header(assertion).unwrap().kid;
        assert_eq!(json!(signed_with), self.facts.assertion_keys["keys"][0]["kid"]);
    }

    async fn sessions_app_keys_and_grants_work(&self) {
        let (url, stored) = (self.stack.url(), &self.facts.sign_ins);
        let registry = self.stack.grpc(Service::Registry).await;
        let mint = async |key| {
            let request = MintAssistantTokenRequest { user: "admin".into(), ..Default::default() };
            registry.mint_assistant_token(as_holder_of(key, request)).await
        };
        assert_eq!(mint(&stored.revoked_app_key).await.unwrap_err().code(), Code::Unauthenticated);
        for secret in [stored.minted_token.clone(), mint(&stored.app_key).await.unwrap().into_inner().token] {
            Api::new(&url, &Token { id: String::new(), secret }).get("actions?status=pending").await.ok();
        }

        let (id, cookie) = (stored.oauth_client.clone(), stored.session_cookie.clone());
        let client = Client { gateway: url.clone(), public_url: PUBLIC_URL.into(), id, cookie };
        let read = async |mcp: Mcp| mcp.call("get_page", json!({ "id": 1 })).await;
        read(Mcp::new(&url, &stored.access_token)).await.expect("ok");
        let refresh = [("grant_type", "refresh_token"), ("refresh_token", &stored.refresh_token)];
        read(client.mcp(&client.post("/token", &refresh).await)).await.expect("ok");
        read(Mcp::new(&url, &stored.access_token)).await.expect("http 401");
        // A resume ends these two.
        if self.stack.audit("--tool data.resume").await.is_empty() {
            follow_sign_in_link(&url, &stored.unused_link).await;
            read(client.mcp(&client.redeem(&stored.unused_code).await)).await.expect("ok");
        }
        // A new grant needs both the stored session and the stored client.
        read(client.mcp(&client.connect(&client.ask_and_choose("content").await).await)).await.expect("ok");
    }

    async fn open_previews_are_confirmed_once(&self) {
        let confirm = async |tool, id: u8| self.editor().call(tool, json!({ "id": id, "confirm": true })).await;
        confirm("publish_page", 3).await.expect("not_previewed");
        for (tool, id) in [("publish_page", 1), ("schedule_page", 2)] {
            confirm(tool, id).await.expect("ok");
            confirm(tool, id).await.expect("not_previewed");
        }
        let sent = ["POST /pages/1/publish", r#"POST /pages/2/schedule {"id":2,"confirm":true}"#];
        assert_eq!(self.upstreams.changes(), sent);
    }

    async fn calls_parked_over_mcp_run_once_and_keep_their_results(&self) {
        let (assistant, held, before) = (self.assistant(), &self.facts.held, self.upstreams.changes().len());
        let pending = json!(assistant.pending().await);
        assert_includes(&pending, &json!([held.parked_in_chat, held.parked_over_mcp]), "the pending calls");

        let admin = self.stack.mcp(&self.facts.tokens.admin);
        let repeat = async |id: u8| admin.call("delete_page", json!({ "id": id })).await.value();
        assert_eq!(repeat(4).await, json!({ "deleted": 4 }));
        assert_eq!(repeat(5).await["actionId"], held.parked_over_mcp["id"]);
        assert_eq!(assistant.decide("approve", &held.parked_over_mcp).await.ok()["status"], "approved");
        assert_eq!(assistant.decide("approve", &held.parked_over_mcp).await.refusal(), "409 already_decided");
        assert_eq!(repeat(5).await, json!({ "ok": true }));
        assert_eq!(self.upstreams.changes()[before..], ["DELETE /pages/5"]);
    }

    async fn the_chat_reads_back_and_its_parked_call_runs(&self) {
        let (assistant, before) = (self.assistant(), self.upstreams.changes().len());
        let listed = json!({ "sessions": [{ "id": CHAT, "title": "What is on page 6?" }] });
        assert_includes(assistant.get("sessions").await.ok(), &listed, "the list of chats");
        let transcript = assistant.get(&format!("sessions/{CHAT}/messages")).await;
        assert_includes(transcript.ok(), &self.facts.transcript, "the transcript");
        assert_eq!(assistant.resume(CHAT, &self.facts.held.parked_in_chat, true).await.ending(), "success");
        assert_eq!(self.upstreams.changes()[before..], ["DELETE /pages/6"]);
    }

    async fn the_chat_continues(&self) {
        assert_eq!(self.assistant().say(CHAT, "Thank you.").await.ending(), "success");
        let prompt = self.upstreams.model.requests().pop().unwrap()["messages"].to_string();
        for words in ["What is on page 6?", "get_page", "That is all.", "Delete it.", "Thank you."] {
            assert!(prompt.contains(words), "the model was not told `{words}`: {prompt}");
        }
    }

    async fn a_restore_has_ended_the_held_calls(&self) {
        self.editor().call("publish_page", json!({ "id": 1, "confirm": true })).await.expect("not_previewed");
        assert_eq!(self.stack.audit("--tool delete_page --status unknown").await.len(), 2);
        assert_ne!(self.assistant().decide("approve", &self.facts.held.parked_over_mcp).await.status, 200);
        assert_eq!(self.upstreams.changes(), [""; 0]);

        let ids = |actions: &[Value]| actions.iter().map(|action| action["id"].clone()).collect::<Vec<_>>();
        let listed = ids(&self.stack.operate(LIST_ACTIONS).await.json_lines());
        assert!(ids(&self.facts.listings[LIST_ACTIONS]).iter().all(|id| listed.contains(id)));
    }

    async fn a_new_export_extends_the_old_checkpoints(&self) {
        assert_eq!(self.stack.operate("audit key").await.stdout.trim(), self.facts.audit_key);
        let file = self.stack.file("export.jsonl", self.stack.operate("audit export").await.stdout);
        export(self.folder, file.as_ref()).await;
    }
}

/// Asserts that `now` says all that `stored` says. Its objects may have gained members, but its lists no items.
#[track_caller]
fn assert_includes(now: &Value, stored: &Value, path: &str) {
    match (now, stored) {
        (Value::Object(_), Value::Object(members)) => {
            for (name, member) in members {
                assert_includes(&now[name], member, &format!("{path}.{name}"));
            }
        }
        (Value::Array(items), Value::Array(stored_items)) if items.len() == stored_items.len() => {
            for (index, (item, stored_item)) in items.iter().zip(stored_items).enumerate() {
                assert_includes(item, stored_item, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(now, stored, "{path}"),
    }
}
