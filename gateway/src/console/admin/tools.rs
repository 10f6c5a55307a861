//! Every tool with its switch, by domain, and the workspace's read-only mode.

use std::collections::BTreeSet;

use axum::{
    Form,
    extract::{Query, State},
};
use maud::{Markup, html};
use serde::Deserialize;
use toolgate_proto::{self as pb, Named, Risk, Surface, ToolSwitch};

use super::controls::{options, workspace_field};
use crate::console::{
    Access, Admin, Console, Error, Outcome, Page, Person, Route, Tone, badge, empty, visible, words::figure,
};

pub const PATH: &str = "/console/tools";
const SWITCH: &str = "/console/tools/switch";
const READ_ONLY: &str = "/console/read-only";
const PAGE_SIZE: usize = 100;
/// For a value that only a newer registry knows. The page still opens, since it holds the switches that stop calls.
const UNKNOWN_CONFIRMATION: &str = "Not known to this version of the console";
const KINDS: [(&str, &str); 5] =
    [("", "All tools"), ("on", "Switched on"), ("off", "Switched off"), ("high", "High risk"), ("exempt", "Exempt")];

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(PATH, Access::Admin, list),
        Route::post(SWITCH, Access::Admin, switch),
        Route::post(READ_ONLY, Access::Admin, set_read_only),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    search: String,
    domain: String,
    only: String,
    page: usize,
    /// The tool just switched, which gets the focus back.
    switched: String,
}

impl View {
    fn link(&self, person: &Person, path: &str, page: usize, switched: &str) -> String {
        let (Self { search, domain, only, .. }, page) = (self, page.to_string());
        let view = [("search", &**search), ("domain", domain), ("only", only), ("page", &page), ("switched", switched)];
        person.link_with(path, &view)
    }

    /// The tools that match, by domain, with those that have none at the end.
    fn select<'a>(&self, tools: &'a [ToolSwitch]) -> Vec<&'a ToolSwitch> {
        let search = self.search.trim().to_lowercase();
        let is_found = |tool: &&ToolSwitch| {
            let texts = [&tool.name, &tool.title, &tool.domain, &tool.description];
            search.is_empty() || texts.iter().any(|text| text.to_lowercase().contains(&search))
        };
        let is_wanted = |tool: &&ToolSwitch| match self.only.as_str() {
            "on" => tool.enabled,
            "off" => !tool.enabled,
            "high" => tool.risk() == Risk::High,
            "exempt" => tool.confirm == "exempt",
            _ => true,
        };
        let in_domain = tools.iter().filter(|tool| self.domain.is_empty() || tool.domain == self.domain);
        let mut found: Vec<_> = in_domain.filter(is_wanted).filter(is_found).collect();
        found.sort_by_key(|tool| (tool.domain.is_empty(), &tool.domain));
        found
    }
}

async fn list(State(console): State<Console>, admin: Admin, Query(view): Query<View>) -> Result<Page, Error> {
    let request = admin.bearer.request(pb::ListToolSwitchesRequest { workspace: admin.caller.workspace.clone() });
    let pb::ListToolSwitchesResponse { workspace, tools } =
        console.registry.list_tool_switches(request).await?.into_inner();
    let read_only = workspace.is_some_and(|workspace| workspace.read_only);
    let found = view.select(&tools);
    let pages = found.len().div_ceil(PAGE_SIZE).max(1);
    let page = view.page.clamp(1, pages);
    let shown = found.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default();
    let switched_on = tools.iter().filter(|tool| tool.enabled).count();
    let switch = view.link(&admin, SWITCH, page, "");
    let body = html! {
        h1 { "Tools" }
        p.lead {
            (figure(switched_on as u64)) " of " (figure(tools.len() as u64)) " switched on. "
            "A change holds from the next call, and is logged under your name."
        }
        (read_only_switch(read_only, &view.link(&admin, READ_ONLY, page, "")))
        (filters(&admin, &view, &tools))
        @if tools.is_empty() {
            (empty("This workspace has no tools yet.", html! {
                "An operator imports an app's routes with " code { "toolgate import" } ", and loads them with "
                code { "toolgate apply" } "."
            }))
        } @else if shown.is_empty() {
            (empty("No tool matches.", html! {
                "Try other words, or " a href=(admin.link(PATH)) { "show all tools" } "."
            }))
        }
        @for group in shown.chunk_by(|a, b| a.domain == b.domain) {
            @let domain = group.first().map(|tool| tool.domain.as_str()).filter(|domain| !domain.is_empty());
            h2 { (visible(domain.unwrap_or("No domain"))) }
            div.table { table.stacks.tools {
                thead { tr { th { "Tool" } th { "Risk" } th { "Before it runs" } th.end { "Switch" } } }
                tbody { @for tool in group { (row(tool, read_only, &switch, tool.name == view.switched)) } }
            } }
        }
        @if pages > 1 {
            nav.row aria-label="Pages" {
                @if page > 1 { a.button rel="prev" href=(view.link(&admin, PATH, page - 1, "")) { "Previous" } }
                span.muted { "Page " (page) " of " (pages) }
                @if page < pages { a.button rel="next" href=(view.link(&admin, PATH, page + 1, "")) { "Next" } }
            }
        }
    };
    Ok(Page::new(&admin, "Tools", body))
}

