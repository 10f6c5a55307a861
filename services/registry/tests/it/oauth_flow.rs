//! An OAuth client and a signed-in person, in front of a registry on a manual clock.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tonic::{Request, Status};
use toolgate_ids::sha256;
use toolgate_proto::{self as pb, Bearer, oauth_service_server::OauthService, review_authorization_response::Outcome};
use toolgate_registry::{Document, Documents};
use toolgate_store::Location;
use url::{Url, form_urlencoded};

use crate::fixture::Fixture;

pub const ISSUER: &str = "https://toolgate.test";
pub const CALLBACK: &str = "https://client.test/callback";
pub const UNUSED_CLIENTS: u32 = 5;
const VERIFIER: &str = "a-verifier-of-forty-three-characters-or-more";

/// Parameters to set in a request that is otherwise right. An empty value takes one out.
pub type Changes<'a> = &'a [(&'a str, &'a str)];

/// Serves one document at every URL, and counts the fetches.
#[derive(Default)]
pub struct Web(pub Mutex<(Value, usize)>);

#[async_trait::async_trait]
impl Documents for Web {
    async fn fetch(&self, _: &Url) -> Result<Document, String> {
        let (document, fetches) = &mut *self.0.lock();
        *fetches += 1;
        Ok(Document { body: document.to_string().into(), cache_control: "public, max-age=600".into() })
    }
}

pub struct Flow {
    pub fixture: Arc<Fixture>,
    pub client_id: String,
    pub session: Bearer,
}

impl Flow {
    pub async fn start(location: &Location) -> Self {
        let fixture = Arc::new(Fixture::acme(location).await);
        let mut flow =
            Self { session: Bearer::new(&fixture.session("editor").await).unwrap(), fixture, client_id: String::new() };
        flow.client_id = flow.register(json!({ "client_name": "Writer", "redirect_uris": [CALLBACK] })).await.unwrap();
        flow
    }

    pub async fn register(&self, metadata: Value) -> Result<String, Status> {
        let request =
            pb::RegisterClientRequest { metadata_json: metadata.to_string(), client_address: "192.0.2.1".into() };
        Ok(self.fixture.registry.register_client(Request::new(request)).await?.into_inner().client_id)
    }

    fn encode(&self, usual: Changes, changes: Changes) -> String {
        let client = [("client_id", self.client_id.as_str())];
        let kept = usual.iter().chain(&client).filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(kept.chain(changes)).finish()
    }

    fn authorization(&self, changes: Changes) -> Option<pb::Authorization> {
        let (challenge, resource) =
            (BASE64_URL_SAFE_NO_PAD.encode(sha256(VERIFIER.as_bytes())), format!("{ISSUER}/mcp"));
        let usual = [
            ("response_type", "code"),
            ("redirect_uri", CALLBACK),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
            ("scope", "content"),
            ("state", "a b&c"),
        ];
        Some(pb::Authorization { query: self.encode(&usual, changes), issuer: ISSUER.into(), resource })
    }

    pub async fn review(&self, changes: Changes<'_>) -> Result<Outcome, Status> {
        let request =
            self.session.request(pb::ReviewAuthorizationRequest { authorization: self.authorization(changes) });
        Ok(self.fixture.registry.review_authorization(request).await?.into_inner().outcome.unwrap())
    }

    pub async fn question(&self, changes: Changes<'_>) -> pb::ConsentQuestion {
        match self.review(changes).await.unwrap() {
            Outcome::Question(question) => question,
            Outcome::RedirectUrl(url) => panic!("{url}"),
        }
    }

    pub async fn decide(&self, scope: impl Into<i32>, changes: Changes<'_>) -> Result<String, Status> {
        let decision =
            pb::DecideAuthorizationRequest { authorization: self.authorization(changes), scope: scope.into() };
        Ok(self.fixture.registry.decide_authorization(self.session.request(decision)).await?.into_inner().redirect_url)
    }

    pub async fn code(&self) -> String {
        sent_back(&self.decide(pb::Scope::Content, &[]).await.unwrap(), "code")
    }

    async fn issue(&self, usual: Changes<'_>, changes: Changes<'_>) -> Result<pb::IssueTokensResponse, Status> {
        let request = Request::new(pb::IssueTokensRequest { form: self.encode(usual, changes) });
        Ok(self.fixture.registry.issue_tokens(request).await?.into_inner())
    }

    pub async fn redeem(&self, code: &str, changes: Changes<'_>) -> Result<pb::IssueTokensResponse, Status> {
        self.issue(&[("grant_type", "authorization_code"), ("code", code), ("code_verifier", VERIFIER)], changes).await
    }

    pub async fn refresh(&self, token: &str, changes: Changes<'_>) -> Result<pb::IssueTokensResponse, Status> {
        self.issue(&[("grant_type", "refresh_token"), ("refresh_token", token)], changes).await
    }

    pub async fn grant(&self) -> pb::IssueTokensResponse {
        self.redeem(&self.code().await, &[]).await.unwrap()
    }

    pub async fn revoke(&self, token: &str) {
        let request = Request::new(pb::RevokeGrantRequest { form: self.encode(&[("token", token)], &[]) });
        self.fixture.registry.revoke_grant(request).await.unwrap();
    }

    pub async fn holder(&self, token: &str) -> Option<pb::Caller> {
        self.fixture.holder(token).await.ok()
    }
}

/// One parameter of an answer to the client, which must carry its state and the issuer.
#[track_caller]
pub fn sent_back(url: &str, name: &str) -> String {
    let pairs: std::collections::HashMap<_, _> = Url::parse(url).unwrap().query_pairs().into_owned().collect();
    assert!(url.starts_with(CALLBACK) && pairs["state"] == "a b&c" && pairs["iss"] == ISSUER, "{url}");
    pairs[name].clone()
}

#[track_caller]
pub fn oauth_error<T>(answer: Result<T, Status>) -> String {
    let status = answer.err().unwrap();
    status.metadata().get(pb::OAUTH_ERROR).unwrap_or_else(|| panic!("{status}")).to_str().unwrap().into()
}
