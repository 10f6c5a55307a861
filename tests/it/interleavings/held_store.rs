//! Reaches behind gating into the store of held actions, to copy it, lose it and put an old copy back.

use redis::{AsyncCommands, Client, aio::MultiplexedConnection};
use secrecy::ExposeSecret;
use toolgate_gating::HeldIn;
use toolgate_keys::Keyring;
use toolgate_store::{Database, Location, Migration, Redis, testing::redis_url};

const PREFIX: &str = "toolgate:held:v1:";
const MIGRATIONS: &[Migration] =
    &[Migration { name: "held", sql: include_str!("../../../services/gating/migrations/1_held.sql") }];

/// Key, sealed value and, in SQL, the expiry.
pub type Contents = Vec<(String, Vec<u8>, i64)>;

pub enum HeldStore {
    Sql(Location, Database),
    /// Tests share Redis. This installation's keys are those that its keyring opens.
    Redis(Redis, MultiplexedConnection, Box<Keyring>),
}

impl HeldStore {
    pub async fn beside(location: &Location, keyring: Keyring) -> Self {
        match location {
            Location::Folder(_) => {
                Self::Sql(location.clone(), Database::open(location, "gating", MIGRATIONS).await.unwrap())
            }
            Location::Postgres(_) => {
                let url = redis_url();
                let direct = Client::open(url.expose_secret()).unwrap().get_multiplexed_async_connection().await;
                Self::Redis(Redis::connect(&url).await.unwrap(), direct.unwrap(), keyring.into())
            }
        }
    }

    pub fn held_in(&self) -> HeldIn {
        match self {
            Self::Sql(location, _) => HeldIn::Sql(location.clone()),
            Self::Redis(redis, ..) => HeldIn::Redis(redis.clone()),
        }
    }

    pub async fn contents(&self) -> Contents {
        match self {
            Self::Sql(_, database) => {
                sqlx::query_as("SELECT key, sealed, expires_at FROM held").fetch_all(database.reader()).await.unwrap()
            }
            Self::Redis(_, connection, keyring) => {
                let mut connection = connection.clone();
                let keys: Vec<String> = connection.keys(format!("{PREFIX}*")).await.unwrap();
                let mut reads = redis::pipe();
                reads.ping().ignore();
                keys.iter().for_each(|key| _ = reads.get(key));
                let values: Vec<Option<Vec<u8>>> = reads.query_async(&mut connection).await.unwrap();
                let all = keys.into_iter().zip(values).filter_map(|(key, sealed)| Some((key, sealed?, 0)));
                all.filter(|(key, sealed, _)| keyring.open_held(&key[PREFIX.len()..], sealed).is_ok()).collect()
            }
        }
    }

    pub async fn replace(&self, contents: Contents) {
        match self {
            Self::Sql(_, database) => {
                let mut change = database.begin().await.unwrap();
                sqlx::query("DELETE FROM held").execute(&mut *change).await.unwrap();
                for (key, sealed, expires_at) in contents {
                    let insert = sqlx::query("INSERT INTO held (key, sealed, expires_at) VALUES ($1, $2, $3)");
                    insert.bind(key).bind(sealed).bind(expires_at).execute(&mut *change).await.unwrap();
                }
                change.commit().await.unwrap();
            }
            Self::Redis(_, connection, _) => {
                let mut connection = connection.clone();
                for (key, ..) in self.contents().await {
                    let () = connection.del(key).await.unwrap();
                }
                for (key, sealed, _) in contents {
                    let () = connection.set_ex(key, sealed, 3600).await.unwrap();
                }
            }
        }
    }
}
