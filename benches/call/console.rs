//! How long each console page takes, with a full log, 10,000 tools, 300 people and a full page of tokens.

use std::{fmt::Write, time::Duration};

use anyhow::{Context, ensure};
use hyper::{Request, header};
use serde_json::json;

use crate::{
    fill::fill_and_index,
    load::{Exchange, Load},
    mcp,
    measure::Measurement,
    server::{Server, text_field},
    services::Separate,
    upstream::{self, Upstream},
};

const TOOLS: usize = 10_000;
const TOKENS: usize = 60;
const PEOPLE: usize = 300;
/// One of the users whose actions fill the log.
const ADMIN: &str = "user_7";

/// Each page is asked for over and over, one request at a time, for `duration`.
pub async fn run(upstream: &Upstream, actions: u32, duration: Duration) -> anyhow::Result<()> {
    println!("On SQLite:\n");
    measure(&Server::start(&upstream.manifest()).await?, upstream, actions, duration).await?;
    println!("\nAs separate services, on PostgreSQL:\n");
    measure(&Separate::start(&upstream.manifest()).await?.server, upstream, actions, duration).await
}

async fn measure(server: &Server, upstream: &Upstream, actions: u32, duration: Duration) -> anyhow::Result<()> {
    let file = server.folder().join("tools.yaml");
    std::fs::write(&file, manifest(upstream)?)?;
    server.operate(&["apply", &file.to_string_lossy()], "")?;
    for name in (0..PEOPLE).map(|number| format!("user_{number}")).filter(|name| name != ADMIN) {
        server.operate(&["user", "add", &name], "")?;
    }
    server.add_user(ADMIN, &["--admin"], upstream::NAME, upstream::CREDENTIAL)?;
    let names: Vec<_> = (2..TOOLS).map(|number| format!("tool_{number}")).collect();
    server.operate(&["tool", "enable"].into_iter().chain(names.iter().map(String::as_str)).collect::<Vec<_>>(), "")?;
    for _ in 0..TOKENS {
        server.token(ADMIN, "mcp")?;
    }
    fill_and_index(server, actions, false).await?;
    let parked = park_a_call(server).await?;
    let cookie = sign_in(server).await?;

    let middle = format!("act_{:012x}{:020x}", (std::time::UNIX_EPOCH.elapsed()?.as_millis()) - 14 * 86_400_000, 0);
    let day =
        |back: u64| toolgate_proto::Timestamp::from(std::time::SystemTime::now() - Duration::from_hours(24 * back));
    let pages = [
        ("Sign-in", "/console/sign-in/link".into()),
        ("Consent, naming every tool", consent_page(server, &cookie).await?),
        ("Approvals", "/console/approvals".into()),
        ("Past approvals", "/console/approvals?past=true".into()),
        ("An approval", format!("/console/approvals/{parked}")),
        ("Connections", "/console/connections".into()),
        ("Credentials", "/console/credentials".into()),
        ("Tools", "/console/tools".into()),
        ("Tools, searched", "/console/tools?search=number+99".into()),
        ("People", "/console/people".into()),
        ("Tokens", "/console/tokens".into()),
        ("Log, charting a day", "/console/audit".into()),
        ("Log, charting every action", "/console/audit?period=month".into()),
        ("Log, by user, tool and status", "/console/audit?user=user_7&tool=tool_7&status=refused".into()),
        ("Log, of one day", format!("/console/audit?since={}&until={}", day(9), day(8))),
        ("Log, changes only", "/console/audit?changes=on".into()),
        ("Log, changes by a user in capitals", "/console/audit?changes=on&user=USER_8".into()),
        ("Log, changes by a user who has long been idle", "/console/audit?changes=on&user=retired".into()),
        ("Log, by target", "/console/audit?target=/repos/acme/repo_7".into()),
        ("Log, by approver", "/console/audit?approver=user_7".into()),
        ("Log, by approver, target and user", "/console/audit?approver=user_7&target=/repos&user=user_8".into()),
        ("Log, with no match", "/console/audit?user=nobody".into()),
        ("Log, from its middle", format!("/console/audit?before={middle}")),
        ("An action's history", format!("/console/audit/{parked}")),
    ];
    println!("| Page | First request | p50 | Slowest |\n|---|--:|--:|--:|");
    for (name, path) in pages {
        let request = Request::get(&path).header(header::COOKIE, &cookie).body(Default::default())?;
        let load = Load { address: server.address, connections: 1, exchange: Exchange { request, check: is_a_page } };
        let first = load.run(Duration::ZERO).await.context(path)?.pop().unwrap_or_default();
        let measurement = Measurement::take(server.process_id(), load.run(duration)).await?;
        let times = [first, measurement.percentile(50), measurement.percentile(100)];
        let [first, p50, slowest] = times.map(|time| time.as_secs_f64() * 1e3);
        println!("| {name} | {first:.1} ms | {p50:.1} ms | {slowest:.1} ms |");
    }
    Ok(())
}

