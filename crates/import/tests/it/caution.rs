//! Effects, sensitive operations, withheld parameters, identities and filters.

use serde_json::json;
use toolgate_import::{Filter, Selection, Sensitive};

use crate::{Checked, try_import, v3};

fn select(paths: &str, selection: Selection) -> Checked {
    try_import(&format!("openapi: 3.0.3\npaths: {{ {paths} }}"), "http://app", &selection).unwrap().into()
}

#[test]
fn whatever_may_change_state_asks_a_person() {
    for (method, path, spec, effect) in [
        ("get", "/auth.revoke", "", "delete"),
        ("get", "/logout", "operationId: getLogout", "publish"),
        ("get", "/me/sign-out.json", "", "publish"),
        ("get", "/a/delete/{id}", "", "delete"),
        ("get", "/a/{id}", "operationId: cancelOrder", "publish"),
        ("get", "/a/{id}", "summary: Deletes an order", "publish"),
        ("get", "/pulls/{id}/merge", "", "publish"),
        ("get", "/a", "parameters: [{ name: action, in: query, schema: { enum: [view, delete] } }]", "publish"),
        ("post", "/pulls/{id}/merge", "", "publish"),
        ("post", "/search", "", "publish"),
        ("delete", "/a", "", "delete"),
        ("get", "/reindex", "", "publish"),
        ("get", "/a/re-calculate", "operationId: getRecalculate", "publish"),
        ("get", "/items/mark-read", "operationId: mark_read", "publish"),
        ("get", "/items/set-read", "", "publish"),
        ("get", "/orders/checkout", "", "publish"),
        ("get", "/orders/ship", "operationId: go_orders_ship_get", "publish"),
        ("get", "/orders/{id}", "operationId: shipOrder", "publish"),
        ("get", "/orders/{id}", "operationId: getOrders, summary: Ships the order", "publish"),
        ("get", "/files.remote", "summary: Share a file", "publish"),
        ("get", "/a", "description: This endpoint publishes the page.", "publish"),
        ("get", "/a", "security: [{ oauth: ['files:write'] }]", "publish"),
        ("get", "/a", "operationId: getA, parameters: [{ name: enable, in: query }]", "publish"),
        ("get", "/a", "parameters: [{ name: ids, in: query, description: All others are disabled. }]", "publish"),
        ("get", "/a", "parameters: [{ name: sync, in: query, description: Syncs the libraries }]", "publish"),
        ("get", "/a", "parameters: [{ name: markAsRead, in: query }]", "publish"),
        ("get", "/a", "parameters: [{ name: enable, in: query, description: Filter by state }]", "read"),
        ("get", "/a", "parameters: [{ name: enabled, in: query }, { name: enableImages, in: query }]", "read"),
        ("get", "/a", "operationId: getA, description: Gets the next message and removes it.", "publish"),
        ("get", "/a", "operationId: getLink, summary: Get a link, description: Creates a public link.", "publish"),
        ("get", "/a", "parameters: [{ name: mode, in: query, schema: { enum: [queue, shutdown] } }]", "publish"),
        ("get", "/a", "parameters: [{ name: q, in: query, description: SQL statement to execute }]", "publish"),
        ("get", "/torrents", "summary: Recheck torrents", "publish"),
        ("get", "/a", "parameters: [{ name: mode, in: query, required: true }]", "read"),
        ("get", "/a", "summary: List the releases and updates of a product", "read"),
        ("get", "/shares", "summary: Share prices", "read"),
        ("get", "/ships/{id}", "summary: Ship position", "read"),
        ("get", "/jobs/{id}", "summary: Build logs", "read"),
        ("get", "/items/{id}", "operationId: read_item_items__id__get", "read"),
        ("get", "/report", "", "read"),
        ("get", "/notifications/new", "operationId: notifyNewAvailable, summary: Check for news", "read"),
        ("get", "/review/remark", "", "read"),
        ("get", "/merges", "", "read"),
        ("get", "/merge_requests", "", "read"),
        ("get", "/releases/{id}", "operationId: repoGetRelease, summary: Release details", "read"),
        ("get", "/pulls/{id}/merge", "operationId: pullIsMerged, summary: Check if it was merged", "read"),
        ("get", "/updates", "operationId: listUpdates, summary: Updates of this week", "read"),
        ("get", "/deleted", "", "read"),
    ] {
        let everything = Selection { sensitive: Sensitive::ALL.into(), ..Selection::default() };
        let imported = select(&format!("'{path}': {{ {method}: {{ {spec} }} }}"), everything);
        let tool = &imported.value["tools"][imported.names()[0]];
        assert_eq!(tool["effect"], effect, "{method} {path} {spec}");
        if effect != "read" {
            assert_eq!([&tool["confirm"], &tool["surfaces"]], [&json!("human"), &json!(["mcp", "assistant"])]);
        }
    }
}

