//! A SCIM client that shows exactly what came back.

use serde_json::{Value, json};

use crate::harness::{Answer, Stack, http};

#[derive(Clone)]
pub struct Scim {
    pub url: String,
    pub key: String,
    pub key_id: String,
}

impl Scim {
    /// With a new key. `flags` are those of `scim-key create`.
    pub async fn new(stack: &Stack, flags: &str) -> Self {
        let made = stack.operate(&format!("scim-key create --json {flags}")).await.json();
        let [key, key_id] = ["key", "id"].map(|name| made[name].as_str().unwrap().into());
        Self { url: format!("{}/scim/v2", stack.url()), key, key_id }
    }

    /// `line` is a method and a path, such as `GET /Users`.
    pub async fn send(&self, line: &str, body: impl Into<reqwest::Body>) -> Answer {
        let (method, path) = line.split_once(' ').unwrap();
        let request = http().request(method.parse().unwrap(), format!("{}{path}", self.url)).bearer_auth(&self.key);
        let answer = Answer::to(request.header("content-type", "application/scim+json").body(body)).await;
        assert_eq!(answer.headers["content-type"], "application/scim+json", "{line}: {answer:?}");
        answer
    }

    pub async fn expect(&self, status: u16, line: &str, body: Value) -> Value {
        let answer = self.send(line, if body.is_null() { String::new() } else { body.to_string() }).await;
        assert_eq!(answer.status, status, "{line}: {}", answer.body);
        answer.json
    }

    pub async fn get(&self, path: &str) -> Value {
        self.expect(200, &format!("GET {path}"), Value::Null).await
    }

    /// Gives the new resource's id.
    pub async fn create(&self, endpoint: &str, body: Value) -> String {
        self.expect(201, &format!("POST /{endpoint}"), body).await["id"].as_str().unwrap().into()
    }

    pub async fn patch(&self, path: &str, operations: Value) -> Value {
        let body = json!({ "schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": operations });
        self.expect(if path.starts_with("/Groups") { 204 } else { 200 }, &format!("PATCH {path}"), body).await
    }

    /// The ids that match.
    pub async fn find(&self, endpoint: &str, filter: &str) -> Vec<String> {
        let filter: String = url::form_urlencoded::byte_serialize(filter.as_bytes()).collect();
        let found = self.get(&format!("/{endpoint}?filter={filter}")).await;
        let ids: Vec<_> = found["Resources"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect();
        assert_eq!(found["totalResults"], ids.len());
        ids.into_iter().map(Into::into).collect()
    }
}
