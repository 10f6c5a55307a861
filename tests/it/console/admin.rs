//! The administrators' pages for tools, read-only mode and tokens.

use reqwest::Method;
use serde_json::json;

use super::{MARKUP, MARKUP_AS_TEXT, Visitor, labelled_token};
use crate::harness::{Answer, Fixture, Mcp, Topology, on_every_topology};

on_every_topology!(
    a_switch_holds_for_the_next_call_and_is_logged_under_its_administrator,
    tools_are_searched_and_paged_and_follow_the_manifest,
    a_token_is_shown_once_listed_and_revoked,
    another_workspaces_administrator_sees_and_changes_nothing,
);

const TOOLS: &str = "/console/tools";
const SWITCH: &str = "/console/tools/switch";
const TOKENS: &str = "/console/tokens";

pub async fn administrator(fixture: &Fixture) -> Visitor {
    fixture.stack.operate("user add admin --admin").await;
    Visitor::sign_in(&fixture.stack, "admin").await
}

/// Each piece of `page` that lies between `before` and the next double quote.
pub fn quoted_after(page: &str, before: &str) -> Vec<String> {
    page.split(before).skip(1).map(|rest| rest.split('"').next().unwrap().replace("&amp;", "&")).collect()
}

fn order<'a>(user: &'a str, surface: &'a str) -> [(&'a str, &'a str); 5] {
    [("user", user), ("label", MARKUP), ("scope", "read"), ("surface", surface), ("days", "7")]
}

