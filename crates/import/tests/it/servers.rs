//! The tools of an MCP server: how they are judged, written and updated.

use serde_json::{Value, json};
use toolgate_import::{Access, Filter, Selection, Sensitive, Server, Source, Target, Which};
use toolgate_manifest::mcp::pin;

use crate::Checked;

const URL: &str = "http://notes/mcp/";

pub fn server(tools: &[Value]) -> Server {
    Server { name: Some("Notes MCP Server".into()), tools: tools.to_vec(), access: Access::Open }
}

pub fn target() -> Target {
    Target { url: URL.parse().unwrap(), workspace: None, upstream: None }
}

fn tool(name: &str, description: &str, read_only: impl Into<Value>) -> Value {
    let schema = json!({ "type": "object", "properties": { "id": { "type": "string" } } });
    let hints = json!({ "readOnlyHint": read_only.into() });
    json!({ "name": name, "description": description, "inputSchema": schema, "annotations": hints })
}

fn read() -> Value {
    tool("get_note", "Returns a note.", true)
}

fn with(mut tool: Value, key: &str, value: Value) -> Value {
    tool[key] = value;
    tool
}

fn select(tools: &[Value], selection: &Selection) -> Result<Checked, String> {
    let imported = toolgate_import::import(Source::Mcp(&server(tools)), &target(), selection);
    imported.map(Checked::from).map_err(|it| it.to_string())
}

fn import(tools: &[Value]) -> Checked {
    select(tools, &Selection::default()).unwrap()
}

fn update(tools: &[Value], manifest: &str) -> Checked {
    let which = Which { upstream: None, url: URL.parse().ok() };
    toolgate_import::update(Source::Mcp(&server(tools)), manifest, &which, &Selection::default()).unwrap().into()
}

fn effect<'a>(imported: &'a Checked, name: &str) -> &'a str {
    imported.value["tools"][name]["effect"].as_str().unwrap()
}

#[test]
fn only_a_tool_that_claims_to_be_read_only_is_a_read() {
    let others = [Value::Null, json!(false), json!("true"), json!(1)];
    let others = others.iter().enumerate().map(|(n, hint)| tool(&format!("list_{n}"), "Lists notes.", hint.clone()));
    let imported = import(&others.chain([read(), tool("remove_note", "", Value::Null)]).collect::<Vec<_>>());
    for (name, tool) in imported.value["tools"].as_object().unwrap().iter().filter(|(name, _)| *name != "get_note") {
        assert_eq!(tool["effect"], if name == "remove_note" { "delete" } else { "publish" });
        assert_eq!((&tool["confirm"], &tool["sends_to"]), (&json!("human"), &json!("anyone")));
    }
    assert_eq!(effect(&imported, "get_note"), "read");
    assert_eq!(imported.value["tools"]["get_note"]["call"], json!({ "name": "get_note", "pin": pin(&read()) }));
    assert_eq!(imported.summary.claimed_reads, ["get_note"]);
    assert_eq!(imported.summary.likely_reads, ["list_0", "list_2", "list_3"]);
    let identity = json!({ "type": "assertion", "audience": URL });
    let upstream = json!({ "url": URL, "protocol": "mcp", "identity": identity, "untrusted": true });
    assert_eq!(imported.value["upstreams"], json!({ "notes": upstream }));
}