#[test]
fn sensitive_operations_come_only_when_asked_for() {
    let paths = "/users: { get: {}, post: {} }, /me/api-keys: { get: {} }, /roles: { get: {} }, /invoices: { get: {} }, \
                 /admin/jobs: { get: {} }, /authors: { get: {} }";
    let imported = select(paths, Selection::default());
    assert_eq!(imported.names(), ["get_users", "get_authors"]);
    assert!(imported.reason("GET /invoices").ends_with("--include-sensitive billing"));
    let imported = select(paths, Selection { sensitive: vec![Sensitive::Billing], ..Selection::default() });
    assert_eq!(imported.names(), ["get_users", "get_invoices", "get_authors"]);
    assert_eq!(imported.value["tools"]["get_invoices"]["admin"], true);
}

#[test]
fn a_word_with_several_meanings_is_judged_by_its_company() {
    for (method, path, spec, kind) in [
        ("get", "/rack-roles", "", None),
        ("get", "/custom-roles", "", Some("roles")),
        ("get", "/widget-roles", "summary: List roles and their permissions", Some("roles")),
        ("get", "/me/permissions", "", None),
        ("post", "/repos/git_checkout", "operationId: git_checkout", None),
        ("post", "/checkout", "summary: Check out a branch", None),
        ("post", "/checkout", "", Some("billing")),
        ("post", "/api/sessions", "summary: Start a kernel for a notebook", None),
        ("delete", "/kernels/{id}/sessions", "", None),
        ("get", "/kv/{path}", "summary: Read secret version", Some("credentials")),
        ("post", "/session", "summary: Log in", Some("credentials")),
        ("delete", "/users/{id}/sessions", "summary: End them all", Some("credentials")),
        ("get", "/shards", "operationId: list_shard_keys", None),
        ("get", "/repos/{id}/keys", "", Some("credentials")),
        ("post", "/messages/count_tokens", "", None),
        ("get", "/tokens", "", Some("credentials")),
        ("post", "/notifications/email/test", "summary: Send a test", None),
        ("put", "/me/email", "summary: Change it", Some("credentials")),
        ("post", "/user/pushSubscription", "", None),
        ("post", "/subscriptions", "", Some("billing")),
        ("post", "/robots", "summary: Create an access token for a robot", Some("credentials")),
        (
            "put",
            "/people/{id}",
            "requestBody: { content: { '*/*': { schema: { properties: { is_admin: {} } } } } }",
            Some("roles"),
        ),
    ] {
        let imported = v3(&format!("paths: {{ /ok: {{ get: {{}} }}, '{path}': {{ {method}: {{ {spec} }} }} }}"));
        let flag = imported.summary.left_out.first().and_then(|(_, reason)| reason.rsplit(' ').next());
        assert_eq!(flag, kind, "{method} {path} {spec}");
    }
}

