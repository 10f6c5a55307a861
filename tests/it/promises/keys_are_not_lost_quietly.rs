//! Over existing data, a wrong or missing master key stops start-up, and the right one still opens everything.

use std::fs;

use crate::harness::{Command, Fixture, Process, Service, Topology, eventually, http, on_every_topology};

on_every_topology!(a_wrong_master_key_stops_start_up, a_missing_master_key_is_not_made_anew);

async fn refuses_to_start(process: &mut Process, command: Command) {
    let (right, logged) = (std::mem::replace(&mut process.command, command), process.log().len());
    process.launch();
    assert_eq!(process.exit_code().await, Some(1));
    let said = process.log().split_off(logged).to_lowercase();
    assert!(said.contains("master key") || said.contains("toolgate_master_key"), "{said}");
    process.command = right;
}

async fn public_keys(fixture: &Fixture) -> String {
    let request = || http().get(format!("{}/.well-known/jwks.json", fixture.stack.url())).send();
    let answer = eventually("the gate answers", async || request().await.unwrap().error_for_status().ok()).await;
    answer.text().await.unwrap()
}

async fn a_wrong_master_key_stops_start_up(topology: Topology) {
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    let keys = public_keys(&fixture).await;
    for service in [Service::Registry, Service::Gating] {
        let process = fixture.stack.process(service);
        let wrong = process.command.clone().env("TOOLGATE_MASTER_KEY", "another-key-of-more-than-32-characters");
        refuses_to_start(process, wrong).await;
        process.restart().await;
    }
    assert_eq!(public_keys(&fixture).await, keys);
    fixture.read().await.expect("ok");
}

async fn a_missing_master_key_is_not_made_anew(topology: Topology) {
    let mut fixture = Fixture::start(topology, Fixture::PAGES).await;
    let (file, aside) = (fixture.stack.data_folder().join("master-key"), fixture.stack.file("aside", ""));
    let process = fixture.stack.process(Service::Registry);
    let without = process.command.clone().without_env("TOOLGATE_MASTER_KEY");
    match topology {
        Topology::Separate => refuses_to_start(process, without).await,
        Topology::Embedded => {
            fs::rename(&file, &aside).unwrap();
            refuses_to_start(process, without).await;
            assert!(!file.exists());
            fs::rename(&aside, &file).unwrap();
        }
    }
    process.restart().await;
    fixture.until_reads_work().await;
}
