//! People, and the workspaces that keep them apart.

use tonic::Code;
use toolgate_proto::Scope;
use toolgate_rpc::Lifecycle;
use toolgate_store::{Location, on_every_database};

use crate::fixture::{Fixture, assert_refused, edited, manifest};

on_every_database!(
    names_are_checked_and_listed_in_order,
    disabling_stops_a_user_in_their_own_workspace_alone,
    an_empty_workspace_means_the_only_one,
    a_store_that_cannot_answer_is_unavailable,
);

async fn names_are_checked_and_listed_in_order(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let look_like_editor = ["editor\u{ad}", "editor\u{61c}", "editor\u{3164}", "editor\u{e0041}", "editor\u{202e}"];
    for name in ["", " editor", "(operator)", "a\0b", &"a".repeat(255)].into_iter().chain(look_like_editor) {
        assert_refused(call!(operator, fixture, add_user, name: name).await, Code::InvalidArgument, "a user's name");
    }
    assert_refused(
        call!(operator, fixture, add_user, name: "editor", admin: true).await,
        Code::AlreadyExists,
        "editor",
    );
    for name in ["édith", "o'x+ai@example.com", "Z"] {
        call!(operator, fixture, add_user, name: name, admin: true).await.unwrap();
    }
    let first = call!(operator, fixture, list_users, page_size: 2u32).await.unwrap();
    let rest = call!(operator, fixture, list_users, page_size: 2u32, page_token: &first.next_page_token).await.unwrap();
    let users: Vec<_> = first.users.iter().chain(&rest.users).map(|user| (&*user.name, user.admin)).collect();
    assert_eq!(users, [("Z", true), ("editor", false), ("o'x+ai@example.com", true), ("édith", true)]);
    assert_eq!(rest.next_page_token, "");
    call!(operator, fixture, add_user, name: "نرم\u{200c}افزار").await.unwrap();
}

async fn disabling_stops_a_user_in_their_own_workspace_alone(location: &Location) {
    let fixture = Fixture::acme(location).await;
    fixture.apply(&edited(manifest(), |manifest| manifest["workspace"] = "other".into())).await;
    call!(operator, fixture, add_user, workspace: "other", name: "editor", admin: true).await.unwrap();
    let theirs = call!(operator, fixture, create_token, workspace: "other", user: "editor", scope: Scope::Full);
    let (ours, theirs) = (fixture.token().await, theirs.await.unwrap());
    assert_eq!(call!(operator, fixture, list_tokens, workspace: "acme").await.unwrap().tokens.len(), 1);

    call!(operator, fixture, set_user_disabled, workspace: "acme", name: "editor", disabled: true).await.unwrap();
    assert_refused(fixture.resolve(&ours).await, Code::NotFound, "disabled");
    let by_name = call!(service, fixture, resolve_user, workspace: "acme", name: "editor").await;
    assert_refused(by_name, Code::FailedPrecondition, "disabled");
    let another = call!(operator, fixture, create_token, workspace: "acme", user: "editor", scope: Scope::Read).await;
    assert_refused(another, Code::FailedPrecondition, "disabled");
    assert!(fixture.resolve(&theirs).await.unwrap().context.unwrap().caller.unwrap().admin);

    call!(operator, fixture, set_user_disabled, workspace: "acme", name: "editor", disabled: false).await.unwrap();
    assert!(!fixture.resolve(&ours).await.unwrap().context.unwrap().caller.unwrap().admin);
}

async fn an_empty_workspace_means_the_only_one(location: &Location) {
    let fixture = Fixture::empty(location).await;
    assert_refused(call!(operator, fixture, list_users).await, Code::FailedPrecondition, "toolgate apply");
    fixture.apply(&manifest()).await;
    assert_refused(call!(service, fixture, resolve_user, name: "nobody").await, Code::NotFound, "`acme` has no user");
    assert_refused(call!(operator, fixture, list_users, workspace: "other").await, Code::NotFound, "no workspace");
    fixture.apply(&edited(manifest(), |manifest| manifest["workspace"] = "other".into())).await;
    assert_refused(call!(operator, fixture, list_users).await, Code::FailedPrecondition, "`acme`, `other`");
    assert_eq!(call!(operator, fixture, list_workspaces).await.unwrap().workspaces.len(), 2);
}

async fn a_store_that_cannot_answer_is_unavailable(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let token = fixture.token().await;
    fixture.registry.readiness().await.unwrap();
    fixture.registry.drain().await;
    fixture.registry.readiness().await.unwrap_err();
    assert_refused(fixture.resolve(&token).await, Code::Unavailable, "database cannot answer");
}
