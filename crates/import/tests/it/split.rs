//! Documents that are split over local files, and the files that they must not reach.

use std::path::Path;

use serde_json::json;
use tempfile::TempDir;
use toolgate_import::{Folder, Selection, Source, Target, Which};

use crate::Checked;

fn tree(files: &[(&str, &str)]) -> TempDir {
    let top = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = top.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    top
}

/// Imports `api/main.yaml`, and checks that an update then changes nothing.
fn import(top: &TempDir, root: Option<&Path>) -> Result<Checked, String> {
    let file = top.path().join("api/main.yaml");
    let (text, folder) =
        (std::fs::read_to_string(&file).unwrap(), Folder::of(&file, root).map_err(|it| it.to_string())?);
    let source = Source::OpenApi { text: &text, folder: folder.as_ref() };
    let target = Target { url: "http://app".parse().unwrap(), workspace: None, upstream: None };
    let imported = toolgate_import::import(source, &target, &Selection::default()).map_err(|it| it.to_string())?;
    let again = toolgate_import::update(source, &imported.manifest, &Which::default(), &Selection::default());
    assert_eq!(again.unwrap().manifest, imported.manifest);
    Ok(imported.into())
}

/// `/a` takes the parameter at `reference`, and `/b` takes none.
fn referring_to(reference: &str) -> String {
    let paths = json!({ "/a": { "get": { "parameters": [{ "$ref": reference }] } }, "/b": { "get": {} } });
    json!({ "openapi": "3.1.0", "paths": paths }).to_string()
}

const PRIVATE: &str = "{ name: private_word, in: query }";

#[test]
fn paths_parameters_and_schemas_come_from_files_that_refer_to_each_other() {
    let top = tree(&[
        (
            "api/main.yaml",
            "openapi: 3.0.3
paths: { $ref: paths/index.yaml }
components: { schemas: { Pet: { $ref: './schemas/Pet.yaml' }, Name: { type: string, maxLength: 3 } } }",
        ),
        ("api/paths/index.yaml", "/pets: { $ref: 'all%20pets.yml' }"),
        (
            "api/paths/all pets.yml",
            "\u{feff}get:\r\n  parameters: [$ref: '../common.json#/limit']\r\n  responses: { 200: { content: { \
             application/json: { schema: { $ref: ../schemas/ApiKey.yaml } } } } }\r\npost:\r\n  requestBody: \
             { content: { application/json: { schema: { $ref: '../main.yaml#/components/schemas/Pet' } } } }\r\n",
        ),
        (
            "api/common.json",
            r##"{ "limit": { "name": "limit", "in": "query", "schema": { "$ref": "#/n" } },
                "n": { "type": "integer" } }"##,
        ),
        (
            "api/schemas/Pet.yaml",
            "properties: { name: { $ref: '../main.yaml#/components/schemas/Name' }, keeper: { $ref: Keeper.yaml }, \
             kind: { const: { $ref: data.json } } }",
        ),
        (
            "api/schemas/Keeper.yaml",
            "properties: { pet: { $ref: '../main.yaml#/components/schemas/Pet' }, boss: { $ref: '#' } }",
        ),
        ("api/schemas/ApiKey.yaml", "properties: { value: { type: string } }"),
    ]);
    let imported = import(&top, None).unwrap();
    assert_eq!(imported.sends("get_pets", json!({ "limit": 2 })), "GET /pets?limit=2");
    assert!(imported.call("get_pets", json!({ "limit": "x" })).is_err());
    assert_eq!(imported.value["tools"]["get_pets"]["result"]["hide"], json!(["value"]));
    let named = |name| json!({ "keeper": { "boss": { "pet": { "name": name } } }, "kind": { "$ref": "data.json" } });
    assert!(imported.call("post_pets", named("Rex")).is_ok());
    assert!(imported.call("post_pets", named("Rover")).is_err());
    assert_eq!(
        Vec::from_iter(imported.value["schemas"].as_object().unwrap().keys()),
        ["Keeper", "Name", "Pet", "common_n"]
    );
}

