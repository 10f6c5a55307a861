//! Signing in at a real OpenID Connect provider.

use std::collections::BTreeMap;

use reqwest::{RequestBuilder, Response};
use url::Url;

use crate::harness::{Fixture, Provider, Service, Stack, Topology, http};

/// Keeps cookies, and follows no redirect by itself.
#[derive(Clone, Default)]
pub struct Visitor(BTreeMap<String, String>);

fn location(answer: &Response) -> Url {
    answer
        .url()
        .join(answer.headers().get("location").unwrap_or_else(|| panic!("{answer:?}")).to_str().unwrap())
        .unwrap()
}

impl Visitor {
    async fn send(&mut self, request: RequestBuilder) -> Response {
        let cookies: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let answer = request.header("cookie", cookies.join("; ")).send().await.unwrap();
        for line in answer.headers().get_all("set-cookie") {
            let (name, value) = line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.0.insert(name.into(), value.into());
        }
        answer
    }

    async fn get(&mut self, url: impl reqwest::IntoUrl) -> Response {
        self.send(http().get(url)).await
    }

    async fn begin(&mut self, stack: &Stack) -> Response {
        let request = http().post(format!("{}/console/sign-in/provider", stack.url())).header("origin", stack.url());
        self.send(request.form(&[("next", "/console/connections")])).await
    }

    /// Begins at the first gateway and signs in at the provider. Gives the callback's URL at the last gateway.
    async fn callback(&mut self, stack: &Stack, subject: &str) -> String {
        let mut url = location(&self.begin(stack).await);
        for prompt in ["login", "consent"] {
            let form = location(&self.get(url).await);
            let fields = [("prompt", prompt), ("login", subject), ("password", "any")];
            url = location(&self.send(http().post(form).form(&fields)).await);
        }
        location(&self.get(url).await).as_str().replacen(&stack.url(), stack.urls().last().unwrap(), 1)
    }

    pub async fn sign_in(stack: &Stack, subject: &str) -> (Self, Response) {
        let mut visitor = Self::default();
        let callback = visitor.callback(stack, subject).await;
        let answer = visitor.get(callback).await;
        (visitor, answer)
    }

    async fn reaches(&mut self, stack: &Stack, workspace: &str) -> bool {
        self.get(format!("{}/console/connections?workspace={workspace}", stack.url())).await.status() == 200
    }
}

async fn assert_no_session(answer: Response, status: u16, words: &str) {
    assert!(answer.status() == status && !answer.headers().contains_key("set-cookie"), "{answer:?}");
    let page = answer.text().await.unwrap();
    assert!(page.contains(words), "{page}");
}

async fn people_sign_in_by_their_subject(topology: Topology) {
    let mut provider = Provider::down();
    let mut stack = Stack::start_with(topology, |_, command| provider.configure(command)).await;
    if topology == Topology::Separate {
        stack.add_replicas(&[Service::Registry, Service::Gateway]).await;
    }
    let Fixture { stack, app, workspace, .. } = &Fixture::on(stack, Fixture::PAGES).await;
    stack.operate("user link editor --subject subject-1").await;
    stack.command(&["user", "add", "admin", "--subject", "subject-1"]).fails_with(&["another user"]).await;
    stack.apply(&Fixture::manifest("zone", &app.url, Fixture::PAGES)).await;
    stack.operate("user add admin --admin --subject subject-1 --workspace zone").await;
    assert_no_session(Visitor::default().begin(stack).await, 503, "provider").await;
    provider.restart().await;

    // A callback is good in the browser that began it, once.
    let (mut person, mut stranger) = (Visitor::default(), Visitor::default());
    let callback = person.callback(stack, "subject-1").await;
    assert_no_session(stranger.get(&callback).await, 400, "another browser").await;
    let strangers_own = stranger.callback(stack, "editor").await;
    assert_no_session(stranger.get(&callback).await, 400, "another browser").await;
    assert_eq!(location(&person.get(&callback).await).path(), "/console/connections");
    assert_no_session(person.get(&callback).await, 400, "used up").await;
    assert!(person.reaches(stack, workspace).await && person.reaches(stack, "zone").await);

    // A user's name is not their subject.
    assert_no_session(stranger.get(strangers_own).await, 403, "editor").await;

    // One person's code is of no use in another's attempt.
    let (mut first, mut second) = (Visitor::default(), Visitor::default());
    let (theirs, own) = (first.callback(stack, "subject-1").await, second.callback(stack, "subject-2").await);
    let mixed = format!("{}&state={}", theirs.split_once("&state=").unwrap().0, own.split_once("&state=").unwrap().1);
    assert_no_session(second.get(mixed).await, 503, "no usable answer").await;

    let sign_out = http().post(format!("{}/console/sign-out", stack.url())).header("origin", stack.url());
    person.clone().send(sign_out).await;
    assert!(!person.reaches(stack, workspace).await && !person.reaches(stack, "zone").await);

    // The provider's new signing key is accepted at once.
    provider.restart().await;
    stack.operate("user disable admin --workspace zone").await;
    let (mut person, _) = Visitor::sign_in(stack, "subject-1").await;
    assert!(person.reaches(stack, workspace).await && !person.reaches(stack, "zone").await);
    stack.operate(&format!("user unlink editor --workspace {workspace}")).await;
    assert!(!person.reaches(stack, workspace).await);
    assert_no_session(Visitor::sign_in(stack, "subject-1").await.1, 403, "subject-1").await;
}

#[tokio::test]
#[ignore = "needs Node.js: run scripts/test"]
async fn embedded() {
    people_sign_in_by_their_subject(Topology::Embedded).await;
}

#[tokio::test]
#[ignore = "needs Node.js, PostgreSQL and Redis: run scripts/test"]
async fn across_two_replicas() {
    people_sign_in_by_their_subject(Topology::Separate).await;
}
