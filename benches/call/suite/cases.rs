//! The suite's cases. Unless one says otherwise, a person makes 1,000 calls and then the next takes over.

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use toolgate_proto::{Bearer, DecideActionRequest, Decision, GetOwnActionRequest, ListToolsRequest};

use super::{
    CONNECTIONS, Suite,
    client::Client,
    drive,
    sites::{PEOPLE, Site},
};
use crate::scale::with_tools;

const TURN: usize = 1000;
/// How many calls a user may have waiting.
const MOST_PARKED: usize = 100;
/// Of the app's answer.
const PAGE: &str = r#""structuredContent":{"id":42,"#;
const SUCCESS: &str = r#""isError":false"#;
const WORKSPACES: usize = 1000;

pub async fn read(client: &Client, number: usize) -> anyhow::Result<()> {
    client.call(number / TURN, "get_page", &json!({ "id": 42 }), PAGE).await.map(drop)
}

async fn read_as_the_next(client: &Client, number: usize) -> anyhow::Result<()> {
    read(client, number * TURN).await
}

pub async fn run(suite: &Suite<'_>) -> anyhow::Result<()> {
    calls(suite).await?;
    discovery(suite, &suite.small, "9 tools", None).await?;
    previews(suite).await?;
    approvals(suite).await?;
    // These come last, since they leave the callers exposed.
    let marked = [
        ("An untrusted read", "read_inbox", json!({ "id": 42 })),
        ("A write to a known destination, when exposed", "send", json!({ "title": "sales@acme.example" })),
    ];
    for (name, tool, arguments) in marked {
        let call = async |client: &Client, _| client.call(0, tool, &arguments, PAGE).await.map(drop);
        suite.repeat(&suite.small, (name, None), 1, call).await?;
    }
    large_installations(suite).await?;
    slow_app(suite).await
}

async fn calls(suite: &Suite<'_>) -> anyhow::Result<()> {
    let (site, page) = (&suite.small, json!({ "id": 42 }));
    let write = |sentences| json!({ "title": "Opening hours", "body": "We open at nine. ".repeat(sentences) });
    for (case, requests, tool, arguments, expected) in [
        (("A write", Some(1.5)), 1, "create_page", &write(1), PAGE),
        (("A read of 100 KB", None), 1, "get_large", &page, SUCCESS),
        (("A write of 100 KB", None), 1, "create_page", &write(6000), PAGE),
        (("A refusal", None), 0, "get_page", &json!({ "id": "a" }), "invalid_arguments"),
        (("A read with a rule", None), 1, "get_if", &page, PAGE),
        (("A read with a rule that reads", None), 2, "get_draft", &page, PAGE),
    ] {
        let call = async |client: &Client, n| client.call(n / TURN, tool, arguments, expected).await.map(drop);
        suite.repeat(site, case, requests, call).await?;
    }
    for (name, tool, arguments) in
        [("A read over gRPC", "get_page", &page), ("A write over gRPC", "create_page", &write(1))]
    {
        suite
            .repeat(site, (name, None), 1, async |client, n| client.call_over_grpc(n / TURN, tool, arguments).await)
            .await?;
    }
    suite.repeat(site, ("Each read by the next of 300 people", Some(1.25)), 1, read_as_the_next).await?;
    suite.repeat(site, ("A chat's first message", None), 0, async |client, n| client.chat(n, n).await.map(drop)).await
}

async fn discovery(suite: &Suite<'_>, site: &Site, size: &str, most: Option<f64>) -> anyhow::Result<()> {
    let list = async |client: &Client, n| client.list(n / TURN, "describe_capabilities").await.map(drop);
    suite.repeat(site, (&format!("`tools/list`, {size}"), most), 0, list).await?;
    let list_over_grpc = async |client: &Client, n| {
        let request = Bearer::new(&client.person(n / TURN)?.mcp)?.request(ListToolsRequest::default());
        ensure!(!client.gating().list_tools(request).await?.into_inner().tools.is_empty(), "no tool is listed");
        Ok(())
    };
    suite.repeat(site, (&format!("`ListTools` over gRPC, {size}"), most), 0, list_over_grpc).await?;
    for (tool, arguments, expected) in [
        ("describe_capabilities", json!({}), "toolCount"),
        ("search_tools", json!({ "query": "read a page" }), "get_page"),
        ("describe_tool", json!({ "name": "get_page" }), "inputSchema"),
    ] {
        let call = async |client: &Client, n| client.call(n / TURN, tool, &arguments, expected).await.map(drop);
        suite.repeat(site, (&format!("`{tool}`, {size}"), most), 0, call).await?;
    }
    Ok(())
}