#[test]
fn the_summary_offers_likely_reads_which_one_option_lowers() {
    let paths = "/points/search: { post: {} }, /points: { post: { operationId: get_points }, put: {} }, \
                 /filter: { post: { summary: Add a filter } }, /sql/query: { post: {} }, /search/delete: { post: {} }";
    let summary = select(paths, Selection::default()).summary.to_string();
    let offer = summary.lines().find_map(|line| line.split_once("--as-read ")).unwrap().1;
    assert_eq!(offer, "post_points_search,get_points");
    let reading =
        |names: &str| Selection { reads: names.split(',').map(String::from).collect(), ..Selection::default() };
    let lowered = select(paths, reading(offer));
    assert_eq!((lowered.summary.reads, lowered.summary.likely_reads.len()), (2, 0));
    assert!(lowered.manifest.tools["get_points"].on_at_first());
    for (name, cause) in [
        ("get_point", "did you mean `get_points`?"),
        ("PUT /points", "a read is a GET, HEAD or POST"),
        ("post_search_delete", "seems to delete"),
    ] {
        let document = format!("openapi: 3.0.3\npaths: {{ {paths} }}");
        let error = try_import(&document, "http://app", &reading(name)).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn no_argument_can_change_the_user_or_the_method() {
    let names =
        ["sudo", "Sudo", "access_token", "accessToken", "X-API-Key", "Authorization", "_method", "sudo[]", "sig"];
    let parameters =
        names.map(|name| ["query", "header"].map(|location| json!({ "name": name, "in": location }))).concat();
    let properties: serde_json::Value =
        names.iter().chain(&["method", "page_token"]).map(|name| (*name, json!({}))).collect();
    for media_type in ["application/json", "application/x-www-form-urlencoded"] {
        let body = json!({ "content": { media_type: { "schema": { "properties": properties } } } });
        let paths =
            json!({ "/a": { "post": { "parameters": parameters, "requestBody": body } }, "/b/{sudo}": { "get": {} } });
        let imported = v3(&format!(
            "paths: {paths}\ncomponents: {{ securitySchemes: {{ s: {{ type: apiKey, in: query, name: sig }} }} }}"
        ));
        assert_eq!((imported.names(), imported.arguments("post_a")), (vec!["post_a"], vec!["method", "page_token"]));
    }
}

#[test]
fn an_operation_that_requires_a_withheld_parameter_is_left_out_unless_that_is_the_scheme() {
    let needs = |location, name| json!({ "name": name, "in": location, "required": true });
    let body = json!({ "schema": { "properties": { "token": {} }, "required": ["token"] } });
    let paths = json!({
        "/key": { "get": { "parameters": [needs("header", "Api-Key"), needs("header", "Api-Username")] } },
        "/query": { "get": { "parameters": [needs("query", "token")] } },
        "/json": { "post": { "requestBody": { "content": { "application/json": body } } } },
        "/form": { "post": { "requestBody": { "content": { "application/x-www-form-urlencoded": body } } } },
    });
    let imported = v3(&format!("paths: {paths}"));
    assert_eq!(imported.names(), ["get_key"]);
    for operation in ["GET /query", "POST /json", "POST /form"] {
        assert_eq!(imported.reason(operation), "it requires `token`, which could change the user, route or method");
    }
    let schemes = "components: { securitySchemes: { s: { type: apiKey, in: query, name: token } } }";
    assert_eq!(v3(&format!("paths: {paths}\n{schemes}")).names().len(), 4);
}

#[test]
fn the_identity_is_the_documents_best_scheme() {
    let (basic, sudo) = ("b: { type: http, scheme: basic }", "s: { type: apiKey, in: header, name: Sudo }");
    let token = r#"t: { type: apiKey, in: header, name: Authorization, description: 'Put "token" first.' }"#;
    for (schemes, key, value) in [
        (String::new(), "scheme", "Bearer"),
        (format!("{sudo}, {basic}"), "scheme", "Basic"),
        (format!("{basic}, {sudo}, {token}"), "scheme", "token"),
        (format!("{basic}, k: {{ type: apiKey, in: header, name: X-Key }}"), "header", "X-Key"),
    ] {
        let imported =
            v3(&format!("paths: {{ /a: {{ get: {{}} }} }}\ncomponents: {{ securitySchemes: {{ {schemes} }} }}"));
        assert_eq!(imported.identity(), json!({ "type": "credential", key: value }));
    }
}

#[test]
fn filters_include_and_exclude_and_must_match() {
    let paths = "/a: { get: { tags: [Pets] } }, '/a/{id}/b': { get: {}, put: {} }, /ab: { get: {} }";
    let chosen =
        |include, exclude| select(paths, Selection { include, exclude, ..Selection::default() }).names().join(" ");
    assert_eq!(chosen(vec![Filter::Tag("pets".into()), Filter::Operation("get_ab".into())], vec![]), "get_a get_ab");
    assert_eq!(
        chosen(vec![Filter::Path("/a".into())], vec![Filter::Operation("PUT /a/{id}/b".into())]),
        "get_a get_a_id_b"
    );
    assert_eq!(chosen(vec![], vec![Filter::Path("/a/*".into())]), "get_a get_ab");
    let misspelt = Selection { exclude: vec![Filter::Tag("Petz".into())], ..Selection::default() };
    let error = try_import(&format!("openapi: 3.0.3\npaths: {{ {paths} }}"), "http://app", &misspelt).err().unwrap();
    assert_eq!(error.to_string(), "no operation has the tag `Petz`; did you mean `Pets`?");
}

#[test]
fn management_debug_and_dump_endpoints_are_administration() {
    let server = "/actuator/heapdump /actuator/health /app/threaddump /configprops /httpexchanges /logfile /debug/pprof/heap \
                  /api/v1/metrics /phpinfo.php /backups /db/dump /settings/export /management/info /server-status";
    let data = ["/campaigns/{id}/metrics", "/orders/export", "/jobs/{id}/logs"];
    let paths: Vec<_> = server.split(' ').chain(data).map(|path| format!("'{path}': {{ get: {{}} }}")).collect();
    let imported = select(&paths.join(", "), Selection::default());
    assert_eq!(imported.names().len(), data.len());
    for path in server.split(' ') {
        assert!(imported.reason(&format!("GET {path} ")).ends_with("--include-sensitive administration"), "{path}");
    }
}

#[test]
fn a_header_that_says_who_or_where_the_caller_is_is_withheld_and_named() {
    let withheld = "X-Tenant-ID tenantid X-Org-Id OpenAI-Organization Stripe-Account X-Roles X-Hasura-Role \
                    X-Forwarded-For True-Client-IP X-User-Email x_workspace X-Client-Id";
    let harmless = ["If-Match", "X-Request-ID", "Accept-Language", "Idempotency-Key", "User-Agent"];
    let headers = withheld.split(' ').chain(harmless).map(|name| json!({ "name": name, "in": "header" }));
    let parameters: serde_json::Value = headers.chain([json!({ "name": "role", "in": "query" })]).collect();
    let imported = v3(&format!("paths: {{ /a: {{ get: {{ parameters: {parameters} }} }} }}"));
    assert_eq!(imported.arguments("get_a"), [&harmless[..], &["role"]].concat());
    let summary = imported.summary.to_string();
    withheld.split(' ').for_each(|name| assert!(summary.contains(&format!("`{name}` is never")), "{summary}"));
}

#[test]
fn a_free_form_body_is_guarded_in_a_line_whose_refusal_names_the_key() {
    let imported = v3("paths: { /a: { post: { requestBody: { content: { application/json: { schema: {} } } } } } }
components: { securitySchemes: { s: { type: apiKey, in: query, name: app_sig } } }");
    assert_eq!(imported.value["schemas"]["SafeKeys"]["x-safe-keys"], json!(["appsig"]));
    for (key, danger) in [
        ("Sudo[]", "name another user"),
        ("_x-token", "carry a credential"),
        ("App.Sig", "carry a credential"),
        (".method", "change the request's method or route"),
    ] {
        let refusal = format!("argument `body` must not have the key `{key}`, which could {danger}; leave it out");
        assert_eq!(imported.call("post_a", json!({ "body": { "a": 1, key: 1 } })), Err(refusal));
    }
    assert!(imported.call("post_a", json!({ "body": { "method": { "sudo": 1 } } })).is_ok());
}