fn read_only_switch(read_only: bool, action: &str) -> Markup {
    html! {
        form.notice.spread.warn[read_only] method="post" action=(action) {
            @if read_only {
                p { strong { "Read-only mode is on." } " Every call that would change something is refused." }
                button name="on" value="false" { "Leave read-only mode" }
            } @else {
                p { strong { "Read-only mode is off." } " Entering it stops every change at once." }
                button.danger name="on" value="true" { "Enter read-only mode" }
            }
        }
    }
}

fn filters(person: &Person, view: &View, tools: &[ToolSwitch]) -> Markup {
    let domains: BTreeSet<_> = tools.iter().map(|tool| tool.domain.as_str()).filter(|name| !name.is_empty()).collect();
    let domains = [("", "All domains")].into_iter().chain(domains.into_iter().map(|name| (name, name)));
    html! {
        form.fields.filters role="search" action=(PATH) {
            (workspace_field(person))
            label.field { "Search" input type="search" name="search" value=(view.search); }
            label.field { "Domain" select name="domain" { (options(domains, &view.domain)) } }
            label.field { "Show" select name="only" { (options(KINDS, &view.only)) } }
            button { "Filter" }
        }
    }
}

fn row(tool: &ToolSwitch, read_only: bool, action: &str, focused: bool) -> Markup {
    let surfaces: Vec<_> = tool.surfaces().map(Surface::name).collect();
    html! {
        tr {
            td {
                @if !tool.title.is_empty() { strong { (visible(&tool.title)) } " " }
                code { (visible(&tool.name)) }
                div.muted.clamped { (visible(&tool.description)) }
                div.hint {
                    (tool.effect().name()) " · scope " (tool.scope().name()) " · " (surfaces.join(" and "))
                    @if tool.admin_only { " · administrators only" }
                }
            }
            td data-label="Risk" {
                (badge(if tool.risk() == Risk::High { Tone::Warn } else { Tone::Plain }, tool.risk().name()))
            }
            td { (confirmation(tool)) }
            td.end {
                form method="post" action=(action) {
                    input type="hidden" name="name" value=(tool.name);
                    button.switch role="switch" aria-checked=(tool.enabled) aria-label=(tool.name) autofocus[focused]
                        name="on" value=(!tool.enabled) { @if tool.enabled { "On" } @else { "Off" } }
                }
                @if read_only && tool.enabled && tool.effect() != pb::Effect::Read {
                    div.hint { "Stopped by read-only mode" }
                }
            }
        }
    }
}

fn confirmation(tool: &ToolSwitch) -> Markup {
    let [on_mcp, in_assistant] = [Surface::Mcp, Surface::Assistant].map(|one| tool.surfaces().any(|its| its == one));
    html! {
        @if tool.risk() == Risk::Low {
            span.muted { "Runs at once" }
        } @else if tool.risk() != Risk::High {
            (UNKNOWN_CONFIRMATION)
        } @else if !on_mcp || tool.confirm == "human" {
            "A person approves"
        } @else {
            @match tool.confirm.as_str() {
                "exempt" => {
                    (badge(Tone::Bad, "exempt")) " Runs at once over MCP" div { q { (visible(&tool.exemption)) } }
                }
                "route" => "The app's dry run, then a confirmation",
                "local" => "A preview, then a confirmation",
                _ => (UNKNOWN_CONFIRMATION),
            }
            @if in_assistant { div.hint { "In the assistant, a person approves" } }
        }
    }
}

#[derive(Deserialize)]
struct SwitchForm {
    name: String,
    on: bool,
}

async fn switch(
    State(console): State<Console>,
    admin: Admin,
    Query(view): Query<View>,
    Form(SwitchForm { name, on }): Form<SwitchForm>,
) -> Result<Outcome, Error> {
    let back = view.link(&admin, PATH, view.page, &name);
    let words = format!("{name} is switched {}.", if on { "on" } else { "off" });
    let request =
        pb::SetToolSwitchesRequest { workspace: admin.caller.workspace.clone(), names: vec![name], enabled: on };
    console.registry.set_tool_switches(admin.bearer.request(request)).await?;
    Ok(Outcome::done(back, words))
}

#[derive(Deserialize)]
struct ReadOnlyForm {
    on: bool,
}

async fn set_read_only(
    State(console): State<Console>,
    admin: Admin,
    Query(view): Query<View>,
    Form(ReadOnlyForm { on }): Form<ReadOnlyForm>,
) -> Result<Outcome, Error> {
    let request = pb::SetReadOnlyRequest { workspace: admin.caller.workspace.clone(), read_only: on };
    console.registry.set_read_only(admin.bearer.request(request)).await?;
    let words = if on { "Every change is now refused." } else { "Changes are allowed again." };
    Ok(Outcome::done(view.link(&admin, PATH, view.page, ""), words))
}
