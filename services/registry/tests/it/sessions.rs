//! Sign-in links, the sessions that they make, and what a session manages.

use std::time::Duration;

use serde_json::json;
use tonic::{Code, Status};
use toolgate_proto::{CreateTokenResponse, Scope, Surface, TokenKind};
use toolgate_rpc::Lifecycle;
use toolgate_store::{Location, on_every_database};

use crate::{
    audit_stand_in::Health,
    fixture::{Fixture, assert_refused, database, edited, id, manifest, until},
};

on_every_database!(
    a_link_works_once_on_any_replica_and_not_after_its_time,
    a_session_lasts_twelve_hours_and_is_then_swept,
    a_user_has_at_most_twenty_sessions,
    signing_out_ends_the_session_and_both_are_recorded,
    links_are_limited_by_address,
    a_made_up_link_is_refused_without_the_database,
    a_user_who_is_unlinked_during_a_sign_in_gets_no_session,
    an_administrator_manages_their_own_workspace_alone,
    a_member_manages_only_what_is_their_own,
);

async fn a_link_works_once_on_any_replica_and_not_after_its_time(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let (replica, code) = (fixture.replica().await, fixture.link("editor").await);
    let (first, second) = tokio::join!(fixture.redeem(&code, ""), replica.redeem(&code, ""));
    assert!(first.is_ok() != second.is_ok(), "{first:?} {second:?}");

    let late = fixture.link("editor").await;
    fixture.clock.advance(Duration::from_mins(15));
    assert_refused(fixture.redeem(&late, "").await, Code::FailedPrecondition, "expired");
    let stopped = fixture.link("editor").await;
    call!(operator, fixture, set_user_disabled, name: "editor", disabled: true).await.unwrap();
    assert_refused(fixture.redeem(&stopped, "").await, Code::FailedPrecondition, "link");
    assert_refused(
        call!(operator, fixture, create_sign_in_link, user: "editor").await,
        Code::FailedPrecondition,
        "disabled",
    );
    let long = call!(operator, fixture, create_sign_in_link, user: "editor", lifetime_seconds: u64::MAX).await;
    assert_refused(long, Code::InvalidArgument, "24 hours");
}

async fn a_session_lasts_twelve_hours_and_is_then_swept(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let bearer = fixture.session("editor").await;
    fixture.clock.advance(Duration::from_hours(12) - Duration::from_millis(1));
    let caller = with!(&bearer, fixture, get_session).await.unwrap().caller.unwrap();
    assert_eq!(
        (caller.kind(), caller.scope(), caller.surface()),
        (TokenKind::Session, Scope::Full, Surface::Assistant)
    );
    assert_eq!(call!(operator, fixture, list_tokens).await.unwrap().tokens, []);
    fixture.clock.advance(Duration::from_millis(1));
    assert_refused(with!(&bearer, fixture, get_session).await, Code::Unauthenticated, "sign in");
    fixture.clock.advance(Duration::from_hours(1));
    fixture.until_swept(&caller.token_id).await;
}

async fn a_user_has_at_most_twenty_sessions(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let mut bearers = Vec::new();
    for _ in 0..21 {
        bearers.push(fixture.session("editor").await);
    }
    for (age, bearer) in bearers.iter().enumerate() {
        assert_eq!(with!(bearer, fixture, get_session).await.is_ok(), age > 0, "{age}");
    }
}

async fn signing_out_ends_the_session_and_both_are_recorded(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let (bearer, elsewhere) = (fixture.session("editor").await, fixture.session("editor").await);
    with!(&bearer, fixture, sign_out).await.unwrap();
    assert_refused(with!(&bearer, fixture, get_session).await, Code::Unauthenticated, "sign in");
    with!(&elsewhere, fixture, get_session).await.unwrap();
    let users = |kind| fixture.audit.actions(kind).into_iter().map(|action| action.user).collect::<Vec<_>>();
    assert_eq!([users("session.start"), users("session.end")], [vec!["editor"; 2], vec!["editor"]]);
}

async fn links_are_limited_by_address(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let code = fixture.link("editor").await;
    for host in 0..60 {
        assert_refused(fixture.redeem("wrong", &format!("2001:db8::{host}")).await, Code::FailedPrecondition, "link");
    }
    assert_refused(fixture.redeem(&code, "2001:db8::ffff").await, Code::ResourceExhausted, "again in 60 s");
    fixture.redeem(&code, "2001:db8:0:1::1").await.unwrap();
}

async fn a_made_up_link_is_refused_without_the_database(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let code = fixture.link("editor").await;
    fixture.registry.drain().await;
    assert_refused(fixture.redeem(&code.replace("tgl_", "tgl_x"), "").await, Code::FailedPrecondition, "link");
    assert_refused(fixture.redeem(&code, "").await, Code::Unavailable, "database");
}

