//! Codes, tokens and refreshes: what each is bound to, how long it lasts, and what a second use does.

use std::time::Duration;

use futures::future::join_all;
use tonic::Code;
use toolgate_proto::{Bearer, IssueTokensResponse, Scope, Surface, TokenKind, review_authorization_response::Outcome};
use toolgate_store::{Location, on_every_database};

use crate::{
    fixture::assert_refused,
    oauth_flow::{Flow, oauth_error, sent_back},
};

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

on_every_database!(
    a_grant_keeps_its_id_while_its_tokens_expire_and_rotate,
    a_faulty_request_goes_back_to_its_client_with_the_error,
    the_person_can_lower_the_scope_but_not_raise_it,
    a_code_is_bound_and_short_lived,
    a_second_use_revokes_the_grant,
    of_racing_uses_of_a_code_one_wins_and_the_grant_ends,
    refreshes_within_the_grace_all_get_the_same_tokens,
    a_repeat_neither_extends_the_grace_nor_outlives_the_grant,
    revoking_or_disabling_stops_a_refresh,
    codes_and_grants_are_bounded,
);

async fn a_grant_keeps_its_id_while_its_tokens_expire_and_rotate(location: &Location) {
    let flow = Flow::start(location).await;
    let first = flow.grant().await;
    let caller = flow.holder(&first.access_token).await.unwrap();
    assert_eq!((caller.kind(), caller.scope(), caller.surface()), (TokenKind::Grant, Scope::Content, Surface::Mcp));
    assert_eq!([&caller.user, &caller.token_label], ["editor", "Writer"]);
    assert_eq!(flow.holder(&first.refresh_token).await, None);
    assert!(flow.fixture.audit.actions("grant.create")[0].arguments_json.contains(&caller.token_id));

    flow.fixture.clock.advance(MINUTE * 59);
    assert!(flow.holder(&first.access_token).await.is_some());
    flow.fixture.clock.advance(MINUTE);
    assert_eq!(flow.holder(&first.access_token).await, None);
    let mut latest = first;
    for _ in 0..2 {
        flow.fixture.clock.advance(DAY * 29);
        latest = flow.refresh(&latest.refresh_token, &[("scope", "full")]).await.unwrap();
        assert_eq!(flow.holder(&latest.access_token).await.as_ref(), Some(&caller));
    }
    flow.fixture.clock.advance(DAY * 30);
    assert_eq!(oauth_error(flow.refresh(&latest.refresh_token, &[]).await), "invalid_grant");
}

async fn a_faulty_request_goes_back_to_its_client_with_the_error(location: &Location) {
    let flow = Flow::start(location).await;
    for (change, error) in [
        (("response_type", "token"), "unsupported_response_type"),
        (("code_challenge", ""), "invalid_request"),
        (("code_challenge", "short"), "invalid_request"),
        (("code_challenge_method", "plain"), "invalid_request"),
        (("code_challenge_method", ""), "invalid_request"),
        (("resource", "https://other.test/mcp"), "invalid_target"),
        (("resource", "https://toolgate.test/other"), "invalid_target"),
        (("resource", "https://toolgate.test:8443"), "invalid_target"),
        (("resource", "https://toolgate.test/mcp#part"), "invalid_target"),
    ] {
        let Outcome::RedirectUrl(url) = flow.review(&[change]).await.unwrap() else { panic!("{change:?}") };
        assert_eq!(sent_back(&url, "error"), error);
        assert_eq!(flow.decide(Scope::Read, &[change]).await.unwrap(), url);
    }
    for unverified in
        [("client_id", "cli_unknown"), ("client_id", "\0"), ("redirect_uri", "https://other.test/callback")]
    {
        assert_eq!(
            flow.review(&[unverified, ("response_type", "token")]).await.unwrap_err().code(),
            Code::InvalidArgument
        );
        assert_eq!(flow.decide(Scope::Unspecified, &[unverified]).await.unwrap_err().code(), Code::InvalidArgument);
    }
    for resource in ["HTTPS://Toolgate.test/mcp/", "https://toolgate.test", "https://toolgate.test:443/"] {
        flow.question(&[("resource", resource), ("redirect_uri", "")]).await;
        let tokens = flow.redeem(&flow.code().await, &[("resource", resource)]).await.unwrap();
        flow.refresh(&tokens.refresh_token, &[("resource", resource)]).await.unwrap();
    }
}

