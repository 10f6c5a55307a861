//! How often the right tool is found among those of an imported app. docs/mcp.md has the figures that these print.

use std::fs::read_to_string;

use serde_json::{Value, json};

use super::search;
use crate::harness::{Answer, Host, Mcp, Stack, Topology, http, toolgate};

/// An app imported from its document, with every tool on.
struct Imported {
    _stack: Stack,
    mcp: Mcp,
    tools: Value,
}

/// The percentages of requests whose right tool comes first, and within the first five.
#[derive(Debug)]
struct Score {
    first: usize,
    within_five: usize,
}

impl Imported {
    async fn from(document: String) -> Self {
        let stack = Stack::start(Topology::Embedded).await;
        let file = stack.file("api.json", document);
        let import = toolgate(&["import", "openapi", &file, "--url", "https://app.test"]).ok().await;
        let mut manifest: Value = serde_saphyr::from_str(&import.stdout).unwrap();
        manifest["limits"] = json!({ "calls_per_minute": 100_000 });
        stack.operator().await.apply_and_enable(manifest.to_string()).await;
        stack.operate("user add editor").await;
        let mcp = stack.mcp(&stack.token("--user editor --scope full").await);
        Self { _stack: stack, mcp, tools: manifest["tools"].take() }
    }

    /// Takes each request with the tools that answer it, of which any is a hit.
    async fn score(&self, name: &str, requests: &[(&str, Vec<&str>)]) -> Score {
        let (mut first, mut within_five) = (0, 0);
        for (request, right) in requests {
            let place = search(&self.mcp, request, 5).await.iter().position(|tool| right.contains(&tool.as_str()));
            first += usize::from(place == Some(0));
            within_five += usize::from(place.is_some());
        }
        let percent = |hits: usize| (100.0 * hits as f64 / requests.len() as f64).round() as usize;
        println!("{name}: of {}, {first} first and {within_five} within five", requests.len());
        Score { first: percent(first), within_five: percent(within_five) }
    }
}

#[tokio::test]
#[ignore = "needs ../shared: run scripts/test --shared"]
async fn shared_data_restbench_is_searched_at_least_as_well_as_by_plain_bm25() {
    let read = |file| read_to_string(format!("{}/../shared/tool-search/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    for (name, first, within_five) in [("tmdb", 42, 73), ("spotify", 58, 96)] {
        let app = Imported::from(read(format!("{name}_oas.json"))).await;
        let queries: Vec<Value> = serde_json::from_str(&read(format!("{name}.json"))).unwrap();
        let answering = |query: &Value| {
            let routes = query["solution"].as_array().unwrap().iter().map(|route| route.as_str().unwrap().trim());
            let answers = |tool: &Value| routes.clone().any(|route| tool["imported"]["operation"] == route);
            let tools = app.tools.as_object().unwrap().iter();
            tools.filter(|(_, tool)| answers(tool)).map(|(name, _)| name.as_str()).collect()
        };
        let requests = Vec::from_iter(queries.iter().map(|it| (it["query"].as_str().unwrap(), answering(it))));
        let score = app.score(name, &requests).await;
        assert!(score.first >= first && score.within_five >= within_five, "{name}: {score:?}");
    }
}

#[tokio::test]
#[ignore = "needs Gitea: run scripts/test"]
async fn plain_requests_find_the_tools_of_an_imported_gitea() {
    let gitea = Host::start("gitea");
    let app = Imported::from(Answer::to(http().get(gitea.facts["spec_url"].as_str().unwrap())).await.body).await;
    // The goal is 80% within five. The fresh requests miss it, and are kept from getting worse.
    for (name, lines, least) in [
        ("tuned", include_str!("gitea-tuned.txt"), 80),
        ("indirect", include_str!("gitea-indirect.txt"), 80),
        ("held out", include_str!("gitea-held-out.txt"), 80),
        ("fresh", include_str!("gitea-fresh.txt"), 60),
    ] {
        // An indented line continues the one before it.
        let lines = lines.replace("\n  ", " ");
        let lines = lines.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_once(" => ").unwrap());
        let requests = Vec::from_iter(lines.map(|(request, tools)| (request, Vec::from_iter(tools.split(' ')))));
        for tool in requests.iter().flat_map(|(_, tools)| tools) {
            assert!(app.tools.get(tool).is_some(), "{tool} was not imported");
        }
        let score = app.score(name, &requests).await;
        assert!(score.within_five >= least, "{name}: {score:?}");
    }

    for (query, first) in [("close an issue", "issueEditIssue"), ("delete an issue", "issueDelete")] {
        assert_eq!(search(&app.mcp, query, 1).await, [first]);
    }
    for verb in ["", "close", "finish", "show", "change", "archive", "hide", "stop", "don't delete"] {
        for thing in ["issue", "repository", "branch", "comment", "label", "avatar", "release", "stopwatch", "topic"] {
            let first = search(&app.mcp, &format!("{verb} the {thing}"), 1).await.remove(0);
            assert_ne!(app.tools[&first]["effect"], "delete", "{verb} the {thing}: {first}");
        }
    }
}
