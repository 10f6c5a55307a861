//! A throwaway WordPress, and ways to set it up and look at it without the gate.

use std::process::Command;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Kind, LATER};
use crate::harness::{Answer, Host, http};

pub struct Site(Host);

impl Site {
    pub fn start() -> Self {
        Self(Host::start("wordpress"))
    }

    pub fn url(&self) -> &str {
        self.0.facts["base_url"].as_str().unwrap()
    }

    pub fn password(&self, user: &str) -> &str {
        self.0.facts["users"][user]["app_password"].as_str().unwrap()
    }

    pub fn user_id(&self, user: &str) -> &Value {
        &self.0.facts["users"][user]["id"]
    }

    /// Runs code inside WordPress, and gives what it prints.
    pub fn php(&self, code: &str) -> String {
        let code = format!("$_SERVER['HTTP_HOST'] = '127.0.0.1'; require 'www/wp-load.php'; {code}");
        let output = Command::new("php").current_dir(self.0.folder()).args(["-r", &code]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn add_plugin(&self, name: &str, code: &str) {
        let plugins = self.0.folder().join("www/wp-content/mu-plugins");
        std::fs::create_dir_all(&plugins).unwrap();
        std::fs::write(plugins.join(name), code).unwrap();
    }

    fn api(&self, path: &str) -> String {
        format!("{}/wp-json/wp/v2/{path}", self.url())
    }

    async fn as_admin(&self, request: RequestBuilder) -> Value {
        let answer = Answer::to(request.basic_auth("admin", Some(self.password("admin")))).await;
        assert!(answer.status < 300, "{answer:?}");
        answer.json
    }

    /// Makes a post or page of `owner`'s, titled "Old".
    pub async fn make(&self, kind: &Kind, owner: &str, status: &str) -> u64 {
        let mut post =
            json!({ "title": "Old", "content": "Old text", "status": status, "author": self.user_id(owner) });
        if status == "future" {
            post["date_gmt"] = LATER.into();
        }
        self.as_admin(http().post(self.api(kind.route)).json(&post)).await["id"].as_u64().unwrap()
    }

    pub async fn change(&self, kind: &Kind, id: u64, fields: Value) {
        self.as_admin(http().post(self.api(&format!("{}/{id}", kind.route))).json(&fields)).await;
    }

    pub async fn stored(&self, kind: &Kind, id: u64) -> Value {
        self.as_admin(http().get(self.api(&format!("{}/{id}?context=edit", kind.route)))).await
    }

    /// Its status and title, as in `draft Old`.
    pub async fn state(&self, kind: &Kind, id: u64) -> String {
        let post = self.stored(kind, id).await;
        format!("{} {}", post["status"].as_str().unwrap(), post["title"]["raw"].as_str().unwrap())
    }

    pub async fn autosaves(&self, kind: &Kind, id: u64) -> Value {
        self.as_admin(http().get(self.api(&format!("{}/{id}/autosaves?context=edit", kind.route)))).await
    }

    /// Every post and page that a visitor can read.
    pub async fn public(&self) -> String {
        let read = async |kind: &str| {
            let path = format!("{kind}?per_page=100&orderby=id&_fields=id,title,content,excerpt,modified");
            let answer = Answer::to(http().get(self.api(&path))).await;
            assert!(answer.json.as_array().is_some_and(|all| all.len() < 100), "{answer:?}");
            answer.body
        };
        read("posts").await + &read("pages").await
    }
}
