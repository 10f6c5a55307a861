//! The secrets in answers: which are hidden, which operations are one, and what an update does with them.

use serde_json::{Value, json};
use toolgate_import::Selection;

use crate::{Checked, v3};

fn answering(path: &str, spec: &str, schema: &str) -> String {
    let responses = format!("responses: {{ 200: {{ content: {{ application/json: {{ schema: {schema} }} }} }} }}");
    format!("paths: {{ /ok: {{ head: {{}} }}, '{path}': {{ get: {{ operationId: t, {responses}, {spec} }} }} }}")
}

fn hidden(imported: &Checked) -> &Value {
    &imported.value["tools"]["t"]["result"]["hide"]
}

#[test]
fn a_field_is_hidden_for_any_sign_of_a_secret() {
    for (path, properties, wanted) in [
        ("/a", "door: { type: string, format: password }", "door"),
        ("/a", "door: { writeOnly: true }", "door"),
        ("/a", "door: { x-ms-secret: true }", "door"),
        ("/a", "door: { type: string, example: '********' }", "door"),
        ("/a", "door: { description: Gets or sets the private access token. }", "door"),
        ("/a", "door: { description: Opens it. Keep it secret. }", "door"),
        ("/a", "key: { description: A string that is used to authenticate a call. }", "key"),
        ("/a", "o: { properties: { webhookUrl: {} } }", "webhookUrl"),
        ("/a", "o: { oneOf: [{ items: { allOf: [{ properties: { p: { format: password } } }] } }] }", "o.p"),
        ("/a", "o: { additionalProperties: { properties: { p: { format: password, readOnly: true } } } }", "o.*.p"),
        ("/a", "o: { properties: { a.b: { format: password } } }", "o.a.b"),
        ("/a", "o: { properties: { a/b: { format: password } } }", "o.*"),
        ("/a", "o: { properties: { botAPI: { type: string } } }", "botAPI"),
        ("/a", "start_url: { description: Anyone with this URL can sign in as the host. }", "start_url"),
        ("/a", "api_keys: { items: { properties: { key: {}, name: {} } } }", "api_keys.key"),
        ("/a", "env: { items: { properties: { key: {}, value: {} } } }", "env.value"),
        ("/a", "env: { type: object }", "env.*"),
        ("/a", "f: { properties: { type: { enum: [TEXT, CONCEALED] }, value: {} } }", "f.value"),
        ("/projects/{id}/variables", "data: { items: { properties: { key: {}, value: {} } } }", "data.value"),
        ("/settings", "mapsKey: { type: string }, sortKey: { type: string }", "mapsKey"),
    ] {
        let imported = v3(&answering(path, "", &format!("{{ properties: {{ id: {{}}, {properties} }} }}")));
        assert_eq!(hidden(&imported), &json!([wanted]), "{properties}");
        assert!(imported.summary.to_string().contains(&format!("hidden in t: {wanted}\n")), "{}", imported.summary);
    }
}

#[test]
fn what_only_speaks_of_a_secret_is_not_hidden() {
    let properties = "next_page_token: {}, has_password: { type: string }, max_tokens: { type: integer }, secretName: {}, \
        public_key: {}, key: { description: The key of the label. }, value: {}, hash: {}, auth: { enum: [basic] }, \
        more: { description: Token for the next page. }, kind: { description: The type of the token. }, \
        about: { description: Whether a password is set. }, userKey: { description: Unique identifier for the user }";
    let imported = v3(&answering("/a", "", &format!("{{ properties: {{ {properties} }} }}")));
    assert_eq!((hidden(&imported), &imported.summary.secrets[..]), (&Value::Null, &[][..]));
}

#[test]
fn a_secret_that_the_gate_knows_by_name_is_only_reported() {
    let schemas = "U: { properties: { password: {}, boss: { $ref: '#/U' }, lost: { $ref: '#/nowhere' } } }";
    let imported = v3(&format!("{}\n{schemas}", answering("/a", "", "{ $ref: '#/U' }")));
    assert_eq!(
        (hidden(&imported), &imported.summary.secrets[..]),
        (&Value::Null, &[("t".into(), "password".into())][..])
    );
}

#[test]
fn the_secrets_of_a_change_and_of_an_example_are_hidden_too() {
    let imported = v3("paths: { /a: { post: { operationId: t, responses: { 201: { content: { application/json: {
        examples: { one: { value: [{ id: x, dsn: y }] } } } } } } } } }");
    assert_eq!(hidden(&imported), &json!(["dsn"]));
}

#[test]
fn a_read_whose_whole_answer_is_a_secret_is_left_out() {
    for (path, spec, schema) in [
        ("/clusters/{id}/kubeconfig", "", "{}"),
        ("/db/{id}/connection-string", "", "{ type: string }"),
        ("/apps/{id}/config-vars", "", "{ additionalProperties: { type: string } }"),
        ("/clusters/{id}/file", "summary: Download the private key of a cluster", "{ type: string }"),
        ("/doors/{id}", "", "{ type: string, format: password }"),
    ] {
        let imported = v3(&answering(path, spec, schema));
        assert!(imported.reason(&format!("GET {path}")).ends_with("--include-sensitive credentials"), "{path}");
    }
}

#[test]
fn an_update_hides_a_new_secret_even_in_an_edited_result() {
    let document = |more| {
        let schema = format!("{{ properties: {{ a: {{ format: password }}, {more} }} }}");
        format!("openapi: 3.0.3\n{}", answering("/a", "", &schema))
    };
    let edited = Checked::of(&document("")).text.replace("hide: [a]", "drop: [salary]");
    let update = |document: &str, manifest: &str| {
        Checked::from(toolgate_import::update(document, manifest, &Default::default(), &Selection::default()).unwrap())
    };
    assert_eq!(update(&document(""), &edited).text, edited);
    let updated = update(&document("b: { writeOnly: true }"), &edited);
    assert_eq!(updated.value["tools"]["t"]["result"], json!({ "drop": ["salary"], "hide": ["a", "b"] }));
    assert!(updated.summary.to_string().contains("it now hides a, b"), "{}", updated.summary);
}

#[test]
fn an_answer_that_cannot_be_searched_is_named_for_review() {
    for (schema, is_named) in [
        ("{ type: object }", true),
        ("{ properties: { login: { $ref: 'other.yaml#/Login' } } }", true),
        ("{ type: array, items: { type: string } }", false),
    ] {
        assert_eq!(v3(&answering("/a", "", schema)).summary.undescribed == ["t"], is_named, "{schema}");
    }
}