async fn a_switch_holds_for_the_next_call_and_is_logged_under_its_administrator(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let admin = administrator(&fixture).await;
    for (on, outcome) in [("false", "disabled"), ("true", "ok")] {
        let page = admin.submit(SWITCH, &[("name", "create_page"), ("on", on)]).await;
        assert!(page.contains(&format!(r#"aria-checked="{on}" aria-label="create_page" autofocus"#)), "{page}");
        fixture.write().await.expect(outcome);
    }
    for (on, words, outcome) in [("true", "mode is on", "read_only"), ("false", "mode is off", "ok")] {
        assert!(admin.submit("/console/read-only", &[("on", on)]).await.contains(words));
        fixture.write().await.expect(outcome);
        fixture.read().await.expect("ok");
    }
    assert_eq!(admin.post(SWITCH, &[("name", "no_such_tool"), ("on", "true")]).await.status, 404);

    let changes = fixture.stack.audit("--user admin").await;
    let kinds = changes.iter().filter_map(|change| change["tool"].as_str());
    let kinds: Vec<_> = kinds.filter(|kind| kind.starts_with("tool") || kind.starts_with("read_only")).collect();
    assert_eq!(kinds, ["tool.disable", "tool.enable", "read_only.on", "read_only.off"]);
}

async fn tools_are_searched_and_paged_and_follow_the_manifest(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let admin = administrator(&fixture).await;
    let switches = r#"name="name" value=""#;
    let listed = async |query: &str| quoted_after(&admin.page(&format!("{TOOLS}?{query}")).await, switches);
    assert_eq!(listed("").await, ["get_page", "create_page"]);

    let read = |n| {
        format!(
            "  t{n}: {{ description: Item {n}., domain: D{}, effect: read, request: {{ method: GET, path: /a }} }}\n",
            n % 2
        )
    };
    let exempt = format!(
        "  purge: {{ description: '{MARKUP}', domain: '{MARKUP}', effect: bulk, confirm: {{ exempt: 'Only a cache {MARKUP}' }}, \
         request: {{ method: POST, path: /purge }} }}"
    );
    let tools = format!("tools:\n{}{exempt}", (0..120).map(read).collect::<String>());
    fixture.stack.apply(&Fixture::manifest(&fixture.workspace, &fixture.app.url, &tools)).await;
    let first = admin.page(TOOLS).await;
    assert!(first.contains(&format!("Only a cache {MARKUP_AS_TEXT}")) && !first.contains(MARKUP), "{first}");
    let second = admin.page(&quoted_after(&first, r#"rel="next" href=""#)[0]).await;
    let by_domain = (0..120).step_by(2).chain((1..120).step_by(2)).map(|n| format!("t{n}"));
    let expected: Vec<_> = std::iter::once("purge".into()).chain(by_domain).collect();
    assert_eq!([first, second].map(|page| quoted_after(&page, switches)), [&expected[..100], &expected[100..]]);

    assert_eq!(listed("page=99").await, expected[100..]);
    assert_eq!(listed("search=ITEM+11&domain=D0").await, ["t110", "t112", "t114", "t116", "t118"]);
    for only in ["off", "high", "exempt"] {
        assert_eq!(listed(&format!("only={only}")).await, ["purge"]);
    }
}

async fn a_token_is_shown_once_listed_and_revoked(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let admin = administrator(&fixture).await;
    for refused in [order("nobody", "mcp"), order("editor", "assistant"), order("editor", "other")] {
        let Answer { status, body, .. } = admin.post(TOKENS, &refused).await;
        assert!(status == 400 && body.contains(MARKUP_AS_TEXT) && !body.contains(MARKUP), "{status} {body}");
    }
    let made = admin.post(TOKENS, &order("editor", "mcp")).await;
    assert_eq!(made.status, 303);
    let courier = made.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let location = made.headers["location"].to_str().unwrap();
    let arrive =
        async |visitor: &Visitor| Answer::to(visitor.request(Method::GET, location).header("cookie", courier)).await;
    let shown = arrive(&admin).await;
    let clearing = shown.headers["set-cookie"].to_str().unwrap();
    assert!(clearing.starts_with("toolgate_new_token=;") && clearing.contains("Max-Age=0"), "{clearing}");
    let secret = format!("tg_{}", quoted_after(&shown.body, r#"value="tg_"#)[0]);
    assert!(!arrive(&Visitor::sign_in(&fixture.stack, "admin").await).await.body.contains(&secret));
    let reloaded = admin.page(location).await;
    assert!(!reloaded.contains(&secret) && !fixture.stack.logs().contains(&secret));
    assert!(reloaded.contains(MARKUP_AS_TEXT) && reloaded.contains("in 7 days") && !reloaded.contains(MARKUP));

    let mcp = Mcp::new(&fixture.stack.url(), &secret);
    let read = async || mcp.call("get_page", json!({ "id": "1" })).await;
    read().await.expect("ok");
    assert!(!mcp.tool_names().await.contains(&"create_page".into()));
    let newest_first = quoted_after(&reloaded, r#"action="/console/tokens/"#);
    assert!(newest_first.len() == 2 && newest_first[1].starts_with(&fixture.token.id), "{newest_first:?}");
    let page = admin.submit(&format!("{TOKENS}/{}", newest_first[0]), &[]).await;
    assert!(page.contains(">revoked<") && page.matches(r#"data-label="Expires"><time"#).count() == 1, "{page}");
    read().await.expect("http 401");

    for _ in 0..49 {
        assert_eq!(admin.post(TOKENS, &order("admin", "assistant")).await.status, 303);
    }
    let first = admin.page(TOKENS).await;
    let older = admin.page(&quoted_after(&first, r#"rel="next" href=""#)[0]).await;
    assert!(!first.contains(&fixture.token.id) && older.contains(&fixture.token.id));
    assert_eq!(quoted_after(&older, r#"action="/console/tokens/"#).len(), 1);
    assert!(admin.page(&format!("{TOKENS}?user=editor")).await.contains(&fixture.token.id));
}

async fn another_workspaces_administrator_sees_and_changes_nothing(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let Fixture { stack, app, workspace, .. } = &fixture;
    let token = labelled_token(stack, "Theirs").await;
    fixture.read().await.expect("ok");
    let action = stack.audit("--user editor").await[0]["id"].as_str().unwrap().to_owned();
    stack.apply(&Fixture::manifest("other", &app.url, super::TOOLS)).await;
    stack.operate("user add admin --admin --workspace other").await;
    let outsider = Visitor::sign_in(stack, "admin --workspace other").await;

    for path in [TOOLS, TOKENS, "/console/audit"] {
        let own = outsider.page(path).await;
        assert!(!["get_page", &token.id, &action].iter().any(|theirs| own.contains(theirs)), "{own}");
        assert_eq!(outsider.get(&format!("{path}?workspace={workspace}")).await.status, 404);
    }
    for query in [String::new(), format!("?workspace={workspace}")] {
        assert_eq!(outsider.get(&format!("/console/audit/{action}{query}")).await.status, 404);
        assert_eq!(outsider.post(&format!("{TOKENS}/{}/revoke{query}", token.id), &[]).await.status, 404);
        assert_eq!(
            outsider.post(&format!("{SWITCH}{query}"), &[("name", "create_page"), ("on", "false")]).await.status,
            404
        );
        assert!(outsider.post(&format!("{TOKENS}{query}"), &order("editor", "mcp")).await.status >= 400);
        outsider.post(&format!("/console/read-only{query}"), &[("on", "true")]).await;
    }
    stack.mcp(&token).call("create_page", json!({ "title": "Hello" })).await.expect("ok");
}