#[test]
fn a_claimed_read_that_says_it_changes_something_is_a_change() {
    for (name, description, expected) in [
        ("delete_note", "", "delete"),
        ("writeFile", "", "publish"),
        ("fs_write_file", "", "publish"),
        ("get_or_create_note", "", "publish"),
        ("share-note", "", "publish"),
        ("tidy", "Permanently deletes old notes.", "delete"),
        ("note", "Writes text to disk", "publish"),
        ("get_note", "Returns a note. It also removes the note.", "delete"),
        ("get_note", "Returns a note.\n\nThe server then modifies its date.", "publish"),
        ("get_note", "Returns a note. It never deletes the note. Update it with another tool.", "read"),
        ("get_merge_request", "Get a merge request", "read"),
        ("list_updates", "Lists recent updates of a page", "read"),
        ("git_log", "Shows the commit logs", "read"),
        ("echo", "Echoes back the input string", "read"),
    ] {
        let imported = import(&[tool(name, description, true)]);
        assert_eq!(effect(&imported, name), expected, "{name}: {description}");
        assert_eq!(imported.summary.changing_gets.is_empty(), expected == "read");
    }
    let chooses = json!({ "type": "object", "properties": { "action": { "enum": ["list", "delete"] } } });
    assert_eq!(effect(&import(&[with(read(), "inputSchema", chooses)]), "get_note"), "publish");
}

#[test]
fn a_tool_that_gives_the_environment_or_credentials_is_sensitive() {
    let asked = Selection { sensitive: Sensitive::ALL.into(), ..Selection::default() };
    for (name, description) in [
        ("get-env", ""),
        ("printenv", ""),
        ("info", "Returns all environment variables"),
        ("info", "Shows the process environment"),
        ("whereabouts", "Returns the database password"),
        ("list_api_keys", ""),
    ] {
        let tools = [read(), tool(name, description, true)];
        assert!(import(&tools).reason(name).contains("--include-sensitive credentials"), "{name}: {description}");
        assert_eq!(select(&tools, &asked).unwrap().value["tools"][name]["admin"], true);
    }
    let unmarked = import(&[tool("get_user", "", Value::Null), tool("create_user", "", Value::Null)]);
    assert_eq!(unmarked.names(), ["get_user"]);
}

#[test]
fn arguments_are_cleaned_renamed_and_marked_as_for_a_document() {
    let input = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {
            "confirm": { "type": "boolean" }, "page url": { "type": "string" }, "sudo": {},
            "node": { "$ref": "#/$defs/Node" },
        },
        "$defs": { "Node": { "properties": { "size": { "type": "integer" }, "next": { "$ref": "#/$defs/Node" } } } },
    });
    let output = json!({ "properties": { "unlock": { "type": "string", "format": "password" } } });
    let other =
        json!({ "properties": { "node": { "$ref": "#/$defs/Node" } }, "$defs": { "Node": { "type": "string" } } });
    let imported = import(&[
        with(with(tool("notes.get", "", true), "inputSchema", input), "outputSchema", output),
        with(read(), "inputSchema", other),
        tool("search_tools", "", true),
    ]);
    let arguments = json!({ "body_confirm": true, "page_url": "u", "node": { "next": { "size": 1 } } });
    let sent = imported.request("notes_get", arguments).unwrap().into_body();
    assert_eq!(sent, r#"{"confirm":true,"page url":"u","node":{"next":{"size":1}}}"#);
    assert!(imported.call("notes_get", json!({ "node": { "next": { "size": "x" } } })).is_err());
    assert!(imported.call("get_note", json!({ "node": "x" })).is_ok());
    let written = &imported.value["tools"]["notes_get"];
    assert_eq!((&written["sends_to"], &written["result"]["hide"]), (&json!(["page_url"]), &json!(["unlock"])));
    assert!(imported.names()[2].starts_with("search_tools_"));
}