async fn the_person_can_lower_the_scope_but_not_raise_it(location: &Location) {
    let flow = Flow::start(location).await;
    for (asked, ceiling) in
        [("", Scope::Full), ("offline_access", Scope::Full), ("content openid read", Scope::Content)]
    {
        assert_eq!(flow.question(&[("scope", asked)]).await.scope(), ceiling);
    }
    assert_refused(flow.decide(Scope::Full, &[]).await, Code::InvalidArgument, "no more than the scope content");
    assert_refused(flow.decide(9, &[]).await, Code::InvalidArgument, "scope must be");
    assert_eq!(sent_back(&flow.decide(Scope::Unspecified, &[]).await.unwrap(), "error"), "access_denied");
    let code = sent_back(&flow.decide(Scope::Read, &[]).await.unwrap(), "code");
    let tokens = flow.redeem(&code, &[("scope", "full")]).await.unwrap();
    assert_eq!([tokens.scope(), flow.holder(&tokens.access_token).await.unwrap().scope()], [Scope::Read; 2]);
}

async fn a_code_is_bound_and_short_lived(location: &Location) {
    let flow = Flow::start(location).await;
    let (code, late) = (flow.code().await, flow.code().await);
    for (change, error) in [
        (("code_verifier", &*"x".repeat(43)), "invalid_grant"),
        (("code_verifier", ""), "invalid_request"),
        (("client_id", "cli_other"), "invalid_grant"),
        (("redirect_uri", "https://client.test/other"), "invalid_grant"),
        (("resource", "https://other.test/mcp"), "invalid_target"),
        (("grant_type", "password"), "unsupported_grant_type"),
    ] {
        assert_eq!(oauth_error(flow.redeem(&code, &[change]).await), error, "{change:?}");
    }
    assert_eq!(oauth_error(flow.redeem(&code, &[("code", &code), ("code", &code)]).await), "invalid_request");
    let tokens = flow.redeem(&code, &[]).await.unwrap();
    flow.redeem(&code, &[("code_verifier", &"x".repeat(43))]).await.unwrap_err();
    assert_eq!(oauth_error(flow.refresh(&tokens.refresh_token, &[("client_id", "cli_other")]).await), "invalid_grant");
    assert!(flow.holder(&tokens.access_token).await.is_some(), "only a use that is otherwise valid is a second use");
    flow.fixture.clock.advance(MINUTE * 5);
    assert_eq!(oauth_error(flow.redeem(&late, &[]).await), "invalid_grant");
}

async fn a_second_use_revokes_the_grant(location: &Location) {
    let flow = Flow::start(location).await;
    let (code, first, bystander) = (flow.code().await, flow.grant().await, flow.grant().await);
    let by_code = flow.redeem(&code, &[]).await.unwrap();
    let second = flow.refresh(&first.refresh_token, &[]).await.unwrap();
    flow.fixture.clock.advance(MINUTE);
    let third = flow.refresh(&second.refresh_token, &[]).await.unwrap();
    assert_eq!(flow.holder(&second.access_token).await, None);
    flow.fixture.clock.advance(MINUTE * 30);
    flow.code().await;

    assert_eq!(oauth_error(flow.redeem(&code, &[]).await), "invalid_grant");
    assert_eq!(oauth_error(flow.refresh(&first.refresh_token, &[]).await), "invalid_grant");
    for ended in [by_code, third] {
        assert_eq!(flow.holder(&ended.access_token).await, None);
        assert_eq!(oauth_error(flow.refresh(&ended.refresh_token, &[]).await), "invalid_grant");
    }
    assert!(flow.holder(&bystander.access_token).await.is_some());
    let records = flow.fixture.audit.actions("token.revoke");
    assert_eq!(records.iter().filter(|record| record.arguments_json.contains("used twice")).count(), 2);
}

async fn of_racing_uses_of_a_code_one_wins_and_the_grant_ends(location: &Location) {
    let flow = Flow::start(location).await;
    let code = flow.code().await;
    let winners: Vec<_> = join_all((0..4).map(|_| flow.redeem(&code, &[]))).await.into_iter().flatten().collect();
    assert_eq!(winners.len(), 1);
    assert_eq!(flow.holder(&winners[0].access_token).await, None);
}

