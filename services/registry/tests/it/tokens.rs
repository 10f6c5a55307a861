//! A token's life: made, used, listed, expired and revoked.

use std::time::Duration;

use tonic::Code;
use toolgate_clock::Clock;
use toolgate_proto::{Caller, Scope, Surface};
use toolgate_rpc::Lifecycle;
use toolgate_store::{Location, on_every_database};

use crate::fixture::{Fixture, assert_refused, id};

on_every_database!(
    a_requesters_token_may_have_expired_but_not_been_revoked,
    a_token_stands_for_its_user_until_it_expires,
    racing_revocations_hold_on_every_replica_and_are_recorded_once,
    last_use_is_stored_at_most_once_a_minute,
    tokens_are_listed_oldest_first_in_pages,
    a_bad_request_makes_no_token,
    a_malformed_id_is_answered_like_an_unknown_one,
);

async fn a_token_stands_for_its_user_until_it_expires(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let token = fixture.token().await;
    assert!(token.secret.starts_with("tg_") && id(&token).starts_with("tok_"));
    let answer = fixture.resolve(&token).await.unwrap();
    let caller = Caller {
        token_label: String::new(),
        workspace: "acme".into(),
        user: "editor".into(),
        admin: false,
        token_id: id(&token).into(),
        scope: Scope::Content.into(),
        surface: Surface::Mcp.into(),
        kind: toolgate_proto::TokenKind::Api.into(),
        ..Default::default()
    };
    assert_eq!((answer.context.unwrap().caller, answer.lease_ms), (Some(caller), 100));

    fixture.clock.advance(Duration::from_hours(30 * 24) - Duration::from_millis(40));
    assert_eq!(fixture.resolve(&token).await.unwrap().lease_ms, 40);
    fixture.clock.advance(Duration::from_millis(40));
    assert_refused(fixture.resolve(&token).await, Code::NotFound, "expired");
    assert_refused(call!(service, fixture, resolve_token).await, Code::NotFound, "unknown");
}

async fn racing_revocations_hold_on_every_replica_and_are_recorded_once(location: &Location) {
    let first = Fixture::acme(location).await;
    let second = first.replica().await;
    let (token, other) = (first.token().await, first.token().await);
    let elsewhere = call!(operator, first, revoke_token, workspace: "other", id: id(&token)).await;
    assert_refused(elsewhere, Code::NotFound, "token list");
    let pasted = call!(operator, first, revoke_token, id: &token.secret).await.unwrap_err();
    assert!(!pasted.message().contains(&token.secret));

    let revoke = async |here: &Fixture, there: &Fixture| {
        let revoked = call!(operator, here, revoke_token, id: id(&token)).await.unwrap().token.unwrap();
        assert_eq!(revoked.revoke_time, Some(here.clock.now().into()));
        assert_refused(there.resolve(&token).await, Code::NotFound, "revoked");
    };
    tokio::join!(revoke(&first, &second), revoke(&second, &first));
    assert_eq!(first.audit.actions("token.revoke").len(), 1);
    assert!(second.resolve(&other).await.is_ok());
}

async fn last_use_is_stored_at_most_once_a_minute(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let token = fixture.token().await;
    let last_use = async || call!(operator, fixture, list_tokens).await.unwrap().tokens[0].last_use_time;
    let start = fixture.clock.now();
    assert_eq!(last_use().await, None);
    for (pause, expected) in [(0, 0), (59, 0), (1, 60)] {
        fixture.clock.advance(Duration::from_secs(pause));
        let replica = fixture.replica().await;
        replica.resolve(&token).await.unwrap();
        replica.registry.drain().await;
        assert_eq!(last_use().await, Some((start + Duration::from_secs(expected)).into()));
    }
}

async fn tokens_are_listed_oldest_first_in_pages(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let made = [fixture.token().await, fixture.token().await, fixture.token().await].map(|made| made.token.unwrap());
    call!(operator, fixture, add_user, name: "admin").await.unwrap();
    call!(operator, fixture, create_token, user: "admin", scope: Scope::Full).await.unwrap();

    let first = call!(operator, fixture, list_tokens, user: "editor", page_size: 2u32).await.unwrap();
    let rest = call!(operator, fixture, list_tokens, user: "editor", page_token: &first.next_page_token).await.unwrap();
    assert_eq!((&first.tokens[..], &rest.tokens[..], &*rest.next_page_token), (&made[..2], &made[2..], ""));
    assert_eq!(call!(operator, fixture, list_tokens).await.unwrap().tokens.len(), 4);
    assert_refused(call!(operator, fixture, list_tokens, user: "nobody").await, Code::NotFound, "no user");
}

async fn a_bad_request_makes_no_token(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let read = Scope::Read;
    for (answer, words) in [
        (call!(operator, fixture, create_token, user: "editor").await, "scope"),
        (call!(operator, fixture, create_token, user: "editor", scope: 9).await, "scope"),
        (call!(operator, fixture, create_token, user: "editor", scope: read, surface: 9).await, "surface"),
        (call!(operator, fixture, create_token, user: "editor", scope: read, lifetime_seconds: u64::MAX).await, "days"),
        (call!(operator, fixture, create_token, user: "editor", scope: read, label: "a\nb").await, "U+000A"),
    ] {
        assert_refused(answer, Code::InvalidArgument, words);
    }
    assert_refused(
        call!(operator, fixture, create_token, user: "nobody", scope: read).await,
        Code::NotFound,
        "no user",
    );
    assert_eq!(call!(operator, fixture, list_tokens).await.unwrap().tokens, []);
}

async fn a_malformed_id_is_answered_like_an_unknown_one(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let session = &fixture.session("editor").await;
    for id in ["tok_1", &format!("tok_{:032}", 1), &format!("key_{:032}", 1)] {
        assert_refused(call!(operator, fixture, revoke_token, id: id).await, Code::NotFound, "no token");
        assert_refused(call!(operator, fixture, revoke_app_key, id: id).await, Code::NotFound, "no app key");
        assert_refused(with!(session, fixture, revoke_own_connection, id: id).await, Code::NotFound, "no connection");
        let resolve = async |name: &str| call!(service, fixture, resolve_user, name: name, token_id: id).await;
        assert_refused(resolve("editor").await, Code::FailedPrecondition, "not this user's");
        assert_refused(resolve("nobody").await, Code::NotFound, "no user");
    }
    assert_refused(call!(operator, fixture, revoke_token, id: "a\nb").await, Code::InvalidArgument, "U+000A");
}

async fn a_requesters_token_may_have_expired_but_not_been_revoked(location: &Location) {
    let fixture = Fixture::acme(location).await;
    call!(operator, fixture, add_user, name: "admin").await.unwrap();
    let token =
        call!(operator, fixture, create_token, user: "editor", scope: Scope::Full, label: "laptop").await.unwrap();
    let holder = fixture.resolve(&token).await.unwrap().context.unwrap();
    assert_eq!(holder.caller.as_ref().unwrap().token_label, "laptop");

    fixture.clock.advance(Duration::from_secs(31 * 24 * 3600));
    let requester = async |name: &str| call!(service, fixture, resolve_user, name: name, token_id: id(&token)).await;
    let made_by_nobody_else = toolgate_proto::CallerContext { token_maker: Some(String::new()), ..holder };
    assert_eq!(requester("editor").await.unwrap().context, Some(made_by_nobody_else));
    assert_refused(requester("admin").await, Code::FailedPrecondition, "not this user's");
    call!(operator, fixture, revoke_token, id: id(&token)).await.unwrap();
    assert_refused(requester("editor").await, Code::FailedPrecondition, "revoked");
}