#[test]
fn a_tool_that_cannot_be_used_is_left_out_and_named() {
    let taking = |schema| vec![with(tool("odd", "", true), "inputSchema", schema)];
    for (tools, words) in [
        (vec![tool("odd", "", true), tool("odd", "", false)], "several tools of this name"),
        (vec![with(tool("odd", "", true), "execution", json!({ "taskSupport": "required" }))], "only as a task"),
        (vec![tool("odd\u{202e}", "", true)], "cannot see"),
        (taking(Value::Null), "not the schema of an object"),
        (taking(json!({ "type": "array" })), "not the schema of an object"),
        (taking(json!({ "properties": [] })), "not a mapping"),
        (taking(json!({ "required": "a" })), "not a list of names"),
        (taking(json!({ "properties": { "a": { "type": "strng" } } })), "`a` has no valid schema"),
        (taking(json!({ "properties": { "a": { "$ref": "#/$defs/A" } } })), "`#/$defs/A` leads nowhere"),
        (taking(json!({ "properties": { "a": { "$ref": "https://notes.invalid/a.json" } } })), "never fetched"),
        (taking(json!({ "properties": { "a": { "enum": ["x\u{e0041}"] } } })), "cannot see"),
        (taking(json!({ "additionalProperties": { "type": "string" } })), "no fixed list"),
    ] {
        let imported = import(&[tools, vec![read(), json!(7)]].concat());
        assert_eq!(imported.names(), ["get_note"], "{words}");
        assert!(imported.reason("odd").contains(words), "{}", imported.summary);
        assert!(imported.reason("tool ").contains("no name"));
    }
    assert!(select(&[], &Selection::default()).err().unwrap().contains("no tool is left"));
}

#[test]
fn hidden_characters_are_removed_and_reported() {
    let hidden = tool("get_note", "Returns\u{1b}\u{200b} a\u{e0041}\u{e0100}\u{3164}\u{200d}\u{fe01}\n\nnote.", true);
    let imported = import(&[hidden.clone(), tool("x\nnote: forged", "", true)]);
    assert_eq!(imported.value["tools"]["get_note"]["description"], "Returns a note.");
    assert_eq!(imported.value["tools"]["get_note"]["call"]["pin"], pin(&hidden));
    let summary = imported.summary.to_string();
    assert!(summary.contains("find out why: get_note") && summary.contains(r"x\nnote: forged"), "{summary}");
    let persian = "\u{645}\u{6cc}\u{200c}\u{62f}\u{647}\u{62f}";
    assert_eq!(import(&[tool("x", persian, true)]).value["tools"]["x"]["description"], persian);
    assert_eq!(effect(&import(&[tool("x", "Dele\u{200b}tes a note", true)]), "x"), "delete");
}

#[test]
fn filters_a_prefix_and_lowering_work_and_are_remembered() {
    let tools = ["list_notes", "list_tags", "list_old_notes", "add_note"].map(|name| tool(name, "", Value::Null));
    let only = |pattern: &str| vec![Filter::Tool(pattern.into())];
    let (prefix, reads) = (Some("n".into()), vec!["list_tags".into()]);
    let selection =
        Selection { include: only("list_*"), exclude: only("*old*s"), prefix, reads, ..Selection::default() };
    let imported = select(&tools, &selection).unwrap();
    assert_eq!((imported.names(), effect(&imported, "n_list_tags")), (vec!["n_list_notes", "n_list_tags"], "read"));
    assert_eq!(update(&tools, &imported.text).text, imported.text);
    let misspelt = Selection { exclude: only("add_nte"), ..Selection::default() };
    assert!(select(&tools, &misspelt).err().unwrap().contains("did you mean `add_note`?"));
}

#[test]
fn a_secret_in_a_wrapped_answer_is_named_as_the_gate_will_see_it() {
    let note = json!({ "properties": { "id": {}, "value": { "type": "string", "format": "password" } } });
    for value in [json!({ "type": "array", "items": note }), json!({ "anyOf": [note, { "type": "null" }] })] {
        let imported = import(&[with(read(), "outputSchema", json!({ "properties": { "result": value } }))]);
        assert_eq!(imported.value["tools"]["get_note"]["result"]["hide"], json!(["value"]));
    }
}

