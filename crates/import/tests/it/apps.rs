//! Several apps in one manifest: adding one, and updating each alone.

use serde_json::{Value, json};
use toolgate_import::{Selection, Target, Which};

use crate::{Checked, try_import};

/// An app with a read for each of `things`, and a change whose body has the shared schema `Item` with `field`.
fn app(title: &str, things: &[&str], field: &str) -> String {
    let body = json!({ "properties": { "item": { "$ref": "#/components/schemas/Item" } } });
    let save =
        json!({ "operationId": "save", "requestBody": { "content": { "application/json": { "schema": body } } } });
    let reads = things.iter().map(|it| (format!("/{it}"), json!({ "get": { "operationId": it } })));
    let paths: Value = reads.chain([("/items".to_owned(), json!({ "post": save }))]).collect();
    let schemas = json!({ "Item": { "properties": { field: {} }, "required": [field] } });
    json!({ "openapi": "3.1.0", "info": { "title": title }, "paths": paths, "components": { "schemas": schemas } })
        .to_string()
}

fn shop() -> String {
    app("Shop", &["orders", "carts"], "price")
}

fn desk() -> String {
    app("Desk", &["tickets", "queues"], "subject")
}

fn add(document: &str, manifest: &str, url: &str, upstream: &str, prefix: &str) -> Result<Checked, String> {
    let given = |text: &str| Some(text.to_owned()).filter(|it| !it.is_empty());
    let target = Target { url: url.parse().unwrap(), workspace: None, upstream: given(upstream) };
    let selection = Selection { prefix: given(prefix), ..Selection::default() };
    toolgate_import::add(document, manifest, &target, &selection).map(Checked::from).map_err(|it| it.to_string())
}

/// `choice` is a URL, an upstream's name, or empty.
fn update(document: &str, manifest: &str, choice: &str) -> Result<Checked, String> {
    let upstream = Some(choice.to_owned()).filter(|it| !it.is_empty() && !it.contains(':'));
    let which = Which { upstream, url: choice.parse().ok() };
    let updated = toolgate_import::update(document, manifest, &which, &Selection::default());
    updated.map(Checked::from).map_err(|it| it.to_string())
}

fn first() -> String {
    try_import(&shop(), "http://shop", &Selection::default()).unwrap().manifest
}

fn both(prefix: &str) -> Checked {
    add(&desk(), &first(), "http://desk", "", prefix).unwrap()
}

fn refusal(outcome: Result<Checked, String>) -> String {
    outcome.err().unwrap()
}

