//! A PostgreSQL and a Redis that take only TLS and a password, and that come up after the services.

use std::{
    fs,
    os::unix::fs::{MetadataExt, chown},
};

use super::LOOPBACK;
use crate::harness::{Authority, Certificate, Fixture, Service, Stack, StoreServer, eventually};

fn server_with(certificate: &Certificate) -> StoreServer {
    let server = StoreServer::new();
    let owner = server.path("").metadata().unwrap().uid();
    for (file, name) in [(&certificate.cert, "tls.crt"), (&certificate.key, "tls.key")] {
        fs::copy(file, server.path(name)).unwrap();
        chown(server.path(name), Some(owner), None).unwrap();
    }
    server
}

fn launch_postgres(server: &mut StoreServer, password: &str) {
    fs::write(server.path("password"), password).unwrap();
    let flags = "-D data -U postgres -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync";
    let made = server.command("initdb").args(flags.split(' ')).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    fs::write(server.path("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256\n").unwrap();
    let mut command = server.command("postgres");
    command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &server.port.address.port().to_string()]);
    command.args(["--ssl=on", "--ssl_cert_file=../tls.crt", "--ssl_key_file=../tls.key"]);
    command.args(["--fsync=off", "--dynamic_shared_memory_type=mmap"]);
    server.launch(command);
}

fn launch_redis(server: &mut StoreServer, password: &str) {
    let flags = "--bind 127.0.0.1 --port 0 --tls-cert-file tls.crt --tls-key-file tls.key --tls-auth-clients no";
    let mut command = server.command("redis-server");
    command.args(flags.split(' ')).args(["--save", "", "--requirepass", password]);
    command.args(["--tls-port", &server.port.address.port().to_string()]);
    server.launch(command);
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and openssl: run scripts/test"]
async fn services_wait_for_their_stores_and_exit_only_when_refused() {
    let (certificate, foreign) = (Authority::create().issue(LOOPBACK), Authority::create().issue(LOOPBACK));
    let (mut postgres, mut redis) = (server_with(&certificate), server_with(&certificate));
    let (password, ca) = (format!("{:x}", fastrand::u128(..)), certificate.ca.to_str().unwrap());
    let database = format!(
        "postgres://postgres:{password}@{}/postgres?sslmode=verify-full&sslrootcert={ca}",
        postgres.port.address
    );
    let cache = format!("rediss://:{password}@{}?ca_file={ca}", redis.port.address);

    let mut stack = Stack::launch_replicated(1, None, database.clone(), cache.clone());
    for &service in Service::ALL.iter().filter(|service| **service != Service::Gateway) {
        let waits = async || stack.process(service).log().contains("waiting for a store").then_some(());
        eventually(&format!("{service:?} waits"), waits).await;
    }
    launch_redis(&mut redis, &password);
    launch_postgres(&mut postgres, &password);
    stack.until_ready().await;
    let mut fixture = Fixture::on(stack, Fixture::PAGES).await;
    fixture.write().await.expect("ok");
    assert_eq!(fixture.trail().await, ["create_page auto_run"]);
    assert!(!fixture.stack.logs().contains(&password));

    for (service, variable, url) in
        [(Service::Audit, "TOOLGATE_DATABASE_URL", database), (Service::Ratelimit, "TOOLGATE_REDIS_URL", cache)]
    {
        let command = fixture.stack.process(service).command.clone().on_free_ports();
        for (wrong, cause) in [
            (url.replace(&password, "hunter2"), "password"),
            (url.replace(&format!(":{password}"), ""), "uthentication"),
            (url.replace(ca, foreign.ca.to_str().unwrap()), "certificate"),
            (url.replace(ca, "/absent.pem"), "No such file"),
        ] {
            let said = command.clone().env(variable, wrong).fails_with(&["cannot use", variable, cause]).await.stderr;
            assert!(said.lines().count() == 1 && !said.contains("hunter2") && !said.contains(&password), "{said}");
        }
    }
}
