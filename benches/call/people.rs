//! SCIM as a provider's first sync speaks it, and what a read costs among many users and groups.

use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::{Value, json};
use toolgate_store::{Database, Location};

use crate::{
    scale::{Case, MAX_RATIO, cpu_per_call, settle},
    server::{Server, text_field},
    services::Separate,
    targets,
    upstream::Upstream,
};

const PROVISIONED: usize = 10_000;
const USERS: i64 = 100_000;
const GROUPS: usize = 1000;
const GROUPS_PER_USER: usize = 3;
/// So many that no look-up is reused when each call takes the next.
const MANY_TOKENS: usize = 5000;
const ROUNDS: u32 = 2;

pub async fn run(upstream: &Upstream, duration: Duration) -> anyhow::Result<()> {
    let start = async |groups: usize| {
        let listed: String = (0..groups).map(|group| format!("  group-{group}: {{ scope: content }}\n")).collect();
        let manifest = format!("{}groups:\n{listed}", upstream.manifest());
        Case::start(String::new(), upstream, &manifest, MANY_TOKENS).await
    };
    let (mut small, mut large) = (start(GROUPS_PER_USER).await?, start(GROUPS).await?);
    provision(&small.server, 0, GROUPS_PER_USER).await?;
    println!("| SCIM, one request at a time | {PROVISIONED} users | {GROUPS} groups |\n|---|--:|--:|");
    let [users, groups] = provision(&large.server, PROVISIONED, GROUPS).await?;
    println!("| `serve all` | {users:.1?} | {groups:.1?} |");
    let [users, groups] = provision(&Separate::start(&upstream.manifest()).await?.server, PROVISIONED, GROUPS).await?;
    println!("| Separate services | {users:.1?} | {groups:.1?} |\n\n{}", targets::HEADER);
    pad(&large.server).await?;

    for (name, turn) in [("a token makes many calls", small.turn), ("each call needs a look-up", 1)] {
        (small.turn, large.turn) = (turn, turn);
        let (mut of_small, mut of_large) = (Duration::ZERO, Duration::ZERO);
        for case in [&small, &large] {
            case.call_for(duration / 2).await?;
        }
        settle(&[&small, &large]).await?;
        // Taking turns spreads a change in the machine's speed over both.
        for _ in 0..ROUNDS {
            let [small, large] = cpu_per_call([&small, &large], duration).await?;
            (of_small, of_large) = (of_small + small / ROUNDS, of_large + large / ROUNDS);
        }
        let words = format!("{USERS} users in {GROUPS} groups, {name}: {of_large:.0?}, against {of_small:.0?}");
        println!("{}", targets::row(&words, of_large.div_duration_f64(of_small), MAX_RATIO));
    }
    Ok(())
}

/// Looks each user up and makes them, then makes each group and adds its members. `editor` joins the first groups.
/// Gives the time that the users took, and the groups.
async fn provision(server: &Server, users: usize, groups: usize) -> anyhow::Result<[Duration; 2]> {
    let key = text_field(&server.operate(&["scim-key", "create", "--json"], "")?, "key")?;
    let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().build()?;
    let send = async |method, path: &str, body: Value| {
        let request = client.request(method, format!("http://{}/scim/v2{path}", server.address)).bearer_auth(&key);
        let request = if body.is_null() { request } else { request.json(&body) };
        anyhow::Ok(request.send().await?.error_for_status()?.text().await?)
    };
    let find = async |name: &str| {
        let path = format!("/Users?filter=userName%20eq%20%22{name}%22");
        let found = send(reqwest::Method::GET, &path, Value::Null);
        anyhow::Ok(serde_json::from_str::<Value>(&found.await?)?.pointer("/Resources/0/id").cloned())
    };
    let (began, mut members) = (Instant::now(), vec![Vec::new(); groups]);
    for number in 0..users {
        let name = format!("user-{number}@example.com");
        ensure!(find(&name).await?.is_none(), "{name} exists already");
        let user = json!({
            "userName": name, "externalId": format!("{:032x}", fastrand::u128(..)), "active": true,
            "name": { "givenName": "User", "familyName": number.to_string() },
            "emails": [{ "type": "work", "value": name, "primary": true }],
        });
        let member = json!({ "value": text_field(&send(reqwest::Method::POST, "/Users", user).await?, "id")? });
        members.iter_mut().skip(number % (groups - 2)).take(GROUPS_PER_USER).for_each(|list| list.push(member.clone()));
    }
    let for_users = began.elapsed();
    let editor = json!({ "value": find("editor").await? });
    members.iter_mut().take(GROUPS_PER_USER).for_each(|list| list.push(editor.clone()));
    for (number, members) in members.into_iter().enumerate() {
        let group = send(reqwest::Method::POST, "/Groups", json!({ "displayName": format!("group-{number}") })).await?;
        let patch = json!({ "Operations": [{ "op": "Add", "path": "members", "value": members }] });
        send(reqwest::Method::PATCH, &format!("/Groups/{}", text_field(&group, "id")?), patch).await?;
    }
    Ok([for_users, began.elapsed() - for_users])
}

/// Copies the provisioned users, with their memberships and a token each, until there are [`USERS`].
async fn pad(server: &Server) -> anyhow::Result<()> {
    let location = Location::Folder(server.folder().join(".toolgate"));
    let database = Database::open(&location, "registry", toolgate_registry::MIGRATIONS).await?;
    let copies = "WITH copies (n) AS (VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9))";
    let statements = format!(
        "{copies} INSERT INTO users (workspace, name, lower_case_name, admin, created_at, id, has_scim_groups)
             SELECT workspace, n || name, n || name, 0, created_at, n || id, 1
             FROM users, copies WHERE name <> 'editor';
         {copies} INSERT INTO scim_members
             SELECT group_id, n || user_id FROM scim_members JOIN scim_users USING (user_id), copies;
         INSERT INTO tokens (sha256, id, workspace, user_name, kind, scope, surface, label, created_at, expires_at)
             SELECT randomblob(32), 'tok_' || lower(hex(randomblob(16))), workspace, name, 'api', 'read', 'mcp', '',
                    created_at, created_at * 2 FROM users"
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(statements)).execute(database.writer()).await?;
    let users: i64 = sqlx::query_scalar("SELECT COUNT(*) FROM users").fetch_one(database.reader()).await?;
    ensure!(users > USERS, "there are only {users} users");
    database.close().await;
    Ok(())
}