#[test]
fn an_added_app_has_its_own_upstream_tools_and_schemas() {
    let both = both("");
    assert_eq!(both.names(), ["orders", "carts", "save", "tickets", "queues", "desk_save"]);
    assert_eq!(both.sends("save", json!({ "item": { "price": 1 } })), r#"POST /items {"item":{"price":1}}"#);
    assert!(both.call("desk_save", json!({ "item": { "price": 1 } })).unwrap_err().contains("subject"));
    assert_eq!(both.value["tools"]["desk_save"]["upstream"], "desk");
    assert_eq!(both.value["upstreams"]["desk"]["untrusted"], true);
    assert!(both.summary.to_string().contains("start with the upstream's: desk_save"), "{}", both.summary);
    let kept: Vec<_> = both.text.lines().filter(|line| *line != "    upstream: shop").collect();
    let mut rest = kept.iter();
    assert!(first().lines().all(|line| rest.any(|it| *it == line)), "{}", both.text);
}

#[test]
fn a_written_manifest_keeps_its_comments_and_what_each_tool_means() {
    let written = "# Ours.
workspace: ours
upstreams: { cms: { url: 'http://cms', identity: { type: credential } } } # One line.
logs:
  app: /var/log/app.log
tools:
  log: { description: Log., effect: read, logs: [app] }
  a: { description: A., effect: read, request: { method: GET, path: /a } } # Flow.
  b: &base # Anchored.
    # Above.
    description: |
      Two
      # lines
    effect: read
    request: { method: GET, path: /b }
  c:
    <<: *base
    description: C. # Merged.
  d: # {Braces} below.
    { description: D., effect: read, # Inside.
      request: { method: GET, path: /d } }
";
    let before = toolgate_manifest::Manifest::parse(written).unwrap();
    let after = add(&desk(), written, "http://desk", "", "").unwrap();
    for (name, tool) in &before.tools {
        assert_eq!(&after.manifest.tools[name], tool);
    }
    for comment in written.lines().filter_map(|line| line.split_once('#')) {
        assert!(after.text.contains(comment.1), "{}\n{}", comment.1, after.text);
    }
    assert_eq!(after.manifest.workspace, "ours");
    assert_eq!(update(&desk(), &after.text, "").unwrap().text, after.text);
}

#[test]
fn an_app_is_not_added_twice_and_a_taken_name_is_refused_with_the_fix() {
    let both = both("").text;
    for (document, url, name) in [(shop(), "http://shop/", ""), (desk(), "http://desk", "other")] {
        let error = refusal(add(&document, &both, url, name, "x"));
        assert!(error.contains("already has this app") && error.contains("--update"), "{error}");
    }
    assert!(refusal(add(&desk(), &both, "http://staging", "", "")).contains("another name with --upstream"));
    assert!(refusal(add(&desk(), &both, "http://staging", "a b", "")).contains("--upstream takes"));
    assert!(refusal(add(&desk(), &both, "http://staging", "staging", "a b")).contains("--prefix takes"));
    assert!(add(&desk(), &both, "http://staging", "staging", "").unwrap().names().contains(&"staging_tickets"));
}

#[test]
fn the_prefix_is_remembered() {
    for prefix in ["help", "help_"] {
        let grown = update(&app("Desk", &["tickets", "queues", "agents"], "subject"), &both(prefix).text, "").unwrap();
        assert_eq!(grown.names()[3..], ["help_tickets", "help_queues", "help_save", "help_agents"]);
    }
    let other = Selection { prefix: Some("other".into()), ..Selection::default() };
    let error = toolgate_import::update(&desk(), &both("help").text, &Which::default(), &other).err().unwrap();
    assert!(error.to_string().contains("renames no tool"), "{error}");
}

#[test]
fn no_app_is_updated_by_a_guess() {
    let both = both("").text;
    let twins = add(&desk(), &both, "http://staging", "staging", "").unwrap().text;
    let namesake = app("Shop", &["bins", "racks"], "size");
    let namesakes = add(&namesake, &first(), "http://store", "store", "").unwrap().text;
    let stranger = app("Mail", &["letters", "boxes"], "to");
    for (document, manifest, choice, words) in [
        (desk(), &twins, "", "give --upstream with one of: shop, desk, staging"),
        (namesake.clone(), &namesakes, "", "give --upstream with one of: shop, store"),
        (namesake, &namesakes, "shop", "the app of the upstream `store`, and not of `shop`"),
        (stranger.clone(), &both, "", "not clear which app"),
        (stranger, &first(), "", "does not look like the app of the upstream `shop`"),
        (desk(), &both, "shop", "the app of the upstream `desk`, and not of `shop`"),
        (desk(), &both, "http://shop", "the app of the upstream `desk`, and not of `shop`"),
        (desk(), &both, "http://elsewhere", "not clear which app"),
        (desk(), &both, "dsk", "did you mean `desk`?"),
        (desk(), &both.replacen("  desk:", "  help:", 1).replace("upstream: desk", "upstream: help"), "", "rename the"),
    ] {
        let error = refusal(update(&document, manifest, choice));
        assert!(error.contains(words), "{choice}: {error}");
    }
    let twice_over = Which { upstream: Some("shop".into()), url: "http://shop".parse().ok() };
    assert!(toolgate_import::update(&desk(), &both, &twice_over, &Selection::default()).is_ok());
    for choice in ["staging", "http://staging"] {
        let updated = update(&app("Desk", &["tickets"], "subject"), &twins, choice).unwrap();
        assert_eq!(
            updated.summary.removed,
            [("staging_queues".into(), "GET /queues is gone from the document".into())]
        );
    }
}

#[test]
fn a_record_with_no_title_still_updates_before_and_after_an_app_is_added() {
    let untitled = first().replace("  title: Shop\n", "");
    assert_ne!(untitled, first());
    assert_eq!(update(&shop(), &untitled, "").unwrap().text, first());
    let added = add(&desk(), &untitled, "http://desk", "", "").unwrap().text;
    assert_eq!(update(&shop(), &added, "").unwrap().text, both("").text);
}

#[test]
fn an_update_touches_nothing_of_another_app() {
    let names = ["shop", "desk", "mail"];
    let part = |manifest: &Value, name: &str| {
        let tools = manifest["tools"].as_object().unwrap().iter().filter(|(_, tool)| tool["upstream"] == name);
        let (tools, mut first): (Vec<_>, _) = (tools.collect(), manifest["imported"].clone());
        let added = first.as_object_mut().unwrap().shift_remove("apps").unwrap();
        let record = added.get(name).unwrap_or(&first);
        let schemas = record["schemas"].as_object().unwrap().keys().map(|it| &manifest["schemas"][it]);
        json!([tools, record, Vec::from_iter(schemas), manifest["upstreams"][name]])
    };
    let mut random = fastrand::Rng::with_seed(19);
    let mut manifest = add(&app("mail", &["letters"], "to"), &both("").text, "http://mail", "", "").unwrap();
    for round in 0..40 {
        let name = random.choice(names).unwrap();
        let things: Vec<_> = ["a", "b", "c", "orders", "desk_a"].into_iter().filter(|_| random.bool()).collect();
        let title = match name {
            "shop" => "Shop",
            "desk" => "Desk",
            other => other,
        };
        let document = app(title, &things, &format!("field{round}"));
        let updated = update(&document, &manifest.text, name).unwrap();
        for other in names.into_iter().filter(|other| *other != name) {
            assert_eq!(part(&updated.value, other), part(&manifest.value, other), "round {round}");
        }
        assert_eq!(part(&updated.value, name)[0].as_array().unwrap().len(), things.len() + 1, "round {round}");
        assert_eq!(update(&document, &updated.text, name).unwrap().text, updated.text, "round {round}");
        manifest = updated;
    }
}

#[test]
fn a_manifest_in_json_takes_an_app_unless_it_has_comments() {
    let json = serde_json::to_string_pretty(&both("").value).unwrap();
    let mail = app("Mail", &["letters"], "to");
    assert_eq!(add(&mail, &json, "http://mail", "", "").unwrap().names().len(), 8);
    let commented = json.replacen('{', "{ // Ours.", 1);
    assert!(refusal(add(&mail, &commented, "http://mail", "", "")).contains("JSON with comments"));
}
