//! Keys are made once, and not lost quietly.

use futures::future::join_all;
use toolgate_rpc::Lifecycle;
use toolgate_store::{Location, on_every_database, testing::Scratch};

use crate::fixture::{Fixture, database, master_key};

on_every_database!(a_wrong_master_key_stops_start_up_and_harms_nothing, data_with_no_keyring_stops_start_up);

async fn sealed_keyring(fixture: &Fixture) -> Vec<u8> {
    call!(service, fixture, get_keyring).await.unwrap().sealed_keyring
}

async fn a_wrong_master_key_stops_start_up_and_harms_nothing(location: &Location) {
    let fixture = Fixture::acme(location).await;
    let sealed = sealed_keyring(&fixture).await;
    fixture.registry.drain().await;
    let error = Fixture::with_key(location, "x").await.err().unwrap();
    assert!(error.to_string().contains("TOOLGATE_MASTER_KEY"), "{error}");
    assert_eq!(sealed_keyring(&fixture.replica().await).await, sealed);
}

async fn data_with_no_keyring_stops_start_up(location: &Location) {
    Fixture::acme(location).await.registry.drain().await;
    let database = database(location).await;
    sqlx::query("DELETE FROM keyring").execute(database.writer()).await.unwrap();
    for _ in 0..2 {
        let error = Fixture::with_key(location, "m").await.err().unwrap();
        assert!(error.to_string().contains("data but no keyring"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn replicas_that_start_together_share_one_keyring() {
    let scratch = Scratch::postgres().await;
    let replicas = join_all((0..4).map(|_| Fixture::empty(&scratch.location))).await;
    let keyrings = join_all(replicas.iter().map(sealed_keyring)).await;
    assert!(keyrings.iter().all(|sealed| *sealed == keyrings[0]));
    assert!(master_key("m").open_keyring(&keyrings[0]).is_ok());
}