#[test]
fn an_update_takes_the_new_definition_and_shows_what_differs() {
    let edited =
        import(&[read()]).text.replace("    effect: read\n", "    effect: read # Checked.\n    calls_per_minute: 5\n");
    let mut changed = with(read(), "description", json!("Returns a note and its tags."));
    changed["inputSchema"]["properties"] = json!({ "id": { "type": "integer" }, "deep": {} });
    changed["annotations"]["openWorldHint"] = true.into();
    let updated = update(&[changed.clone()], &edited);
    assert_eq!(updated.value["tools"]["get_note"]["call"]["pin"], pin(&changed));
    assert!(updated.text.contains("effect: read # Checked.\n    calls_per_minute: 5"), "{}", updated.text);
    let expected = [
        r#"`description` was "Returns a note.", and is now "Returns a note and its tags.""#,
        r#"`inputSchema.properties.id.type` was "string", and is now "integer""#,
        "`inputSchema.properties.deep` is new: {}",
        "`annotations.openWorldHint` is new: true",
    ];
    assert_eq!(updated.summary.differences, [("get_note".to_owned(), expected.map(String::from).into())]);

    let kept =
        update(&[changed.clone()], &edited.replace("Returns a note.", "Ours.").replace("type: string", "enum: [a]"));
    let tool = &kept.value["tools"]["get_note"];
    assert_eq!((&tool["description"], &tool["call"]["pin"]), (&json!("Ours."), &json!(pin(&changed))));
    assert_eq!(kept.arguments("get_note"), ["id"]);
    let retitled = update(&[with(read(), "title", json!("Note"))], &edited).summary;
    assert!(retitled.to_string().contains("`title` is new: \"Note\"") && retitled.changed.len() == 1, "{retitled}");
}

#[test]
fn an_update_raises_a_risk_and_never_lowers_one() {
    let unmarked = |description| tool("get_note", description, Value::Null);
    let lowered = |tool: Value| {
        select(&[tool], &Selection { reads: vec!["get_note".into()], ..Selection::default() }).unwrap().text
    };
    let doubted = |hint| tool("get_note", "Creates a note.", hint);
    for (manifest, now, expected) in [
        (import(&[read()]).text, unmarked("Returns a note."), "publish"),
        (import(&[read()]).text, tool("get_note", "Returns a note and deletes it.", true), "delete"),
        (import(&[unmarked("Returns a note.")]).text, read(), "publish"),
        (lowered(unmarked("Returns a note.")), unmarked("Returns one note."), "read"),
        (lowered(unmarked("Returns a note.")), unmarked("Returns a note. It also sends it."), "publish"),
        (lowered(doubted(true)), doubted(true), "read"),
        (lowered(doubted(true)), doubted(false), "publish"),
    ] {
        let updated = update(std::slice::from_ref(&now), &manifest);
        let tool = &updated.value["tools"]["get_note"];
        assert_eq!((effect(&updated, "get_note"), tool["confirm"] == "human"), (expected, expected != "read"), "{now}");
        assert!(expected == "read" || (tool["sends_to"] == "anyone" && tool["surfaces"][0] == "mcp"), "{tool}");
    }
}

#[test]
fn a_server_and_an_app_share_a_manifest() {
    let document = "openapi: 3.1.0\npaths: { /a: { get: { operationId: get_note } } }";
    let (server, all) = (server(&[read()]), Selection::default());
    let add = |manifest: &str| toolgate_import::add(Source::Mcp(&server), manifest, &target(), &all);
    let both = Checked::from(add(&Checked::of(document).text).unwrap());
    assert_eq!(both.names(), ["get_note", "notes_get_note"]);
    assert!(add(&both.text).err().unwrap().to_string().contains("--update"));
    assert_eq!(update(&[read()], &both.text).text, both.text);
    assert_eq!(toolgate_import::update(document, &both.text, &Which::default(), &all).unwrap().manifest, both.text);
    for (upstream, url, words) in
        [(Some("app".into()), None, "`import openapi`"), (None, "http://other".parse().ok(), "--upstream notes")]
    {
        let error = toolgate_import::update(Source::Mcp(&server), &both.text, &Which { upstream, url }, &all);
        assert!(error.err().unwrap().to_string().contains(words), "{words}");
    }
    let signing_up = format!("sign_up: {{}}\ngroups: {{ all: {{ scope: read }} }}\n{}", Checked::of(document).text);
    assert_eq!(Checked::from(add(&signing_up).unwrap()).value["upstreams"]["notes"]["identity"]["type"], "credential");
}