async fn refreshes_within_the_grace_all_get_the_same_tokens(location: &Location) {
    let flow = Flow::start(location).await;
    let mut spent = flow.grant().await;
    for _ in 0..2 {
        flow.fixture.clock.advance(MINUTE * 60);
        let answers = join_all((0..70).map(|_| flow.refresh(&spent.refresh_token, &[]))).await;
        let answers: Vec<_> = answers.into_iter().map(Result::unwrap).collect();
        let new = answers[0].clone();
        assert!(answers.iter().all(|answer| *answer == new));
        assert!(new.refresh_token != spent.refresh_token && new.access_token != spent.access_token);

        flow.fixture.clock.advance(Duration::from_secs(59));
        for token in [&new.refresh_token, &spent.refresh_token] {
            let again = flow.refresh(token, &[]).await.unwrap();
            assert_eq!(again, IssueTokensResponse { expires_in_seconds: 3541, ..new.clone() });
        }
        assert!(flow.holder(&new.access_token).await.is_some());
        spent = new;
    }
}

async fn a_repeat_neither_extends_the_grace_nor_outlives_the_grant(location: &Location) {
    let flow = Flow::start(location).await;
    let refreshed = async || {
        let spent = flow.grant().await.refresh_token;
        (flow.refresh(&spent, &[]).await.unwrap(), spent)
    };
    let (new, spent) = refreshed().await;
    flow.fixture.clock.advance(MINUTE / 2);
    assert_eq!(oauth_error(flow.refresh(&spent, &[("client_id", "cli_other")]).await), "invalid_grant");
    flow.refresh(&spent, &[]).await.unwrap();
    flow.fixture.clock.advance(MINUTE / 2);
    assert_eq!(oauth_error(flow.refresh(&spent, &[]).await), "invalid_grant");
    assert_eq!(flow.holder(&new.access_token).await, None);

    let (new, spent) = refreshed().await;
    flow.revoke(&new.access_token).await;
    assert_eq!(oauth_error(flow.refresh(&spent, &[]).await), "invalid_grant");
    let (_, spent) = refreshed().await;
    call!(operator, flow.fixture, set_user_disabled, name: "editor", disabled: true).await.unwrap();
    assert_eq!(oauth_error(flow.refresh(&spent, &[]).await), "invalid_grant");
}

async fn revoking_or_disabling_stops_a_refresh(location: &Location) {
    let flow = Flow::start(location).await;
    let [a, b, c, d] = [flow.grant().await, flow.grant().await, flow.grant().await, flow.grant().await];
    let (api, code) = (flow.fixture.token().await, flow.code().await);
    for token in [&a.access_token, &b.refresh_token, &api.secret, "unknown"] {
        flow.revoke(token).await;
    }
    let id = flow.holder(&c.access_token).await.unwrap().token_id;
    call!(operator, flow.fixture, revoke_token, id: id).await.unwrap();
    for ended in [a, b, c] {
        assert_eq!(flow.holder(&ended.access_token).await, None);
        assert_eq!(oauth_error(flow.refresh(&ended.refresh_token, &[]).await), "invalid_grant");
    }
    assert!(flow.holder(&api.secret).await.is_some());
    call!(operator, flow.fixture, set_user_disabled, name: "editor", disabled: true).await.unwrap();
    assert_eq!(oauth_error(flow.refresh(&d.refresh_token, &[]).await), "invalid_grant");
    assert_eq!(oauth_error(flow.redeem(&code, &[]).await), "invalid_grant");
}

async fn codes_and_grants_are_bounded(location: &Location) {
    let mut flow = Flow::start(location).await;
    let oldest = flow.code().await;
    for _ in 1..30 {
        flow.fixture.clock.advance(Duration::from_millis(1));
        flow.code().await;
    }
    assert_eq!(oauth_error(flow.redeem(&oldest, &[]).await), "invalid_grant");
    assert_refused(flow.decide(Scope::Read, &[]).await, Code::ResourceExhausted, "too many consents");
    for batch in [100, 3] {
        for _ in 0..batch {
            flow.fixture.clock.advance(MINUTE);
            flow.grant().await;
        }
        if batch == 100 {
            assert_refused(flow.decide(Scope::Read, &[]).await, Code::FailedPrecondition, "at most 100 clients");
        }
        flow.fixture.clock.advance(DAY * 30);
        flow.session = Bearer::new(&flow.fixture.session("editor").await).unwrap();
    }
    flow.code().await;
    assert_eq!(call!(operator, flow.fixture, list_tokens, page_size: 500_u32).await.unwrap().tokens.len(), 100);
}
