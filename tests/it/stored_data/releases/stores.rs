//! Copying the contents of each store into a fixture, and back out of it.

use std::{collections::BTreeMap, fs, path::Path};

use redis::AsyncCommands;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::harness::{RedisServer, output_of};

const DUMP: &str = "postgres.sql";
const REDIS_VALUES: &str = "redis.json";

/// Leaves out a data folder's `.gitignore`, which would keep the copy out of the repository.
pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".gitignore") {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

pub async fn save_postgres(url: &str, folder: &Path) {
    let dump = output_of(Command::new("pg_dump").args(["--no-owner", "--no-privileges", url])).await;
    fs::write(folder.join(DUMP), dump).unwrap();
}

pub async fn load_postgres(url: &str, folder: &Path) {
    let flags = ["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname", url, "--file"];
    output_of(Command::new("psql").args(flags).arg(folder.join(DUMP))).await;
}

/// Redis's own dump format would tie a fixture to the versions of Redis that read it.
#[derive(Deserialize, Serialize)]
struct Entry {
    time_to_live_ms: i64,
    value: RedisValue,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum RedisValue {
    Hex(String),
    List(Vec<String>),
}

pub async fn save_redis(server: &RedisServer, folder: &Path) {
    let (mut redis, mut entries) = (server.connect().await.unwrap(), BTreeMap::new());
    let keys: Vec<String> = redis.keys("*").await.unwrap();
    for key in keys {
        let value = match redis.key_type::<_, String>(&key).await.unwrap().as_str() {
            "string" => RedisValue::Hex(hex::encode(redis.get::<_, Vec<u8>>(&key).await.unwrap())),
            "list" => RedisValue::List(redis.lrange(&key, 0, -1).await.unwrap()),
            other => panic!("{key} is a {other}, which a fixture cannot hold yet"),
        };
        let time_to_live_ms = redis.pttl(&key).await.unwrap();
        entries.insert(key, Entry { time_to_live_ms, value });
    }
    fs::write(folder.join(REDIS_VALUES), serde_json::to_string_pretty(&entries).unwrap() + "\n").unwrap();
}

pub async fn load_redis(server: &RedisServer, folder: &Path) {
    let entries: BTreeMap<String, Entry> =
        serde_json::from_slice(&fs::read(folder.join(REDIS_VALUES)).unwrap()).unwrap();
    let mut writes = redis::pipe();
    for (key, Entry { time_to_live_ms, value }) in entries {
        match value {
            RedisValue::Hex(bytes) => writes.set(&key, hex::decode(bytes).unwrap()),
            RedisValue::List(items) => writes.rpush(&key, items),
        };
        writes.pexpire(&key, time_to_live_ms);
    }
    writes.exec_async(&mut server.connect().await.unwrap()).await.unwrap();
}
