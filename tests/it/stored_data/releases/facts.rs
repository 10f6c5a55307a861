//! What a release told its clients while it made a fixture. A field that is added here must be optional, since the
//! fixtures of earlier releases will never have it.

use std::{collections::BTreeMap, fs, net::SocketAddr, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::harness::Token;

const FACTS: &str = "facts.json";
pub const EXPORT: &str = "export.jsonl";
/// The checkpoints from before the log was trimmed, and those from the end.
pub const CHECKPOINTS: [&str; 2] = ["checkpoints-first.jsonl", "checkpoints-last.jsonl"];

#[derive(Deserialize, Serialize)]
pub struct Facts {
    pub app_address: SocketAddr,
    pub model_address: SocketAddr,
    /// The installation's secrets, by their variable's name without `TOOLGATE_`.
    pub secrets: BTreeMap<String, String>,
    pub audit_key: String,
    pub assertion_keys: Value,
    pub tokens: Tokens,
    pub sign_ins: SignIns,
    pub held: Held,
    pub transcript: Value,
    /// The lines that each of these commands printed.
    pub listings: BTreeMap<String, Vec<Value>>,
}

#[derive(Deserialize, Serialize)]
pub struct Tokens {
    pub editor: Token,
    pub editor_read_scope: Token,
    pub revoked: Token,
    pub of_disabled_user: Token,
    pub in_archive: Token,
    pub admin: Token,
    pub admin_assistant: Token,
}

/// The credentials that `token create` does not make.
#[derive(Deserialize, Serialize)]
pub struct SignIns {
    pub session_cookie: String,
    pub unused_link: String,
    pub app_key: String,
    pub revoked_app_key: String,
    pub minted_token: String,
    pub oauth_client: String,
    pub access_token: String,
    pub refresh_token: String,
    pub unused_code: String,
}

/// Parked calls as the assistant API listed them, each with its approval token.
#[derive(Deserialize, Serialize)]
pub struct Held {
    pub parked_over_mcp: Value,
    pub parked_in_chat: Value,
}

impl Facts {
    pub fn read(folder: &Path) -> Self {
        serde_json::from_slice(&fs::read(folder.join(FACTS)).unwrap()).unwrap()
    }

    pub fn write(&self, folder: &Path) {
        fs::write(folder.join(FACTS), serde_json::to_string_pretty(self).unwrap() + "\n").unwrap();
    }
}
