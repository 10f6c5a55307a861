//! An OAuth client and a person's browser, both as plain HTTP.

use std::collections::HashMap;

use serde_json::json;
use url::Url;

use crate::harness::{Answer, Mcp, http};

/// The example pair of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
/// Tests read the redirect and never follow it.
pub const CALLBACK: &str = "http://127.0.0.1:5000/cb";

#[derive(Clone)]
pub struct Client {
    /// The gateway that requests go to.
    pub gateway: String,
    pub public_url: String,
    pub id: String,
    pub cookie: String,
}

pub async fn register(gateway: &str, name: &str, redirect_uri: &str) -> Answer {
    let metadata = json!({ "client_name": name, "redirect_uris": [redirect_uri], "application_type": "native" });
    Answer::to(http().post(format!("{gateway}/register")).json(&metadata)).await
}

impl Client {
    pub async fn new(gateway: &str, cookie: String, name: &str, redirect_uri: &str) -> Self {
        let registered = register(gateway, name, redirect_uri).await;
        assert_eq!(registered.status, 201, "{registered:?}");
        let id = registered.json["client_id"].as_str().unwrap().into();
        Self { gateway: gateway.into(), public_url: gateway.into(), id, cookie }
    }

    pub async fn open(&self, path: &str) -> Answer {
        Answer::to(http().get(format!("{}{path}", self.gateway)).header("cookie", &self.cookie)).await
    }

    pub async fn ask(&self, scope: &str, redirect_uri: &str) -> Answer {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([("response_type", "code"), ("client_id", &self.id), ("redirect_uri", redirect_uri)]);
        query.extend_pairs([("code_challenge", CHALLENGE), ("code_challenge_method", "S256"), ("state", "s1")]);
        query.extend_pairs([("scope", scope), ("resource", &format!("{}/mcp", self.public_url))]);
        self.open(&format!("/authorize?{}", query.finish())).await
    }

    /// Follows the link with these words.
    pub async fn follow(&self, page: &Answer, words: &str) -> Answer {
        self.open(&link(page, words)).await
    }

    /// The page on which the person has chosen all of `scope`.
    pub async fn ask_and_choose(&self, scope: &str) -> Answer {
        self.follow(&self.ask(scope, CALLBACK).await, scope).await
    }

    /// Sends the page's own form, with the fields of a button.
    pub async fn press(&self, page: &Answer, button: &[(&str, &str)]) -> Answer {
        let action = between(&page.body, r#"action="/authorize"#, "\"").next().unwrap_or_else(|| panic!("{page:?}"));
        let post = http().post(format!("{}/authorize{}", self.gateway, action.replace("&amp;", "&"))).form(button);
        Answer::to(post.header("cookie", &self.cookie).header("origin", &self.public_url)).await
    }

    /// The parameters with which the person is sent back to the client.
    #[track_caller]
    pub fn sent_back(&self, answer: &Answer) -> HashMap<String, String> {
        assert_eq!(answer.status, 303, "{answer:?}");
        let url = Url::parse(answer.headers["location"].to_str().unwrap()).unwrap();
        let pairs: HashMap<_, _> = url.query_pairs().into_owned().collect();
        assert_eq!([&pairs["iss"], &pairs["state"]], [&self.public_url, "s1"]);
        pairs
    }

    /// Presses Allow, and gives the code.
    pub async fn allow(&self, page: &Answer) -> String {
        let scope = between(&page.body, r#"name="allow" value=""#, "\"").next().unwrap_or_else(|| panic!("{page:?}"));
        self.sent_back(&self.press(page, &[("allow", scope)]).await).remove("code").unwrap()
    }

    pub async fn post(&self, path: &str, form: &[(&str, &str)]) -> Answer {
        let form = [form, &[("client_id", &self.id)]].concat();
        Answer::to(http().post(format!("{}{path}", self.gateway)).form(&form)).await
    }

    pub async fn redeem(&self, code: &str) -> Answer {
        self.post("/token", &[("grant_type", "authorization_code"), ("code", code), ("code_verifier", VERIFIER)]).await
    }

    pub async fn refresh(&self, tokens: &Answer) -> Answer {
        let token = tokens.json["refresh_token"].as_str().unwrap();
        self.post("/token", &[("grant_type", "refresh_token"), ("refresh_token", token)]).await
    }

    pub async fn connect(&self, page: &Answer) -> Answer {
        self.redeem(&self.allow(page).await).await
    }

    #[track_caller]
    pub fn mcp(&self, tokens: &Answer) -> Mcp {
        Mcp::new(&self.gateway, tokens.json["access_token"].as_str().unwrap_or_else(|| panic!("{tokens:?}")))
    }
}

pub fn link(page: &Answer, words: &str) -> String {
    let link = between(&page.body, r#"<a href=""#, "</a>").find(|link| link.ends_with(&format!(">{words}"))).unwrap();
    link.split_once('"').unwrap().0.replace("&amp;", "&")
}

pub fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).map(move |rest| rest.split_once(end).unwrap().0)
}