async fn a_user_who_is_unlinked_during_a_sign_in_gets_no_session(location: &Location) {
    let (fixture, database) = (Fixture::acme(location).await, database(location).await);
    for workspace in ["other", "third"] {
        fixture.apply(&edited(manifest(), |manifest| manifest["workspace"] = json!(workspace))).await;
        call!(operator, fixture, add_user, workspace: workspace, name: "editor").await.unwrap();
    }
    let link_all = sqlx::query("UPDATE users SET issuer = 'https://id.test', subject = 'one person'");
    link_all.execute(database.writer()).await.unwrap();
    let code = fixture.link("editor").await;

    // The sign-in waits for audit after its first workspace, and the unlinking falls in that wait.
    fixture.audit.set(Health::Hung);
    let (bearer, ()) = tokio::join!(fixture.redeem(&code, ""), async {
        let sessions = || sqlx::query("SELECT 1 FROM tokens").fetch_all(database.reader());
        until(async || !sessions().await.unwrap().is_empty()).await;
        fixture.audit.set(Health::Up);
        call!(operator, fixture, set_user_subject, workspace: "other", name: "editor").await.unwrap();
    });
    let bearer = &bearer.unwrap();
    assert_eq!(with!(bearer, fixture, get_session).await.unwrap().workspaces, ["acme", "third"]);
}

async fn an_administrator_manages_their_own_workspace_alone(location: &Location) {
    let fixture = Fixture::acme(location).await;
    fixture.apply(&edited(manifest(), |manifest| manifest["workspace"] = json!("other"))).await;
    for workspace in ["acme", "other"] {
        call!(operator, fixture, add_user, workspace: workspace, name: "admin", admin: true).await.unwrap();
    }
    let foreign =
        call!(operator, fixture, create_token, workspace: "other", user: "admin", scope: Scope::Read).await.unwrap();
    let admin = &fixture.session("admin").await;

    assert_eq!(with!(admin, fixture, get_session).await.unwrap().workspaces, ["acme"]);
    assert_refused(
        with!(&admin.replace(".acme", ".other"), fixture, get_session).await,
        Code::Unauthenticated,
        "sign in",
    );
    assert_refused(with!(admin, fixture, list_users, workspace: "other").await, Code::NotFound, "no workspace");
    assert_refused(with!(admin, fixture, set_read_only, workspace: "other").await, Code::NotFound, "no workspace");
    assert_refused(with!(admin, fixture, revoke_token, id: id(&foreign)).await, Code::NotFound, "no token");

    with!(admin, fixture, set_read_only, read_only: true).await.unwrap();
    assert!(fixture.catalog().await.read_only);
    assert_eq!(fixture.audit.actions("read_only.on")[0].user, "admin");
    let create = async |user: &str, surface: Surface| -> Result<CreateTokenResponse, Status> {
        with!(admin, fixture, create_token, user: user, scope: Scope::Full, surface: surface).await
    };
    create("editor", Surface::Mcp).await.unwrap();
    assert_refused(create("editor", Surface::Assistant).await, Code::PermissionDenied, "mcp surface");
    let own = create("admin", Surface::Assistant).await.unwrap();
    assert_refused(with!(&own.secret, fixture, list_users).await, Code::Unauthenticated, "session");

    call!(operator, fixture, set_user_role, workspace: "acme", name: "admin", admin: false).await.unwrap();
    assert_refused(with!(admin, fixture, set_read_only).await, Code::PermissionDenied, "administrator");
}

async fn a_member_manages_only_what_is_their_own(location: &Location) {
    let fixture = Fixture::acme(location).await;
    call!(operator, fixture, add_user, name: "admin", admin: true).await.unwrap();
    let others = call!(operator, fixture, create_token, user: "admin", scope: Scope::Read).await.unwrap();
    let (own, editor) = (fixture.token().await, &fixture.session("editor").await);

    assert_refused(with!(editor, fixture, list_tokens).await, Code::PermissionDenied, "administrator");
    assert_eq!(with!(editor, fixture, list_own_connections).await.unwrap().tokens, [own.token.clone().unwrap()]);
    assert_refused(
        with!(editor, fixture, revoke_own_connection, id: id(&others)).await,
        Code::NotFound,
        "no connection",
    );
    with!(editor, fixture, revoke_own_connection, id: id(&own)).await.unwrap();
    assert_refused(fixture.resolve(&own).await, Code::NotFound, "revoked");
    assert_eq!(with!(editor, fixture, list_own_connections).await.unwrap().tokens, []);

    let stored = async || {
        let listed = with!(editor, fixture, list_own_credentials).await.unwrap().credentials;
        listed.iter().map(|own| format!("{} {} {}", own.upstream, own.origin, own.stored)).collect::<Vec<_>>()
    };
    with!(editor, fixture, set_own_credential, upstream: "cms", credential: "mine").await.unwrap();
    assert_eq!(stored().await, ["cms https://cms.test true", "wiki https://wiki.test false"]);
    with!(editor, fixture, set_own_credential, upstream: "cms", remove: true).await.unwrap();
    assert_eq!(stored().await[0], "cms https://cms.test false");
}
