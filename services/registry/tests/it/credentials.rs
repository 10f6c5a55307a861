//! Stored credentials are sealed for one origin, and no secret is kept in plain text.

use std::fs;

use secrecy::ExposeSecret;
use tonic::Code;
use toolgate_keys::CredentialSlot;
use toolgate_store::{Location, on_every_database, testing::Scratch};

use crate::{
    audit_stand_in::Health,
    fixture::{Fixture, assert_refused, edited, id, manifest, master_key},
};

on_every_database!(a_credential_stays_bound_to_the_origin_it_was_stored_for, an_unusable_credential_is_refused);

async fn a_credential_stays_bound_to_the_origin_it_was_stored_for(location: &Location) {
    let fixture = Fixture::acme(location).await;
    for (upstream, text) in [("wiki", "editor:pass word"), ("cms", "older"), ("cms", "newer")] {
        call!(operator, fixture, set_credential, user: "editor", upstream: upstream, credential: text).await.unwrap();
    }
    fixture
        .apply(&edited(manifest(), |manifest| manifest["upstreams"]["cms"]["url"] = "https://new.test".into()))
        .await;
    let user = call!(operator, fixture, list_users).await.unwrap().users.remove(0);
    assert_eq!([user.credentials, user.stale_credentials], [["wiki"], ["cms"]]);

    let by_token = fixture.resolve(&fixture.token().await).await.unwrap().context.unwrap();
    let by_name = call!(service, fixture, resolve_user, name: "editor").await.unwrap().context.unwrap();
    assert_eq!((by_token.credentials.len(), by_name.credentials.len()), (2, 2));
    let stored = by_token.credentials.iter().find(|stored| stored.upstream == "cms").unwrap();
    let sealed_keyring = call!(service, fixture, get_keyring).await.unwrap().sealed_keyring;
    let keyring = master_key("m").open_keyring(&sealed_keyring).unwrap();
    let slot = CredentialSlot { workspace: "acme", user: "editor", upstream: "cms", origin: "https://cms.test" };
    assert_eq!(stored.origin, slot.origin);
    assert_eq!(keyring.open_credential(slot, &stored.sealed).unwrap().expose_secret(), "newer");
}

async fn an_unusable_credential_is_refused(location: &Location) {
    let fixture = Fixture::acme(location).await;
    for (upstream, text, code, words) in [
        ("cms", "", Code::InvalidArgument, "empty"),
        ("cms", "  ", Code::InvalidArgument, "empty"),
        ("cms", "one\r\ntwo", Code::InvalidArgument, "line break"),
        ("cms", &"x".repeat(20_000), Code::InvalidArgument, "16 KiB"),
        ("wiki", "password", Code::InvalidArgument, "name:password"),
        ("shop", "secret", Code::FailedPrecondition, "takes no stored credential"),
        ("blog", "secret", Code::NotFound, "it has `cms`, `wiki`, `shop`"),
    ] {
        let answer =
            call!(operator, fixture, set_credential, user: "editor", upstream: upstream, credential: text).await;
        assert_refused(answer, code, words);
    }
    assert!(call!(operator, fixture, list_users).await.unwrap().users[0].credentials.is_empty());
}

#[tokio::test]
async fn the_files_hold_no_token_or_credential() {
    let scratch = Scratch::sqlite().await;
    let fixture = Fixture::acme(&scratch.location).await;
    // With audit down, the records of these changes are in the files too.
    fixture.audit.set(Health::Down);
    let (token, credential) = (fixture.token().await, "a-password-for-the-app");
    call!(operator, fixture, set_credential, user: "editor", upstream: "cms", credential: credential).await.unwrap();

    let Location::Folder(folder) = &scratch.location else { panic!("SQLite lives in a folder") };
    let bytes: Vec<_> =
        fs::read_dir(folder).unwrap().flat_map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains(id(&token)) && text.contains("user.credential"));
    assert!(!text.contains(&token.secret["tg_".len()..]) && !text.contains(credential));
}
