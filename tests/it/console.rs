//! The console's shell and personal pages, over plain HTTP and in Chromium.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::{Answer, Mcp, Stack, Token, VERSIONS, follow_sign_in_link, http};

mod admin;
mod approvals;
mod browser;
pub mod cautions;
mod elicitation;
mod log;
mod personal;
mod sweep;
mod twice;

const TOOLS: &str = "
tools:
  delete_page:
    title: Deleting page
    description: Delete a page for good.
    effect: delete
    preview: { summary: 'Delete page {id}', effects: [Links to it break.] }
    surfaces: [mcp]
    confirm: human
    input: { properties: { id: { type: integer }, reason: { type: string } }, required: [id] }
    request: { method: DELETE, path: '/pages/{id}', body: { reason: $reason } }
  list_pages: { description: List pages., effect: read, request: { method: GET, path: /pages } }
";

const MARKUP: &str = "<img src=x onerror=alert(1)>";
const MARKUP_AS_TEXT: &str = "&lt;img src=x onerror=alert(1)&gt;";

/// Someone who is signed in, and sends what a browser would.
pub struct Visitor {
    url: String,
    cookie: String,
}

impl Visitor {
    pub async fn sign_in(stack: &Stack, user: &str) -> Self {
        Self { url: stack.url(), cookie: stack.sign_in(user).await }
    }

    /// Opens a sign-in link of the gateway at `url`.
    pub async fn by_link(url: &str, link: &str) -> Self {
        Self { url: url.into(), cookie: follow_sign_in_link(url, link).await }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("{}{path}", self.url)).header("cookie", &self.cookie)
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub async fn page(&self, path: &str) -> String {
        let answer = self.get(path).await;
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        answer.body
    }

    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        Answer::to(self.request(Method::POST, path).header("origin", &self.url).form(fields)).await
    }

    /// Posts a form, and gives the page to which that leads.
    pub async fn submit(&self, path: &str, fields: &[(&str, &str)]) -> String {
        let answer = self.post(path, fields).await;
        assert_eq!(answer.status, 303, "{path}: {}", answer.body);
        let set =
            answer.headers.get_all("set-cookie").iter().map(|line| line.to_str().unwrap().split(';').next().unwrap());
        let notice = set.filter(|cookie| cookie.starts_with("toolgate_notice="));
        let cookie = Vec::from_iter([self.cookie.as_str()].into_iter().chain(notice)).join("; ");
        Self { cookie, url: self.url.clone() }.page(answer.headers["location"].to_str().unwrap()).await
    }

    pub async fn approval_token(&self, link: &str) -> String {
        let page = self.page(link).await;
        page.split_once(r#"name="approval_token" value=""#).unwrap().1.split('"').next().unwrap().into()
    }

    pub async fn decide(&self, link: &str, decision: &str) -> String {
        self.submit(link, &[("decision", decision), ("approval_token", &self.approval_token(link).await)]).await
    }
}

/// A call by a client with this `elicitation` capability. `params` may hold its answer to an earlier request.
pub async fn call_eliciting(mcp: &Mcp, tool: &str, arguments: Value, elicitation: Value, mut params: Value) -> Answer {
    (params["name"], params["arguments"]) = (tool.into(), arguments);
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": VERSIONS[0],
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": elicitation },
    });
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    Answer::to(mcp.request("tools/call", params).body(message.to_string())).await
}

/// Parks a deletion, or repeats it, and gives the path and query of its link.
async fn park(mcp: &Mcp, arguments: &Value) -> String {
    let parked = mcp.call("delete_page", arguments.clone()).await.value();
    let link = url::Url::parse(parked["approvalUrl"].as_str().unwrap_or_else(|| panic!("{parked}"))).unwrap();
    link[url::Position::BeforePath..].into()
}

async fn labelled_token(stack: &Stack, label: &str) -> Token {
    let command =
        stack.command(&["token", "create", "--json", "--user", "editor", "--scope", "full", "--label", label]);
    let made = command.ok().await.json_lines().remove(0);
    Token { id: made["id"].as_str().unwrap().into(), secret: made["token"].as_str().unwrap().into() }
}
