//! `toolgate secrets init`.

use std::{fs, path::Path};

use serde_json::json;

use crate::harness::{Command, permissions, toolgate};

fn init(folder: &Path) -> Command {
    let stores = ["--database-url", "postgres://toolgate@db/toolgate", "--redis-url", "redis://cache"];
    toolgate(&["secrets", "init", "--json"]).args(&[folder]).args(&stores)
}

#[tokio::test]
async fn secrets_are_made_once_and_a_lost_key_is_never_made_anew() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("secrets");
    let names = ["master-key", "audit-key", "operator-token", "service-token", "database", "redis"];
    let read = |file: &str| fs::read_to_string(folder.join(file)).unwrap().trim().to_owned();
    let values = || names.map(|name| read(&format!("{name}/value")));

    let printed = init(&folder).ok().await;
    let first = values();
    assert_eq!(printed.json(), json!({ "made": names }));
    assert_eq!(super::set(first.iter().map(String::as_str)).len(), names.len());
    assert_eq!(permissions(&folder), 0o700);
    assert_eq!(read("database/url"), format!("postgres://toolgate:{}@db/toolgate", first[4]));
    assert_eq!(read("redis/url"), format!("redis://:{}@cache", first[5]));
    assert_eq!(init(&folder).ok().await.json(), json!({ "made": [] }));
    assert_eq!(values(), first);

    fs::remove_file(folder.join("service-token/value")).unwrap();
    assert_eq!(init(&folder).ok().await.json(), json!({ "made": ["service-token"] }));
    for key in ["audit-key/value", "master-key/value"] {
        fs::remove_file(folder.join(key)).unwrap();
        init(&folder).fails_with(&[key, "restore it"]).await;
        assert!(!folder.join(key).exists());
    }
}

#[tokio::test]
async fn a_folder_that_holds_other_files_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.txt"), "").unwrap();
    init(folder.path()).fails_with(&["notes.txt", "new or empty"]).await;
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
