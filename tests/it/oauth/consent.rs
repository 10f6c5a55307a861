//! The consent page tells the truth.

use toolgate_proto::{self as pb, gating_service_server::GatingService};

use super::client::{CALLBACK, Client, between, link};
use crate::harness::{Fixture, Provider, Service, Stack, Topology, as_holder_of, on_every_topology};

on_every_topology!(
    the_page_names_exactly_the_tools_of_the_grant,
    the_person_picks_the_workspace_and_the_scope,
    only_the_person_raises_the_scope
);

const TOOLS: &str = "
edition: standard
tools:
  get_page: { title: Reading a page, domain: Pages, description: A., effect: read, request: { method: GET, path: /a } }
  list_media: { domain: Media, description: A., effect: read, request: { method: GET, path: /a } }
  read_settings: { description: A., effect: read, admin: true, request: { method: GET, path: /a } }
  read_reports: { description: A., effect: read, editions: [premium], request: { method: GET, path: /a } }
  save_draft: { title: Saving a draft, domain: Pages, description: A., effect: write, request: { method: POST, path: /a } }
  clear_cache: { description: A., effect: bulk, confirm: { exempt: It refills. }, request: { method: POST, path: /a } }
  publish_page: { domain: Pages, description: A., effect: publish, confirm: local, request: { method: POST, path: /a } }
  retag_pages: { domain: Pages, description: A., effect: bulk, confirm: route, request: { method: POST, path: /a } }
  delete_page: { domain: Pages, description: A., effect: delete, request: { method: DELETE, path: /a } }
  delete_media:
    { domain: Media, description: A., effect: delete, confirm: human, surfaces: [mcp], request: { method: DELETE, path: /a } }
";

fn named(html: &str) -> Vec<&str> {
    let mut names: Vec<_> = between(html, r#"<li title=""#, "\"").collect();
    names.sort();
    names
}

async fn the_page_names_exactly_the_tools_of_the_grant(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, TOOLS).await;
    stack.operate("user add admin --admin").await;
    let editor = Client::new(&stack.url(), stack.sign_in("editor").await, "Writer", CALLBACK).await;
    let admin = Client { cookie: stack.sign_in("admin").await, ..editor.clone() };
    let page = admin.ask_and_choose("full").await;
    for (list, tools) in [
        ("reads", &["describe_capabilities", "get_page", "list_media", "read_settings", "search_tools"][..]),
        ("changes", &["clear_cache", "save_draft"]),
        ("client-confirms", &["publish_page", "retag_pages"]),
        ("person-approves", &["delete_media"]),
    ] {
        assert_eq!(named(between(&page.body, &format!(r#"id="{list}""#), "</section>").next().unwrap()), tools);
    }

    let order = [
        "such as publishing or deleting",
        "changes with 5 tools:</strong> 2 at once, 2 after a preview that it confirms itself, 1 after your approval.",
        r#"id="changes""#,
        ">Saving a draft<",
        r#"id="person-approves""#,
        r#"id="reads""#,
        "Not you? Sign out",
        "Your account at app is not connected",
    ];
    assert!(order.map(|words| page.body.find(words).expect(words)).is_sorted());
    assert!(page.body.contains("&amp;next=%2Fauthorize%3Fresponse_type"), "{}", page.body);

    for change in ["read-only off", "tool disable list_media save_draft publish_page", "read-only on"] {
        stack.operate(change).await;
        for client in [&editor, &admin] {
            for scope in ["read", "content", "full"] {
                let page = client.follow(&client.ask("full", CALLBACK).await, scope).await;
                let tokens = client.connect(&page).await;
                assert_eq!(tokens.json["scope"], scope);
                assert_eq!(named(&page.body), client.mcp(&tokens).tool_names().await, "{scope} after {change}");
                assert_eq!(page.body.contains("Read-only mode is on"), change == "read-only on" && scope != "read");
                assert!(!page.body.contains("read_reports") && !page.body.contains("delete_page"));
            }
        }
    }
}

async fn only_the_person_raises_the_scope(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, TOOLS).await;
    let client = Client::new(&stack.url(), stack.sign_in("editor").await, "Writer", CALLBACK).await;
    let first = client.ask("read content full", CALLBACK).await;
    assert!(first.body.contains("It asked for <strong>full</strong>"), "{}", first.body);
    assert_eq!(client.connect(&first).await.json["scope"], "read");

    let raised = link(&first, "full");
    assert_eq!(client.connect(&client.open(&raised).await).await.json["scope"], "full");
    // A client can make up any URL, but not the link that this session's own page holds.
    let (unmarked, _) = raised.rsplit_once('.').unwrap();
    assert_eq!(client.connect(&client.open(unmarked).await).await.json["scope"], "read");
    let later = Client { cookie: stack.sign_in("editor").await, ..client };
    assert_eq!(later.connect(&later.open(&raised).await).await.json["scope"], "read");
}

/// `editor` is also in the workspace `archive`, which has 300 tools and comes first.
pub async fn in_two_workspaces(topology: Topology, provider: &Provider) -> Fixture {
    let fixture = Fixture::on(Stack::start_with(topology, |_, command| provider.configure(command)).await, TOOLS).await;
    fixture.stack.operate("user link editor --subject the-editor").await;
    let rest = "description: A., effect: read, request: { method: GET, path: /a }";
    let tools: String = (0..300).map(|n| format!("  get_{n}: {{ domain: Shelf {}, {rest} }}\n", n % 15 + 1)).collect();
    fixture.stack.apply(&Fixture::manifest("archive", &fixture.app.url, &format!("tools:\n{tools}"))).await;
    fixture.stack.operate("user add editor --subject the-editor --workspace archive").await;
    fixture
}

async fn the_person_picks_the_workspace_and_the_scope(topology: Topology) {
    let Fixture { stack, workspace, .. } = &in_two_workspaces(topology, &Provider::down()).await;
    let cookie = stack.sign_in(&format!("editor --workspace {workspace}")).await;
    let client = Client::new(&stack.url(), cookie, "<code>Writer</code>", CALLBACK).await;
    let page = client.ask("content", CALLBACK).await;
    assert!(page.body.contains("&lt;code&gt;Writer") && page.body.contains("<strong>127.0.0.1:5000</strong>"));
    assert!(!page.body.contains(">full</a>"));
    assert_eq!(client.press(&page, &[("allow", "full")]).await.status, 400);
    let elsewhere = Client { public_url: "https://page.test".into(), ..client.clone() };
    assert_eq!(elsewhere.press(&page, &[("allow", "read")]).await.status, 403);

    let page = client.follow(&client.follow(&page, "content").await, "archive").await;
    let tokens = client.connect(&page).await;
    assert_eq!((&tokens.json["scope"], named(&page.body).len()), (&"content".into(), 302));
    // So many tools are reached by search, and only gRPC lists them all.
    let all = pb::ListToolsRequest { all: true, ..Default::default() };
    let all = as_holder_of(tokens.json["access_token"].as_str().unwrap(), all);
    let listed = stack.grpc(Service::Gating).await.list_tools(all).await.unwrap().into_inner().tools;
    let mut callable: Vec<_> = listed.into_iter().map(|tool| tool.name).collect();
    callable.sort();
    assert_eq!(named(&page.body), callable);
}
