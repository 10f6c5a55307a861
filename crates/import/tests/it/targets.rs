//! The `target` that a change is given.

use serde_json::{Value, json};
use toolgate_import::{FixedHeaders, Selection};

use crate::{Checked, try_import, v3};

const PATHS: &str = "
paths:
  /repos/{repo}:
    get:
      operationId: repo
      responses: &repo { 200: { content: { application/json: { schema: { $ref: '#/x/Repo' } } } } }
    patch: { operationId: edit, requestBody: { content: { application/json: { schema: { $ref: '#/x/Repo' } } } } }
    delete: { operationId: remove }
  /repos/{name}/issues:
    get:
      responses: { 200: { content: { application/json: { schema: { properties: { items: { type: array } } } } } } }
    post: { operationId: open }
  /repos/{name}/files/{path}/:
    get:
      parameters: [{ name: ref, in: query }, { name: fields, in: query }]
      responses:
        200:
          content: { application/json: { schema: { properties: { data: { properties: { path: {}, sha: {} } } } } } }
    put:
      operationId: write
      summary: Create or update a file
      parameters: [{ name: fields, in: query }]
      requestBody: { content: { application/json: { schema: { properties: { branch: { type: string } } } } } }
  /repos:
    get:
      responses: { 200: { content: { application/json: { schema: { type: array, items: { $ref: '#/x/Repo' } } } } } }
    post: { operationId: create }
  /reports/{id}:
    get: { responses: { 200: { content: { text/csv: { schema: { $ref: '#/x/Repo' } } } } } }
    delete: { operationId: not_json }
  /jobs/{id}:
    get: { operationId: cancelJob, responses: *repo }
    delete: { operationId: get_changes }
  /tenants/{id}:
    get: { parameters: [{ name: region, in: query, required: true }], responses: *repo }
    delete: { operationId: lacks_region }
    put:
      { operationId: has_region, summary: Update a tenant, parameters: [{ name: region, in: query, required: true }] }
  /branches/{name}:
    get:
      responses:
        200:
          content: { application/json: { schema: { properties: { at: {}, commit: { properties: { id: {} } } } } } }
    delete: { operationId: remove_branch }
x:
  Repo:
    properties:
      { id: {}, name: {}, full_name: {}, private: {}, status: { type: object }, updated_at: {}, url: {}, html_url: {} }
";

fn target_of(imported: &Checked, tool: &str) -> Value {
    imported.value["tools"].get(tool).unwrap()["target"].clone()
}

#[test]
fn a_change_is_bound_to_its_object_or_else_to_the_name_of_its_parent() {
    let (imported, link) = (v3(PATHS), "$target.html_url");
    let repo = json!({
        "get": "/repos/{repo}", "name": "full_name", "show": ["private"], "pin": ["id", "updated_at"], "link": link,
    });
    assert_eq!(target_of(&imported, "remove_branch"), json!({ "get": "/branches/{name}", "pin": ["commit.id"] }));
    assert_eq!([target_of(&imported, "edit"), target_of(&imported, "remove")], [repo.clone(), repo]);
    let parent = json!({ "get": "/repos/{name}", "parent": true, "name": "full_name", "pin": ["id"], "link": link });
    assert_eq!(target_of(&imported, "open"), parent);
    let file = json!({
        "get": "/repos/{name}/files/{path}/", "query": { "ref": "$branch" }, "name": "data.path", "pin": ["data.sha"],
        "absent": "ok",
    });
    assert_eq!(target_of(&imported, "write"), file);
    let tenant = target_of(&imported, "has_region");
    assert_eq!((&tenant["query"], tenant.get("absent")), (&json!({ "region": "$region" }), None));
    for tool in ["repo", "create", "not_json", "get_changes", "lacks_region"] {
        assert_eq!(target_of(&imported, tool), Value::Null, "{tool}");
    }
}

#[test]
fn a_target_is_read_with_the_fixed_headers_of_its_tool() {
    let document = format!("openapi: 3.0.3\n{PATHS}");
    let with =
        |header: &str| Selection { headers: FixedHeaders::parse(&[header.into()]).unwrap(), ..Selection::default() };
    let first: Checked = try_import(&document, "http://app", &with("X-Tenant=one")).unwrap().into();
    assert_eq!(target_of(&first, "edit")["headers"], json!({ "X-Tenant": "one" }));
    let moved: Checked =
        toolgate_import::update(&document, &first.text, &Default::default(), &with("X-Tenant=two")).unwrap().into();
    assert_eq!(target_of(&moved, "edit")["headers"], json!({ "X-Tenant": "two" }));
}

#[test]
fn an_update_adds_a_target_and_keeps_one_that_was_edited_or_deleted() {
    let update = |manifest: &str| -> Checked {
        toolgate_import::update(
            &format!("openapi: 3.0.3\n{PATHS}"),
            manifest,
            &Default::default(),
            &Selection::default(),
        )
        .unwrap()
        .into()
    };
    let without = v3(&PATHS.replace(
        "application/json: { schema: { $ref: '#/x/Repo' } } } } }\n    patch",
        "text/html: {} } } }\n    patch",
    ));
    assert_eq!(target_of(&without, "remove"), Value::Null);
    let updated = update(&without.text);
    assert_eq!(target_of(&updated, "remove"), target_of(&v3(PATHS), "remove"));

    let edited = updated.text.replace("pin: [id, updated_at]", "pin: [id]");
    assert_eq!(update(&edited).text, edited);
    let renamed = without.text.replace("{repo}\n    imported", "{repo}/\n    imported");
    assert!(renamed != without.text && target_of(&update(&renamed), "remove").is_null());
}
