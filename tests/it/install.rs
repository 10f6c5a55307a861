//! A newcomer's first minutes: installing toolgate, running the demo, and pasting what it prints.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::{
    first_minute::{client, welcome},
    harness::{Fixture, Process, Service, Stack, Topology, demo, http, toolgate},
};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// Pastes the line that holds `words` into a shell in another folder.
fn paste(welcome: &str, words: &str) -> String {
    let line = welcome.lines().find(|line| line.contains(words)).unwrap();
    let mut shell = std::process::Command::new("sh");
    succeed(shell.args(["-c", line]).current_dir("/").env_clear().env("PATH", env::var_os("PATH").unwrap()))
}

fn succeed(command: &mut std::process::Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

async fn assert_works(demo: &Process) {
    let welcome = welcome(demo);
    assert!(client(&welcome).tool_names().await.contains(&"create_page_from_markdown".into()));
    assert!(paste(&welcome, " call search_pages").contains(r#""section":"blog""#));
    assert!(paste(&welcome, " audit list").contains("search_pages"));
    let site = welcome.lines().find_map(|line| line.strip_prefix("The CMS's public site: ")).unwrap();
    assert_eq!(http().get(site).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_second_demo_keeps_the_switches_and_replaces_the_tokens() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("the editor's $data");
    let operate = async |args| toolgate(args).env("TOOLGATE_DATA", &data).ok().await;
    let mut demo = Process::start("demo", demo(&data)).await;
    assert_works(&demo).await;
    let writes = ["create_page_from_markdown", "update_page_body", "add_menu_item", "update_user", "publish_page"];
    let writes_on = async |demo: &Process| {
        let listed = client(&welcome(demo)).tool_names().await;
        writes.map(|tool| listed.contains(&tool.into()))
    };
    assert_eq!(writes_on(&demo).await, [true; 5]);
    assert!(!welcome(&demo).contains("Switched off"));
    operate(&["tool", "disable", "add_menu_item"]).await;
    operate(&["token", "create", "--user", "editor", "--scope", "read"]).await;
    operate(&["user", "disable", "admin"]).await;
    assert_eq!(demo.stop().await, Some(0));

    demo.restart().await;
    assert_works(&demo).await;
    assert!(welcome(&demo).contains("Switched off: add_menu_item.\n"));
    assert_eq!(writes_on(&demo).await[..4], [true, true, false, true]);
    let tokens = operate(&["token", "list", "--json"]).await.json_lines();
    let states: Vec<_> = tokens.iter().map(|token| &token["state"]).collect();
    assert_eq!(states, ["revoked", "revoked", "revoked", "live", "live"]);
}

#[tokio::test]
async fn a_real_server_on_the_demos_folder_revokes_its_tokens() {
    let folder = tempfile::tempdir().unwrap();
    Process::start("demo", demo(folder.path())).await.kill();
    let here = |args| toolgate(args).on_free_ports().env("TOOLGATE_DATA", folder.path());
    let server = Process::start("serve all", here(&["serve", "all"])).await;
    assert!(server.log().contains("toolgate workspace remove demo"));
    let tokens = here(&["token", "list", "--json"]).ok().await.json_lines();
    assert!(!tokens.is_empty() && tokens.iter().all(|token| token["state"] == "revoked"), "{tokens:?}");
}

#[tokio::test]
async fn the_demo_leaves_someone_elses_workspace_of_that_name_alone() {
    let mut stack = Stack::start(Topology::Embedded).await;
    stack.apply(&Fixture::manifest("demo", "http://app.invalid", Fixture::PAGES)).await;
    stack.process(Service::Registry).stop().await;
    demo(&stack.data_folder()).fails_with(&["already has a workspace called demo"]).await;
}

#[tokio::test]
#[ignore = "needs cargo and git, and builds twice: run scripts/test --on-demand"]
async fn on_demand_installed_from_the_path_or_from_git_the_demo_runs_outside_the_checkout() {
    let git_url = format!("file://{}", commit_working_tree().display());
    for source in [&["--path", CHECKOUT][..], &["--git", &git_url, "toolgate"]] {
        let root = tempfile::tempdir().unwrap();
        install(source, root.path());
        let command = demo(&root.path().join("data")).program(root.path().join("bin/toolgate"));
        assert_works(&Process::start("the installed demo", command).await).await;
    }
}

/// A repository of the files as they are now, so that the test does not depend on what has been committed.
fn commit_working_tree() -> PathBuf {
    let repository = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install.git");
    fs::remove_dir_all(&repository).ok();
    succeed(std::process::Command::new("git").args(["init", "--quiet", "--bare"]).arg(&repository));
    for line in ["add --all", "-c user.name=test -c user.email=test@invalid commit --no-gpg-sign --no-verify -m test"] {
        let mut git = std::process::Command::new("git");
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", CHECKOUT).env_remove("GIT_INDEX_FILE");
        succeed(git.args(line.split(' ')).current_dir(CHECKOUT));
    }
    repository
}

/// A debug build in this build's own target directory, so that the dependencies need not be built again.
fn install(source: &[&str], root: &Path) {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["install", "--debug", "--locked", "--root"]).arg(root).args(source);
    // Installing moves the binary out of its target folder, so only the intermediate files are shared with the tests.
    cargo.arg("--target-dir").arg(root.join("target")).env("CARGO_BUILD_BUILD_DIR", target);
    // Cargo sets these for a test, and a build script that watches one would run again.
    for (name, _) in
        env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    succeed(&mut cargo);
}
