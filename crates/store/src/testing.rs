//! Throwaway stores for tests, and the macro that runs one contract suite on every back end.
#![expect(clippy::expect_used, reason = "a test that cannot get its store must fail")]

use secrecy::{ExposeSecret, SecretString};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::broadcast,
};

use crate::location::Location;

/// An empty database that nothing else uses.
pub struct Scratch {
    pub location: Location,
    _folder: Option<TempDir>,
}

impl Scratch {
    pub async fn sqlite() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        Self { location: Location::Folder(folder.path().into()), _folder: Some(folder) }
    }

    pub async fn postgres() -> Self {
        Self { location: Location::Postgres(new_postgres_database().await.into()), _folder: None }
    }

    /// The same PostgreSQL database through a relay. A fault strikes the connections that exist at that moment.
    pub async fn relayed(&self) -> (Location, broadcast::Sender<Fault>) {
        let url = match &self.location {
            Location::Postgres(url) => url::Url::parse(url.expose_secret()).ok(),
            Location::Folder(_) => None,
        };
        let mut url = url.expect("a PostgreSQL URL");
        let server = url.socket_addrs(|| Some(5432)).expect("the server's address");
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        url.set_host(Some("127.0.0.1")).expect("a URL with a host");
        url.set_port(listener.local_addr().ok().map(|address| address.port())).expect("a URL with a port");
        let faults = broadcast::Sender::new(1);
        let source = faults.clone();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut server = TcpStream::connect(server.as_slice()).await.expect("the test PostgreSQL");
                let mut faults = source.subscribe();
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        fault = faults.recv() => if fault == Ok(Fault::Silence) { std::future::pending().await },
                        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
                    }
                });
            }
        });
        (Location::Postgres(String::from(url).into()), faults)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Cut,
    Silence,
}

/// Creates a database on the throwaway server, and gives its URL.
pub async fn new_postgres_database() -> String {
    let server =
        std::env::var("TOOLGATE_TEST_DATABASE_URL").expect("TOOLGATE_TEST_DATABASE_URL, which scripts/test sets");
    let name = format!("test_{:x}", rand::random::<u64>());
    let mut connection = PgConnection::connect(&server).await.expect("the test PostgreSQL");
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}"))).execute(&mut connection).await.expect("a database");
    let mut url = url::Url::parse(&server).expect("a PostgreSQL URL");
    url.set_path(&name);
    url.into()
}

/// The throwaway Redis. Tests share it, so each uses keys of its own.
pub fn redis_url() -> SecretString {
    std::env::var("TOOLGATE_TEST_REDIS_URL").expect("TOOLGATE_TEST_REDIS_URL, which scripts/test sets").into()
}

/// Makes tests `sqlite::CASE` and `postgres::CASE` of each `async fn CASE(location: &Location)`.
#[macro_export]
macro_rules! on_every_database {
    ($($case:ident),+ $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $case() {
                super::$case(&$crate::testing::Scratch::sqlite().await.location).await
            }
        )+}
        mod postgres {$(
            #[tokio::test]
            #[ignore = "needs PostgreSQL: run scripts/test"]
            async fn $case() {
                super::$case(&$crate::testing::Scratch::postgres().await.location).await
            }
        )+}
    };
}