async fn previews(suite: &Suite<'_>) -> anyhow::Result<()> {
    let (site, names @ [previewing, confirming]) = (&suite.small, ["A preview", "A confirmation"]);
    if !suite.wants(&names) {
        return Ok(());
    }
    let preview =
        async |client: &Client, n| client.call(n / TURN, "publish", &json!({ "id": n }), SUCCESS).await.map(drop);
    let count = suite.once(site, (previewing, Some(3.0)), (usize::MAX, 0), preview).await?;
    let confirm = async |client: &Client, n| {
        client.call(n / TURN, "publish", &json!({ "id": n, "confirm": true }), PAGE).await.map(drop)
    };
    suite.once(site, (confirming, Some(3.0)), (count, 1), confirm).await.map(drop)
}

async fn approvals(suite: &Suite<'_>) -> anyhow::Result<()> {
    let (site, names @ [parking, approving]) = (&suite.small, ["Parking", "An approval"]);
    if !suite.wants(&names) {
        return Ok(());
    }
    let parked = RefCell::new(Vec::new());
    let park = async |client: &Client, n| {
        let answer =
            client.call(n / MOST_PARKED, "park", &json!({ "id": n, "title": "Summer hours" }), SUCCESS).await?;
        parked.borrow_mut().push((n / MOST_PARKED, answer));
        Ok(())
    };
    let count = suite.once(site, (parking, Some(3.0)), (PEOPLE * MOST_PARKED, 0), park).await?;

    let (parked, cards) = (parked.into_inner(), RefCell::new(Vec::new()));
    let open_card = async |n| {
        let (person, answer): &(usize, String) = parked.get(n).context("no such call")?;
        let answer: Value = serde_json::from_str(answer)?;
        let id = answer.pointer("/result/_meta/toolgate~1actionId").and_then(Value::as_str).context("no id")?;
        let bearer = Bearer::new(&site.client.person(*person)?.assistant)?;
        let card = site.client.gating().get_own_action(bearer.request(GetOwnActionRequest { id: id.into() })).await?;
        cards.borrow_mut().push((bearer, card.into_inner().action.context("no card")?));
        Ok(())
    };
    drive(CONNECTIONS, count, Duration::MAX, open_card).await?;
    let cards = cards.into_inner();
    let approve = async |client: &Client, n: usize| {
        let (bearer, card) = cards.get(n).context("no such card")?;
        let (id, approval_token, decision) = (card.id.clone(), card.approval_token.clone(), Decision::Approve.into());
        let decision = bearer.request(DecideActionRequest { id, approval_token, decision, remember: false });
        ensure!(client.gating().decide_action(decision).await?.into_inner().carried_out, "it was not carried out");
        Ok(())
    };
    suite.once(site, (approving, Some(3.0)), (count, 1), approve).await.map(drop)
}

async fn large_installations(suite: &Suite<'_>) -> anyhow::Result<()> {
    let (plain, size) = (suite.upstream.manifest(), "10,000 tools");
    if suite.wants(&[size]) {
        let site = Site::start(&with_tools(&plain, 10_000), (1, 20), suite.is_separate).await?;
        suite.repeat(&site, (&format!("A read, {size}"), Some(1.25)), 1, read).await?;
        discovery(suite, &site, size, Some(3.0)).await?;
    }
    let name = "Each read in the next of 1,000 workspaces";
    if suite.wants(&[name]) {
        let site = Site::start(&plain, (WORKSPACES, 1), suite.is_separate).await?;
        drive(CONNECTIONS, WORKSPACES, Duration::MAX, async |n| read_as_the_next(&site.client, n).await).await?;
        suite.upstream.expect_calls(WORKSPACES)?;
        suite.repeat(&site, (name, Some(1.5)), 1, read_as_the_next).await?;
    }
    Ok(())
}

/// No call may be refused.
async fn slow_app(suite: &Suite<'_>) -> anyhow::Result<()> {
    const AT_ONCE: usize = 2 * PEOPLE;
    if suite.wants(&["A slow app"]) {
        let site = Site::start(
            &suite.upstream.manifest().replace("/pages/{id}", "/slow/{id}"),
            (1, PEOPLE),
            suite.is_separate,
        )
        .await?;
        let began = tokio::time::Instant::now();
        let calls =
            drive(AT_ONCE, usize::MAX, suite.duration, async |n| read_as_the_next(&site.client, n).await).await?;
        let rate = calls.len() as f64 / began.elapsed().as_secs_f64();
        suite.upstream.expect_calls(calls.len())?;
        println!(
            "\nA slow app, which takes 200 ms, with {AT_ONCE} calls open: {rate:.0} calls a second, and none refused."
        );
    }
    Ok(())
}
