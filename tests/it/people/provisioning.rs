//! SCIM, in the dialects of Entra and Okta and under a public test suite.

use serde_json::{Value, json};
use tokio::process::Command;

use super::{Company, scim::Scim};
use crate::harness::{Topology, on_every_topology, output_of, run_sql};

on_every_topology!(
    entra_provisions_a_person_and_stops_them,
    okta_provisions_a_person_and_stops_them,
    a_key_reaches_its_own_workspace_within_limits,
    a_rename_keeps_the_person_and_frees_no_name,
);

const ENTERPRISE: &str = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User";
const NOBODY: [&str; 0] = [];

async fn entra_provisions_a_person_and_stops_them(topology: Topology) {
    let company = Company::start(topology).await;
    let scim = Scim::new(&company.stack, "").await;
    assert_eq!(scim.find("Users", r#"userName eq "0b5c1d4e-connection-test""#).await, NOBODY);
    let user = json!({
        "schemas": ["urn:ietf:params:scim:schemas:core:2.0:User", ENTERPRISE],
        "externalId": "oid-1", "userName": "Editor@example.com", "active": true, "roles": [],
        "emails": [{ "primary": true, "type": "work", "value": "Editor@example.com" }],
        "meta": { "resourceType": "User" }, "name": { "givenName": "First", "familyName": "Editor" },
    });
    let (id, other) = (scim.create("Users", user).await, scim.create("Users", json!({ "userName": "other" })).await);
    for filter in [
        r#"userName eq "editor@EXAMPLE.com""#,
        r#"externalId eq "oid-1""#,
        r#"emails[type eq "work"].value eq "editor@example.com""#,
        r#"externalId eq "oid-1" and active eq true"#,
    ] {
        assert_eq!(scim.find("Users", filter).await, [id.as_str()], "{filter}");
    }
    let path = format!("/Users/{id}");
    let operations = json!([
        { "op": "Replace", "path": "emails[type eq \"work\"].value", "value": "new@example.com" },
        { "op": "Add", "path": "phoneNumbers[type eq \"mobile\"].value", "value": "555" },
        { "op": "Add", "path": format!("{ENTERPRISE}:manager"), "value": other },
        { "op": "replace", "value": { "name.givenName": "Second", format!("{ENTERPRISE}:department"): "Docs" } },
    ]);
    let patched = scim.patch(&path, operations).await;
    assert_eq!(patched["name"], json!({ "givenName": "Second", "familyName": "Editor" }));
    assert_eq!(patched["phoneNumbers"], json!([{ "type": "mobile", "value": "555" }]));
    assert_eq!(patched[ENTERPRISE], json!({ "manager": { "value": other }, "department": "Docs" }));
    assert_eq!((&patched["emails"][0]["value"], &scim.get(&path).await), (&json!("new@example.com"), &patched));

    let editor = company.clients("Editor@example.com").await;
    editor.expect("look", "unknown_tool").await;
    let group = scim.create("Groups", json!({ "externalId": "g-1", "displayName": "developers" })).await;
    let (group_path, members) = (format!("/Groups/{group}"), json!([{ "value": id }, { "value": other }]));
    let add = json!([{ "op": "Add", "path": "members", "value": members }]);
    for removal in [
        json!([{ "op": "Remove", "path": "members", "value": [{ "$ref": null, "value": id }] }]),
        json!([{ "op": "remove", "path": format!("members[value eq \"{id}\"]") }]),
    ] {
        scim.patch(&group_path, add.clone()).await;
        editor.expect("draft", "ok").await;
        assert_eq!(scim.find("Groups", &format!(r#"id eq "{group}" and members eq "{id}""#)).await, [group.as_str()]);
        scim.patch(&group_path, removal).await;
        editor.expect("draft", "unknown_tool").await;
        assert_eq!(company.user("other").await["groups"], json!(["developers"]));
    }
    let listed = scim.get("/Groups?excludedAttributes=members&filter=displayName%20eq%20%22developers%22").await;
    assert_eq!((&listed["Resources"][0]["id"], listed["Resources"][0].get("members")), (&json!(group), None));

    scim.patch(&group_path, add).await;
    let agent = company.add("nightly --agent --owner Editor@example.com --group support").await;
    for (value, outcome) in [(json!("False"), "http 401"), (json!("True"), "ok"), (json!(false), "http 401")] {
        scim.patch(&path, json!([{ "op": "Replace", "path": "active", "value": value }])).await;
        editor.expect("look", outcome).await;
        agent.expect("look", outcome).await;
    }
    assert_eq!(scim.find("Users", "active eq false").await, [id.as_str()]);
    assert_eq!(company.changes("user.disable").await[0], json!(["(scim)", { "user": "Editor@example.com" }]));
    scim.expect(204, &format!("DELETE {path}"), Value::Null).await;
    scim.expect(404, &format!("GET {path}"), Value::Null).await;
    assert_eq!(scim.get(&group_path).await["members"].as_array().unwrap().len(), 1);
}

async fn okta_provisions_a_person_and_stops_them(topology: Topology) {
    let company = Company::start(topology).await;
    let (stack, scim) = (&company.stack, Scim::new(&company.stack, "").await);
    let mut user = json!({
        "schemas": ["urn:ietf:params:scim:schemas:core:2.0:User"], "userName": "editor", "externalId": "00u1",
        "password": "a-placeholder", "groups": [], "locale": "en-US", "active": true,
    });
    let made = scim.send("POST /Users", user.to_string()).await;
    let id = made.json["id"].as_str().unwrap();
    assert_eq!((made.status, made.headers["location"].to_str().unwrap()), (201, &*format!("{}/Users/{id}", scim.url)));
    assert!(!made.body.contains("a-placeholder"));
    assert_eq!(scim.expect(409, "POST /Users", user.clone()).await["scimType"], "uniqueness");
    stack.operate("user add by-hand").await;
    let mut names = Vec::new();
    for start in 1..=3 {
        let page = scim.get(&format!("/Users?startIndex={start}&count=1")).await;
        assert_eq!((&page["totalResults"], &page["startIndex"]), (&json!(2), &json!(start)));
        names.extend(page["Resources"].as_array().unwrap().iter().map(|user| user["userName"].clone()));
    }
    assert_eq!(names, ["editor", "by-hand"]);

    let (editor, members) = (company.clients("editor").await, json!([{ "value": id, "display": "editor" }]));
    let group = scim.create("Groups", json!({ "displayName": "Unlisted", "members": [] })).await;
    let group_path = format!("/Groups/{group}");
    for (operation, outcome) in [
        (json!({ "op": "add", "path": "members", "value": members }), "unknown_tool"),
        (json!({ "op": "replace", "value": { "id": group, "displayName": "developers" } }), "ok"),
        (json!({ "op": "replace", "path": "members", "value": [] }), "unknown_tool"),
    ] {
        scim.patch(&group_path, json!([operation])).await;
        editor.expect("draft", outcome).await;
    }
    scim.expect(200, &format!("PUT {group_path}"), json!({ "displayName": "developers", "members": members })).await;
    editor.expect("draft", "ok").await;

    let path = format!("/Users/{id}");
    scim.patch(&path, json!([{ "op": "replace", "value": { "active": false } }])).await;
    editor.expect("look", "http 401").await;
    // Neither the operator nor the provider undoes the other's stop.
    assert!(stack.operate("user enable editor").await.stdout.contains("deactivated"));
    editor.expect("look", "http 401").await;
    stack.operate("user disable editor").await;
    scim.expect(200, &format!("PUT {path}"), user.clone()).await;
    editor.expect("look", "http 401").await;
    stack.operate("user enable editor").await;
    editor.expect("look", "ok").await;
    scim.expect(204, &format!("DELETE {group_path}"), Value::Null).await;
    editor.expect("look", "unknown_tool").await;
    user["active"] = false.into();
    assert_eq!(scim.expect(200, &format!("PUT {path}"), user).await["active"], false);
    editor.expect("look", "http 401").await;
}

async fn a_key_reaches_its_own_workspace_within_limits(topology: Topology) {
    let company = Company::start(topology).await;
    let (stack, scim) = (&company.stack, Scim::new(&company.stack, "").await);
    let id = scim.create("Users", json!({ "userName": "editor" })).await;
    let token = stack.token("--user editor --scope full").await.secret;
    stack.apply("workspace: other").await;
    let other = Scim::new(stack, "--workspace other").await;
    other.expect(404, &format!("DELETE /Users/{id}"), Value::Null).await;
    let group = json!({ "displayName": "platform", "members": [{ "value": id }] });
    assert_eq!(other.expect(201, "POST /Groups", group).await["members"], json!([]));
    assert_eq!(other.get("/Users").await["totalResults"], 0);

    let deep = format!("{}userName%20pr{}", "(".repeat(2000), ")".repeat(2000));
    for (line, body, status) in [
        ("POST /Users".to_owned(), "{".to_owned(), 400),
        ("POST /Users".into(), "[".repeat(100_000), 400),
        ("POST /Users".into(), json!({ "userName": "a\r\nSudo: admin" }).to_string(), 400),
        ("POST /Users".into(), json!({ "userName": "(operator)" }).to_string(), 400),
        ("POST /Users".into(), json!({ "userName": "large", "title": "a".repeat(1 << 20) }).to_string(), 400),
        (format!("GET /Users?filter={deep}"), String::new(), 400),
        (format!("GET /Users?filter=title%20eq%20%22{}%22", "a".repeat(5000)), String::new(), 400),
        ("GET /Users/%00".into(), String::new(), 404),
        ("POST /Bulk".into(), "{}".into(), 501),
    ] {
        let answer = scim.send(&line, body).await;
        assert_eq!((answer.status, &answer.json["status"]), (status, &json!(status.to_string())), "{line:.80}");
    }
    assert_eq!(scim.find("Users", "userName eq \"\\u0000\"").await, NOBODY);

    stack.operate(&format!("scim-key revoke {}", scim.key_id)).await;
    for key in [scim.key.clone(), token, stack.setting("OPERATOR_TOKEN").into()] {
        Scim { key, ..scim.clone() }.expect(401, "GET /Users", Value::Null).await;
    }
    let log = stack.audit(&format!("--workspace {}", company.workspace)).await;
    assert!(!format!("{}{log:?}", stack.logs()).contains(&scim.key));
}

async fn a_rename_keeps_the_person_and_frees_no_name(topology: Topology) {
    let company = Company::empty(topology, |command| command).await;
    company.apply("identity: { type: credential }", "").await;
    let (stack, scim) = (&company.stack, Scim::new(&company.stack, "").await);
    let editor = company.add("editor --group support").await;
    stack.store_credential("editor --upstream app", "their-key").await;
    stack.operate("user add taken").await;
    // Users from before SCIM have no id.
    let (database, schema) = stack.database_of("registry");
    run_sql(&database, &format!("UPDATE {schema}users SET id = NULL, untrusted_read_at = 7")).await;
    let vouch = format!(
        "INSERT INTO {schema}vouched_destinations SELECT name, 'editor', 'd', 'v', {} FROM {schema}workspaces",
        i64::MAX
    );
    run_sql(&database, &vouch).await;
    let path = format!("/Users/{}", scim.find("Users", r#"userName eq "editor""#).await[0]);
    let set = |name: &str, value: &str| json!([{ "op": "replace", "path": name, "value": value }]);
    scim.expect(409, &format!("PATCH {path}"), json!({ "Operations": set("userName", "Taken") })).await;
    for name in ["Editor", "writer", "editor", "writer"] {
        scim.patch(&path, set("userName", name)).await;
        editor.expect("look", "ok").await;
        assert_eq!(company.app.last().header("authorization"), Some("Bearer their-key"));
        assert_eq!(stack.audit("--tool look").await.pop().unwrap()["user"], name);
    }
    scim.expect(409, "POST /Users", json!({ "userName": "editor" })).await;
    // A new name neither ends an exposure nor loses a known destination.
    let select =
        format!("SELECT untrusted_read_at FROM {schema}users JOIN {schema}vouched_destinations ON user_name = name");
    let select = sqlx::query_scalar::<_, i64>(sqlx::AssertSqlSafe(select));
    assert_eq!(select.fetch_all(&mut crate::harness::sql_connection(&database).await).await.unwrap(), [7]);

    // A person who is there keeps all under a new externalId. A leaver's account never passes to a namesake.
    for id in ["first", "second"] {
        scim.patch(&path, set("externalId", id)).await;
        editor.expect("look", "ok").await;
    }
    scim.expect(200, &format!("PUT {path}"), json!({ "userName": "writer", "externalId": "third", "active": false }))
        .await;
    for namesake in
        [set("active", "True"), json!([{ "op": "replace", "value": { "externalId": "new", "active": true } }])]
    {
        scim.expect(409, &format!("PATCH {path}"), json!({ "Operations": namesake })).await;
        editor.expect("look", "http 401").await;
    }
}

async fn the_public_suite_passes(topology: Topology) {
    let company = Company::start(topology).await;
    let Scim { url, key, .. } = Scim::new(&company.stack, "").await;
    let mut suite = Command::new("scim2");
    suite.args(["--url", &url, "--header", &format!("Authorization: Bearer {key}"), "test"]).env("NO_PROXY", "*");
    let report = output_of(&mut suite).await;
    assert!(report.matches("SUCCESS").count() > 100 && !report.contains("ERROR"), "{report}");
}

#[tokio::test]
#[ignore = "needs scim2-cli: run scripts/test"]
async fn the_public_suite_passes_on_sqlite() {
    the_public_suite_passes(Topology::Embedded).await
}

#[tokio::test]
#[ignore = "needs scim2-cli, PostgreSQL and Redis: run scripts/test"]
async fn the_public_suite_passes_on_postgresql() {
    the_public_suite_passes(Topology::Separate).await
}
