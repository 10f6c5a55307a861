//! A plain MCP client that shows exactly what came back.

use reqwest::{Client, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use super::TIMEOUT;

/// The protocol versions served, newest first.
pub const VERSIONS: [&str; 4] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"];

/// An HTTP client that takes no proxy from the environment and follows no redirect.
pub fn http() -> Client {
    // Loading the system's certificates is slow, and tests speak plain HTTP.
    let builder = Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.timeout(TIMEOUT).build().unwrap()
}

/// A `tools/call` whose `params` have exactly these members.
pub fn call_with(params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{{params}}}}}"#)
}

#[derive(Clone)]
pub struct Mcp {
    client: Client,
    endpoint: String,
    token: String,
    version: &'static str,
}

impl Mcp {
    /// Speaks the newest version to the gateway at `base_url`.
    pub fn new(base_url: &str, token: &str) -> Self {
        Self { client: http(), endpoint: format!("{base_url}/mcp"), token: token.into(), version: VERSIONS[0] }
    }

    pub fn speaking(&self, version: &'static str) -> Self {
        Self { version, ..self.clone() }
    }

    /// A POST with the token and nothing else. Send it with [`Answer::to`].
    pub fn post(&self) -> RequestBuilder {
        self.client.post(&self.endpoint).bearer_auth(&self.token)
    }

    /// A well-formed request in this client's version, to which a test may add. Send it with [`Answer::to`].
    pub fn request(&self, method: &str, mut params: Value) -> RequestBuilder {
        let mut request = self.post().header("accept", "application/json, text/event-stream");
        if self.version == VERSIONS[0] {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = self.version.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
            request = request.header("mcp-method", method);
            if let Some(name) = params["name"].as_str() {
                request = request.header("mcp-name", name);
            }
        }
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        request.header("mcp-protocol-version", self.version).json(&message)
    }

    pub async fn send(&self, method: &str, params: Value) -> Answer {
        Answer::to(self.request(method, params)).await
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.send("tools/call", json!({ "name": tool, "arguments": arguments })).await
    }

    /// Calls a tool by way of `call_read_tool` or `call_change_tool`, for a `kind` of `read` or `change`.
    pub async fn call_through(&self, kind: &str, tool: &str, arguments: Value) -> Answer {
        self.call(&format!("call_{kind}_tool"), json!({ "name": tool, "arguments": arguments })).await
    }

    /// Sends exactly `body`, with no MCP header.
    pub async fn send_text(&self, body: impl Into<String>) -> Answer {
        Answer::to(self.post().header("content-type", "application/json").body(body.into())).await
    }

    /// Starts a POST by hand and reads nothing. `rest` is the last headers, the empty line, and any of the body.
    pub async fn send_over_tcp(&self, rest: &str) -> TcpStream {
        let address = self.endpoint.trim_start_matches("http://").trim_end_matches("/mcp");
        let mut stream = TcpStream::connect(address).await.unwrap();
        let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\nauthorization: Bearer";
        stream.write_all(format!("{head} {}\r\n{rest}", self.token).as_bytes()).await.unwrap();
        stream
    }

    /// The names in `tools/list`, sorted.
    pub async fn tool_names(&self) -> Vec<String> {
        let answer = self.send("tools/list", json!({})).await;
        let tools = answer.json["result"]["tools"].as_array().unwrap_or_else(|| panic!("no tools in {answer:?}"));
        let mut names: Vec<String> = tools.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect();
        names.sort();
        names
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = response.text().await.unwrap();
        Self { status, headers, json: serde_json::from_str(&body).unwrap_or_default(), body }
    }

    /// How a call went: `ok`, a refusal's reason, `unknown_tool`, or else the status, as in `http 401`.
    pub fn outcome(&self) -> String {
        let (result, error) = (&self.json["result"], self.json["error"]["message"].as_str().unwrap_or_default());
        match result["_meta"]["toolgate/reason"].as_str() {
            Some(reason) if result["isError"] == true => reason.into(),
            None if self.status == 200 && result.is_object() && result["isError"] != true => "ok".into(),
            None if error.starts_with("unknown tool: ") => "unknown_tool".into(),
            _ => format!("http {}", self.status),
        }
    }

    /// Asserts the outcome, and shows the whole answer if it is another.
    #[track_caller]
    pub fn expect(self, outcome: &str) -> Self {
        assert_eq!(self.outcome(), outcome, "{:.2000}", self.body);
        self
    }

    /// A result's text, be it the app's answer or a refusal's cause.
    #[track_caller]
    pub fn text(&self) -> &str {
        self.json["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {self:?}"))
    }

    /// toolgate's notes on a result. Empty if it has none.
    pub fn notes(&self) -> &str {
        self.json["result"]["content"][1]["text"].as_str().unwrap_or_default()
    }

    /// The text of a call that succeeded, read as JSON.
    #[track_caller]
    pub fn value(self) -> Value {
        serde_json::from_str(self.expect("ok").text()).unwrap()
    }
}
