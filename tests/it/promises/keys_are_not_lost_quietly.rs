//! Over existing data, a wrong or missing master key stops start-up, and the right one still opens everything.

use std::fs;

use crate::harness::{Command, Process, Scene, Service, Topology, eventually, http, on_every_topology};

on_every_topology!(a_wrong_master_key_stops_start_up, a_missing_master_key_is_not_made_anew);

async fn refuses_to_start(process: &mut Process, command: Command) {
    let (right, logged) = (std::mem::replace(&mut process.command, command), process.log().len());
    process.launch();
    assert_eq!(process.exit_code().await, Some(1));
    let said = process.log().split_off(logged).to_lowercase();
    assert!(said.contains("master key") || said.contains("toolgate_master_key"), "{said}");
    process.command = right;
}

async fn public_keys(scene: &Scene) -> String {
    let request = || http().get(format!("{}/.well-known/jwks.json", scene.stack.url())).send();
    let answer = eventually("the gate answers", async || request().await.unwrap().error_for_status().ok()).await;
    answer.text().await.unwrap()
}

async fn a_wrong_master_key_stops_start_up(topology: Topology) {
    let mut scene = Scene::start(topology, Scene::PAGES).await;
    let keys = public_keys(&scene).await;
    for service in [Service::Registry, Service::Gating] {
        let process = scene.stack.process(service);
        let wrong = process.command.clone().env("TOOLGATE_MASTER_KEY", "another-key-of-more-than-32-characters");
        refuses_to_start(process, wrong).await;
        process.restart().await;
    }
    assert_eq!(public_keys(&scene).await, keys);
    scene.read().await.expect("ok");
}

async fn a_missing_master_key_is_not_made_anew(topology: Topology) {
    let mut scene = Scene::start(topology, Scene::PAGES).await;
    let (file, aside) = (scene.stack.data_folder().join("master-key"), scene.stack.file("aside", ""));
    let process = scene.stack.process(Service::Registry);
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
    scene.until_reads_work().await;
}
