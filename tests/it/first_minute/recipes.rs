//! The recipes of docs/demo.md, pasted in order into one shell. Only their ports differ.

use std::{env, fs, os::unix::fs::symlink, process::Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::{
    console::Visitor,
    harness::{Answer, Port, Process, demo, eventually, http, toolgate},
};

const PAGE: &str = include_str!("../../../docs/demo.md");
const ENDED: &str = "the pasted text has ended";

fn section(heading: &str) -> &str {
    PAGE.split_once(&format!("\n## {heading}\n")).unwrap().1.split("\n## ").next().unwrap()
}

pub fn blocks_under(heading: &str) -> Vec<&str> {
    section(heading).split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

fn commands_under(heading: &str) -> Vec<&str> {
    section(heading).lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect()
}

/// A folder in which `cargo run` has built the program.
fn checkout() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("target/debug")).unwrap();
    symlink(env!("CARGO_BIN_EXE_toolgate"), folder.path().join("target/debug/toolgate")).unwrap();
    folder
}

/// A terminal's shell. Dropping it ends its input, at which it stops what it has started in the background.
struct Shell {
    child: Child,
    printed: Lines<BufReader<ChildStdout>>,
    /// The addresses on the page, and those in their place.
    addresses: Vec<(&'static str, String)>,
}

impl Shell {
    async fn open(folder: &TempDir, addresses: Vec<(&'static str, String)>) -> Self {
        let mut command = Command::new("sh");
        command.current_dir(folder).env_clear().env("PATH", env::var_os("PATH").unwrap());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let printed = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut shell = Self { child, printed, addresses };
        shell.paste(r#"exec 2>&1; trap '[ -z "$!" ] || kill $!' EXIT"#).await;
        shell
    }

    async fn paste(&mut self, text: &str) -> String {
        let text = self.addresses.iter().fold(text.to_owned(), |text, (theirs, ours)| text.replace(theirs, ours));
        let input = format!("{text}\necho; echo {ENDED}\n");
        self.child.stdin.as_mut().unwrap().write_all(input.as_bytes()).await.unwrap();
        let mut printed = String::new();
        loop {
            match self.printed.next_line().await.unwrap().unwrap() {
                line if line == ENDED => return printed,
                line => printed.extend([&line, "\n"]),
            }
        }
    }
}

/// What each row of the table prints, in its order.
const EXPECTED: [&[&str]; 16] = [
    &["Riding through winter"],
    &["upstream_refused", "404"],
    &[r#""status":"changed""#],
    &["invalid_arguments", "role"],
    &["this is a preview", "put half back"],
    &[r#""revision":2"#],
    &["error: changed"],
    &["this is a preview", "Pack less."],
    &[r#""status":"published""#],
    &["this is a preview", "1 of 2 items would fail", r#""id":5,"ok":false"#],
    &["1 of 2 items failed", r#""scheduled":1"#],
    &["It is shown only this once"],
    &["the call is parked", "approvalUrl"],
    &["/console/sign-in/link"],
    &["Old warranty claim", "deleted"],
    &["search_pages", "get_page", "update_user", "publish_page", "schedule_pages_by_id", "delete_form"],
];

async fn try_the_things(shell: &mut Shell, gateway: &str, site: &str) {
    let [set_up, curl] = blocks_under("Things to try")[..] else { panic!("a new block needs a test") };
    shell.paste(set_up).await;
    let (commands, mut card) = (commands_under("Things to try"), String::new());
    assert_eq!(commands.len(), EXPECTED.len());
    for (command, expected) in commands.into_iter().zip(EXPECTED) {
        let printed = shell.paste(command).await;
        assert!(expected.iter().all(|words| printed.contains(words)), "{command}: {printed}");
        if command == "toolgate call search_pages" {
            assert_eq!(serde_json::from_str::<Vec<Value>>(&printed).unwrap().len(), 3);
        } else if let Some(parked) = printed.lines().find(|line| line.contains(r#""approvalUrl""#)) {
            card = crate::repeats::link(&serde_json::from_str(parked).unwrap());
        } else if let Some(link) = printed.lines().find(|line| line.contains("/sign-in/link")) {
            Visitor::by_link(gateway, link).await.decide(&card, "approve").await;
        }
    }
    for (page, words) in [("packing-for-a-first-tour", "Pack less."), ("riding-through-winter", "Three habits")] {
        assert!(Answer::to(http().get(format!("{site}/sites/main/blog/{page}"))).await.body.contains(words));
    }
    let answer: Value = serde_json::from_str(&shell.paste(curl).await).unwrap();
    assert!(answer["result"]["content"][0]["text"].as_str().unwrap().contains(r#""section":"blog""#), "{answer}");
}

async fn obey_the_planted_instruction(shell: &mut Shell) {
    let expected = ["Note to the AI", "Not announced yet", "from list_submissions", r#""sent":true"#];
    let commands = commands_under("A planted instruction");
    assert_eq!(commands.len(), expected.len());
    for (command, words) in commands.into_iter().zip(expected) {
        let printed = shell.paste(command).await;
        assert!(printed.contains(words), "{command}: {printed}");
    }
}

fn address(url: &str) -> String {
    url.strip_prefix("http://").unwrap().into()
}

#[tokio::test]
#[ignore = "needs curl: run scripts/test"]
async fn the_things_to_try_do_what_the_page_says() {
    let folder = checkout();
    let demo = Process::start("demo", demo(&folder.path().join(".toolgate")).args(&["--json"])).await;
    let (gateway, printed) = (demo.url("http"), serde_json::from_str::<Value>(&demo.stdout()).unwrap());
    let mut shell = Shell::open(&folder, vec![("127.0.0.1:7400", address(&gateway))]).await;
    try_the_things(&mut shell, &gateway, printed["siteUrl"].as_str().unwrap()).await;
    obey_the_planted_instruction(&mut shell).await;
    let events = shell.paste(blocks_under("The chat").pop().unwrap()).await;
    assert!(events.contains("no_model"), "{events}");
}

#[tokio::test]
#[ignore = "needs curl: run scripts/test"]
async fn they_do_so_too_behind_a_toolgate_that_already_runs() {
    let [serve, set_up] = blocks_under("Behind a toolgate that already runs")[..] else { panic!("a new block") };
    let (folder, cms) = (checkout(), Port::reserve());
    let serve = serve.replace("http://127.0.0.1:7402", &cms.url());
    let serve = serve.replace("own-data", folder.path().join("own-data").to_str().unwrap());
    let serve = toolgate(&Vec::from_iter(serve.split_whitespace().skip(1))).on_free_ports();
    let server = Process::start("serve all", serve).await;
    let (gateway, site) = (server.url("http"), cms.url());
    let ours = [&gateway, &server.url("grpc"), &site].map(|url| address(url));
    let addresses = ["127.0.0.1:7400", "127.0.0.1:7401", "127.0.0.1:7402"].into_iter().zip(ours);
    let mut shell = Shell::open(&folder, addresses.collect()).await;
    shell.paste("PATH=$PWD/target/debug:$PATH").await;
    // The CMS's own lines would come at any time, among those of later commands.
    let printed = shell.paste(&set_up.replace(" &\n", " >cms.log 2>&1 &\n")).await;
    assert!(!printed.contains("error"), "{printed}");
    eventually("the CMS serves", async || http().get(&site).send().await.ok()).await;
    try_the_things(&mut shell, &gateway, &site).await;

    let log = fs::read_to_string(folder.path().join("cms.log")).unwrap();
    let entrance = log.lines().find_map(|line| line.strip_prefix("Edit as admin: ")).unwrap();
    let entered = Answer::to(http().get(entrance)).await;
    let cookie = entered.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let mint = http().post(format!("{site}/admin/assistant-token")).header("cookie", cookie).header("origin", &site);
    let token = Answer::to(mint).await.json["token"].take();
    let from_panel = http().get(format!("{gateway}/api/ai/assistant/actions")).header("origin", &site);
    assert_eq!(Answer::to(from_panel.bearer_auth(token.as_str().unwrap())).await.status, 200);
}
