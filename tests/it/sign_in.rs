//! Signing in by link, its limits, and app keys.

pub mod provider;

use reqwest::Response;
use tonic::Code;
use toolgate_proto::{self as pb, registry_service_server::RegistryService, sign_in_service_server::SignInService};

use crate::harness::{
    Answer, Fixture, Service, Stack, Topology, as_holder_of, eventually, http, on_every_topology, toolgate,
};

on_every_topology!(
    opening_a_link_changes_nothing_and_its_button_works_once,
    forwarded_addresses_count_only_behind_trusted_proxies,
    an_app_key_mints_assistant_tokens_until_it_is_revoked,
    a_session_manages_by_its_users_role,
);

async fn post_link(stack: &Stack, fields: &[(&str, &str)], forwarded_for: &str) -> Response {
    let request = http().post(format!("{}/console/sign-in/link", stack.url())).header("origin", stack.url());
    request.header("x-forwarded-for", forwarded_for).form(fields).send().await.unwrap()
}

async fn opening_a_link_changes_nothing_and_its_button_works_once(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    let link = stack.sign_in_link("editor").await;
    let code = link.split_once("code=").unwrap().1;
    let opened = http().get(&link).send().await.unwrap();
    assert!(opened.status() == 200 && !opened.headers().contains_key("set-cookie"));
    assert!(opened.text().await.unwrap().contains(code));
    let foreign = http().post(&link).header("origin", "https://other.test").form(&[("code", code)]);
    assert_eq!(foreign.send().await.unwrap().status(), 403);

    let pressed = post_link(stack, &[("code", code), ("next", "//other.test")], "").await;
    assert_eq!(pressed.headers()["location"], "/console/approvals");
    let (cookie, attributes) = pressed.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(attributes.contains("HttpOnly; SameSite=Lax"));
    let page = http().get(format!("{}/console/connections", stack.url())).header("cookie", cookie).send().await;
    assert_eq!(page.unwrap().status(), 200);

    let again = post_link(stack, &[("code", code)], "").await;
    assert!(again.status() == 400 && again.text().await.unwrap().contains("used up"));
    let from = |origin: &str| {
        let page = format!("{origin}/console/sign-in?next=%2Fauthorize");
        let request = http().post(&link).header("cookie", cookie).header("origin", origin).header("referer", page);
        Answer::to(request.form(&[("code", code), ("next", "/console/connections")]))
    };
    let page = from(&stack.url()).await.body;
    assert!(page.contains(r#"href="/console/connections"><span>Continue as"#), "{page}");
    let page = from(&stack.url().replace("127.0.0.1", "localhost")).await.body;
    assert!(page.contains(&format!(r#"href="{}/console/sign-in?next=%2Fauthorize""#, stack.url())), "{page}");
    let log = stack.audit("").await;
    assert_eq!(log.iter().filter(|action| action["tool"] == "session.start" && action["user"] == "editor").count(), 1);
    let written = format!("{log:?}{}", stack.logs());
    assert!(!written.contains(code) && !written.contains(cookie.split_once('=').unwrap().1));
}

async fn forwarded_addresses_count_only_behind_trusted_proxies(topology: Topology) {
    for (proxies, from_another) in [("0", 429), ("1", 400)] {
        let stack = &Stack::start_with(topology, |_, command| command.env("TOOLGATE_TRUSTED_PROXIES", proxies)).await;
        let guess = async |from: &str| post_link(stack, &[("code", "wrong")], from).await;
        for claimed in 0..60 {
            assert_eq!(guess(&format!("198.51.100.{claimed}, 192.0.2.1")).await.status(), 400);
        }
        let over = guess("192.0.2.1").await;
        assert!(over.status() == 429 && over.headers().contains_key("retry-after"));
        assert_eq!(guess("192.0.2.2").await.status(), from_another);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and Redis: run scripts/test"]
async fn with_ratelimit_down_nobody_signs_in_and_the_link_keeps() {
    let Fixture { stack, .. } = &mut Fixture::start(Topology::Separate, Fixture::PAGES).await;
    let link = stack.sign_in_link("editor").await;
    stack.process(Service::Ratelimit).kill();
    assert_eq!(post_link(stack, &[("code", &link)], "").await.status(), 503);
    stack.process(Service::Ratelimit).restart().await;
    let signed_in = async || (post_link(stack, &[("code", &link)], "").await.status() == 303).then_some(());
    eventually("the link works", signed_in).await;
}

async fn an_app_key_mints_assistant_tokens_until_it_is_revoked(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    stack.operate("user add admin --admin").await;
    let made = stack.operate("app-key create --label CMS --json").await.json();
    let (key, registry) = (made["key"].as_str().unwrap(), stack.grpc(Service::Registry).await);
    let mint = async |user: &str| {
        let request = pb::MintAssistantTokenRequest { user: user.into(), ..Default::default() };
        registry.mint_assistant_token(as_holder_of(key, request)).await.unwrap().into_inner().token
    };
    let assistant = async |token: &str| {
        let request = http().get(format!("{}/api/ai/assistant/actions?status=pending", stack.url()));
        request.bearer_auth(token).send().await.unwrap().status()
    };
    let (admin, editor) = (mint("admin").await, mint("editor").await);
    assert_eq!([assistant(&admin).await, assistant(&editor).await, assistant(key).await], [200, 403, 401]);
    let managing = registry.list_users(as_holder_of(&admin, pb::ListUsersRequest::default())).await;
    assert_eq!(managing.unwrap_err().code(), Code::Unauthenticated);

    stack.operate(&format!("app-key revoke {}", made["id"].as_str().unwrap())).await;
    assert_eq!(assistant(&admin).await, 401);
    let listed = stack.operate("app-key list --json").await;
    assert!(listed.json()["state"] == "revoked" && !listed.stdout.contains(key));
}

async fn a_session_manages_by_its_users_role(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let (registry, session) = (fixture.stack.grpc(Service::Registry).await, fixture.stack.session("editor").await);
    let stop = || as_holder_of(&session, pb::SetReadOnlyRequest { read_only: true, ..Default::default() });
    assert_eq!(registry.set_read_only(stop()).await.unwrap_err().code(), Code::PermissionDenied);
    fixture.stack.operate("user role editor admin").await;
    registry.set_read_only(stop()).await.unwrap();
    fixture.write().await;
    assert_eq!(fixture.trail().await[1..], ["read_only.on auto_run", "create_page refused read_only"]);

    fixture.stack.operate("user disable editor").await;
    assert_eq!(registry.set_read_only(stop()).await.unwrap_err().code(), Code::Unauthenticated);
}

#[tokio::test]
async fn provider_settings_that_cannot_work_stop_start_up() {
    for (issuer, client_id, words) in [
        ("", "toolgate", "needs both"),
        ("https://id.invalid", "", "needs both"),
        ("http://id.invalid", "toolgate", "must be an https URL"),
        ("https://id.invalid/.well-known/openid-configuration", "toolgate", "the issuer alone"),
    ] {
        let serve = toolgate(&["serve", "all"]).on_free_ports().env("TOOLGATE_OIDC_ISSUER", issuer);
        serve.env("TOOLGATE_OIDC_CLIENT_ID", client_id).fails_with(&[words]).await;
    }
}
