//! A rotation leaves the old master key useless, and at no point leaves the data without a key.

use std::fs;

use toolgate_proto::{GetKeyringRequest, ResealKeyringRequest, registry_service_server::RegistryService};

use super::files;
use crate::harness::{Fixture, Service, Stack, Topology, as_holder_of, on_every_topology};

on_every_topology!(keys_from_the_environment_rotate_and_every_step_survives_a_restart);

const NEXT: &str = "the-next-master-key-of-32-characters-or-more";

async fn sealed_keyring(stack: &Stack) -> Vec<u8> {
    let request = as_holder_of(stack.setting("OPERATOR_TOKEN"), GetKeyringRequest {});
    stack.grpc(Service::Registry).await.get_keyring(request).await.unwrap().into_inner().sealed_keyring
}

/// Restarts the services that take the master key, and uses a stored credential.
async fn restart_with(fixture: &mut Fixture, key: &str, next: &str) {
    for service in [Service::Registry, Service::Gating] {
        fixture
            .stack
            .process(service)
            .set_env("TOOLGATE_MASTER_KEY", key)
            .set_env("TOOLGATE_NEXT_MASTER_KEY", next)
            .restart()
            .await;
    }
    fixture.until_reads_work().await;
}

async fn keys_from_the_environment_rotate_and_every_step_survives_a_restart(topology: Topology) {
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    let old = fixture.stack.setting("MASTER_KEY").to_owned();
    restart_with(&mut fixture, &old, NEXT).await;
    let rotate = fixture.stack.command(&["rotate-key"]);
    rotate.clone().fails_with(&["TOOLGATE_NEXT_MASTER_KEY"]).await;
    let rotate = rotate.env("TOOLGATE_MASTER_KEY", &old).env("TOOLGATE_NEXT_MASTER_KEY", NEXT);
    rotate.clone().env("TOOLGATE_MASTER_KEY", "w".repeat(32)).fails_with(&["not the one"]).await;
    rotate.clone().env("TOOLGATE_NEXT_MASTER_KEY", &old).fails_with(&["the same"]).await;
    let unproved =
        ResealKeyringRequest { sealed_keyring: vec![0; sealed_keyring(&fixture.stack).await.len()], proof: vec![] };
    let unproved = as_holder_of(fixture.stack.setting("OPERATOR_TOKEN"), unproved);
    let refusal = fixture.stack.grpc(Service::Registry).await.reseal_keyring(unproved).await.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::FailedPrecondition);

    rotate.clone().ok().await;
    rotate.ok().await;
    fixture.read().await.expect("ok");
    restart_with(&mut fixture, &old, NEXT).await;
    restart_with(&mut fixture, NEXT, "").await;
    assert_eq!(fixture.stack.audit("--tool master_key.rotate").await.len(), 1);
    for service in [Service::Gating, Service::Registry] {
        let process = fixture.stack.process(service);
        process.kill();
        process.command.clone().env("TOOLGATE_MASTER_KEY", &old).fails_with(&["master key is not the one"]).await;
    }
}

#[tokio::test]
async fn a_folder_keeps_nothing_that_its_old_key_opens() {
    let mut fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let (folder, old) = (fixture.stack.data_folder(), fixture.stack.setting("MASTER_KEY").to_owned());
    let old_seal = sealed_keyring(&fixture.stack).await;
    let holds = |part: &[u8]| files(&folder).values().any(|file| file.windows(part.len()).any(|found| found == part));
    assert!(holds(&old_seal[..32]));
    fixture.stack.operate("rotate-key").await;
    assert!(!holds(&old_seal[..32]) && !holds(&old_seal[old_seal.len() - 32..]) && !holds(old.as_bytes()));
    assert!(!folder.join("master-key.next").exists());
    fixture.read().await.expect("ok");
    restart_with(&mut fixture, "", "").await;
    assert_eq!(fixture.stack.audit("--tool master_key.rotate").await.len(), 1);
}

#[tokio::test]
async fn a_rotation_that_is_cut_short_serves_is_backed_up_and_finishes() {
    let mut fixture = Fixture::start(Topology::Embedded, Fixture::PAGES).await;
    let (folder, old) = (fixture.stack.data_folder(), fixture.stack.setting("MASTER_KEY").to_owned());
    let (file, next_file) = (folder.join("master-key"), folder.join("master-key.next"));
    // Cut short before the registry has resealed the keyring with the new key.
    fs::write(&next_file, NEXT).unwrap();
    restart_with(&mut fixture, "", "").await;
    fixture.stack.operate("rotate-key").await;
    // Cut short after the reseal, and before the new key's file replaces the old one's.
    fs::rename(&file, &next_file).unwrap();
    fs::write(&file, old).unwrap();
    let backup = fixture.stack.back_up().await;
    fixture.stack.restore(&backup).await;
    fixture.read().await.expect("ok");
    fixture.stack.operate("rotate-key").await;
    assert_eq!(fs::read_to_string(file).unwrap().trim(), NEXT);
    restart_with(&mut fixture, "", "").await;
}