fn manifest(upstream: &Upstream) -> anyhow::Result<String> {
    let mut manifest = upstream.manifest();
    // The manifest has two tools of its own.
    for number in 2..TOOLS {
        let domain = number % 97;
        writeln!(
            manifest,
            "  tool_{number}:
    description: Publish item number {number}, so that visitors see it.
    domain: Domain {domain}
    effect: publish
    confirm: human
    input: {{ type: object, properties: {{ id: {{ type: integer }} }}, required: [id] }}
    request: {{ method: POST, path: '/items/{number}/{{id}}' }}"
        )?;
    }
    Ok(manifest)
}

/// Gives the action's id.
async fn park_a_call(server: &Server) -> anyhow::Result<String> {
    let token = server.token_of_scope(ADMIN, "mcp", "full")?;
    let exchange = Exchange { check: |_| Ok(()), ..mcp::call(&token, "tool_2", &json!({ "id": 1 }))? };
    Load { address: server.address, connections: 1, exchange }.run(Duration::ZERO).await?;
    let pending = server.operate(&["audit", "list", "--status", "pending", "--json"], "")?;
    text_field(&pending, "id").context("the call did not park")
}

/// Gives the cookie.
async fn sign_in(server: &Server) -> anyhow::Result<String> {
    let link = server.operate(&["sign-in-link", ADMIN], "")?;
    let origin = format!("http://{}", server.address);
    let form = browser()?.post(format!("{origin}/console/sign-in/link")).header(header::ORIGIN, origin);
    let answer = form.form(&[("code", link.trim())]).send().await?;
    let cookie = answer.headers().get(header::SET_COOKIE).context("signing in set no cookie")?.to_str()?;
    Ok(cookie.split(';').next().unwrap_or_default().into())
}

/// Registers a client, and gives the path of its consent page once the person has chosen `full`.
async fn consent_page(server: &Server, cookie: &str) -> anyhow::Result<String> {
    const CALLBACK: &str = "http://127.0.0.1/callback";
    let client =
        json!({ "client_name": "Benchmark", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none" });
    let answer = browser()?.post(format!("http://{}/register", server.address)).json(&client).send().await?;
    let (client_id, challenge) = (text_field(&answer.text().await?, "client_id")?, "A".repeat(43));
    let asked = format!(
        "http://{0}/authorize?response_type=code&client_id={client_id}&redirect_uri={CALLBACK}&scope=full\
         &code_challenge={challenge}&code_challenge_method=S256&resource=http://{0}/mcp",
        server.address
    );
    let page = browser()?.get(asked).header(header::COOKIE, cookie).send().await?.text().await?;
    let link = page.split('"').find(|value| value.contains("grant=full")).context("the page offers no full scope")?;
    Ok(link.replace("&amp;", "&"))
}

fn browser() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()
}

fn is_a_page(body: &[u8]) -> anyhow::Result<()> {
    ensure!(body.ends_with(b"</html>"), "this is not a whole page");
    Ok(())
}