#[test]
fn a_file_outside_the_folder_needs_a_wider_root() {
    for reference in ["../common/p.yaml", "%2e%2e/common/p.yaml", "x/../../common/p.yaml", "..%2Fcommon/p.yaml"] {
        let top = tree(&[("api/main.yaml", &referring_to(reference)), ("common/p.yaml", PRIVATE)]);
        let narrow = import(&top, None).unwrap();
        assert_eq!(narrow.names(), ["get_b"]);
        assert!([reference, "--root"].iter().all(|it| narrow.reason("GET /a").contains(it)), "{}", narrow.summary);
        assert_eq!(import(&top, Some(top.path())).unwrap().arguments("get_a"), ["private_word"]);
        assert!(import(&top, Some(&top.path().join("common"))).err().unwrap().contains("not under --root"));
        assert!(import(&top, Some(&top.path().join("none"))).err().unwrap().contains("not a folder"));
    }
}

#[test]
#[cfg(unix)]
fn a_link_does_not_lead_out_of_the_folder() {
    for (link, to, reference) in [("api/p.yaml", "out/p.yaml", "p.yaml"), ("api/in", "out", "in/p.yaml")] {
        let top = tree(&[("api/main.yaml", &referring_to(reference)), ("out/p.yaml", PRIVATE)]);
        std::os::unix::fs::symlink(top.path().join(to), top.path().join(link)).unwrap();
        assert!(import(&top, None).unwrap().reason("GET /a").contains("is linked to a file outside"));
        assert_eq!(import(&top, Some(top.path())).unwrap().arguments("get_a"), ["private_word"]);
    }
}

#[test]
fn what_is_not_read_leaves_its_operation_out_with_the_reason() {
    let circle = ("api/circle.yaml", "$ref: circle.yaml");
    let top = tree(&[("api/p.yaml", PRIVATE), ("api/.config/p.yaml", PRIVATE), ("api/p.txt", PRIVATE), circle]);
    let absolute = top.path().join("api/p.yaml").display().to_string();
    for (reference, words) in [
        (&*absolute, "an absolute path"),
        (&format!("file://{absolute}"), "never fetched"),
        ("https://app.invalid/p.yaml", "never fetched"),
        (".config/p.yaml", "hidden"),
        ("p.txt", "not a .json"),
        ("gone.yaml#/p", "`gone.yaml`, which is not there"),
        ("p.yaml#/nothing", "`p.yaml#/nothing` leads nowhere"),
        ("circle.yaml", "`circle.yaml` is cyclic"),
    ] {
        std::fs::write(top.path().join("api/main.yaml"), referring_to(reference)).unwrap();
        let imported = import(&top, None).unwrap();
        assert_eq!(imported.names(), ["get_b"]);
        assert!(imported.reason("GET /a").contains(words), "{}", imported.summary);
    }
}

#[test]
fn a_broken_file_and_too_much_to_read_are_errors() {
    let top = tree(&[("api/main.yaml", &referring_to("0.json")), ("api/0.json", "a: 1\nb: [")]);
    assert!(import(&top, None).err().unwrap().starts_with("0.json: line 2"));
    let file = |number: usize| top.path().join(format!("api/{number}.json"));
    std::fs::File::create(file(0)).unwrap().set_len(65 << 20).unwrap();
    assert!(import(&top, None).err().unwrap().contains("over the limit of 64 MiB"));
    (0..=10_000)
        .for_each(|n| std::fs::write(file(n), json!({ "$ref": format!("{}.json", n + 1) }).to_string()).unwrap());
    assert!(import(&top, None).err().unwrap().contains("more than 10,000 files"));
}

#[test]
fn no_spelling_of_a_reference_reads_a_file_outside() {
    let top = tree(&[("p.yaml", PRIVATE), ("api-2/p.yaml", PRIVATE), ("api/in/p.yaml", "{ name: own, in: query }")]);
    let absolute = top.path().display().to_string();
    let pieces = ["..", "..", ".", "", "in", "in", "api", "api-2", "%2e%2E", "..%2f", "..\\", "%00", &absolute];
    let (mut random, mut read, mut refused) = (fastrand::Rng::with_seed(2), 0, 0);
    for _ in 0..150 {
        let folders: Vec<_> = (0..random.usize(1..4)).map(|_| random.choice(pieces).unwrap()).collect();
        let reference = format!("{}/p.yaml", folders.join("/"));
        std::fs::write(top.path().join("api/main.yaml"), referring_to(&reference)).unwrap();
        let printed = import(&top, None).map(|it| format!("{}{}", it.text, it.summary)).unwrap();
        read += usize::from(printed.contains("own: $own"));
        refused += usize::from(printed.contains("--root"));
        assert!(!printed.contains("private_word"), "{reference}");
    }
    assert!(read > 0 && refused > 0, "{read} read, {refused} refused");
}
