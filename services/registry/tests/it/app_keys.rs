//! App keys, and the tokens that they mint.

use std::time::Duration;

use serde_json::json;
use tonic::Code;
use toolgate_proto::{Scope, Surface, TokenKind};
use toolgate_store::{Location, on_every_database};

use crate::fixture::{Fixture, assert_refused, edited, manifest};

on_every_database!(
    a_minted_token_is_short_lived_unlisted_and_swept,
    revoking_a_key_ends_its_tokens_even_one_minted_meanwhile,
    a_key_mints_only_for_enabled_users_of_its_workspace_and_not_too_often,
);

async fn a_minted_token_is_short_lived_unlisted_and_swept(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let key = call!(operator, fixture, create_app_key, label: "CMS").await.unwrap().secret;
    let token = with!(&key, fixture, mint_assistant_token, user: "editor").await.unwrap().token;
    fixture.clock.advance(Duration::from_mins(15) - Duration::from_millis(1));
    let caller = fixture.holder(&token).await.unwrap();
    assert_eq!((caller.kind(), caller.surface(), caller.scope()), (TokenKind::App, Surface::Assistant, Scope::Full));
    assert_eq!(caller.token_label, "CMS");
    assert_eq!(call!(operator, fixture, list_tokens).await.unwrap().tokens, []);
    assert_refused(with!(&token, fixture, get_session).await, Code::Unauthenticated, "session");
    assert_refused(fixture.holder(&key).await, Code::NotFound, "unknown");

    fixture.clock.advance(Duration::from_millis(1));
    assert_refused(fixture.holder(&token).await, Code::NotFound, "expired");
    fixture.clock.advance(Duration::from_hours(1));
    fixture.until_swept(&caller.token_id).await;
}

async fn revoking_a_key_ends_its_tokens_even_one_minted_meanwhile(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let key = call!(operator, fixture, create_app_key).await.unwrap();
    let mint = async || with!(&key.secret, fixture, mint_assistant_token, user: "editor").await;
    let before = mint().await.unwrap();
    let (meanwhile, revoked) =
        tokio::join!(mint(), call!(operator, fixture, revoke_app_key, id: &key.app_key.as_ref().unwrap().id));
    for minted in meanwhile.into_iter().chain([before]) {
        assert_refused(fixture.holder(&minted.token).await, Code::NotFound, "revoked");
    }
    assert_refused(mint().await, Code::Unauthenticated, "app key");
    assert_eq!(call!(operator, fixture, list_app_keys).await.unwrap().app_keys, [revoked.unwrap().app_key.unwrap()]);
}

async fn a_key_mints_only_for_enabled_users_of_its_workspace_and_not_too_often(location: &Location) {
    let fixture = Fixture::acme(location).await;
    fixture.apply(&edited(manifest(), |manifest| manifest["workspace"] = json!("other"))).await;
    call!(operator, fixture, add_user, workspace: "other", name: "admin").await.unwrap();
    let key = &call!(operator, fixture, create_app_key, workspace: "acme").await.unwrap().secret;
    let mint = async |user: &str, seconds: u64| {
        with!(key, fixture, mint_assistant_token, user: user, lifetime_seconds: seconds).await
    };
    assert_refused(mint("admin", 0).await, Code::NotFound, "no user");
    assert_refused(mint("editor", 3601).await, Code::InvalidArgument, "an hour");
    mint("editor", 3600).await.unwrap();
    call!(operator, fixture, set_user_disabled, workspace: "acme", name: "editor", disabled: true).await.unwrap();
    for _ in 1..60 {
        assert_refused(mint("editor", 0).await, Code::FailedPrecondition, "disabled");
    }
    assert_refused(mint("editor", 0).await, Code::ResourceExhausted, "too many tokens");
}
