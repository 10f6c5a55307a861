//! Documents as files: how they are saved, hostile ones, and real ones.

use serde_json::json;
use toolgate_import::{Selection, Sensitive};

use crate::{Checked, try_import};

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for document in [
        "openapi: 3.0.0\npaths:\n  /a:\n    get:\n      description: |\n        One\n        two\n",
        "{\n\"swagger\": \"2.0\",\n\"paths\": {\"/a\": {\"get\": {}}}}",
    ] {
        assert_eq!(
            Checked::of(&format!("\u{feff}{}", document.replace('\n', "\r\n"))).text,
            Checked::of(document).text
        );
    }
}

#[test]
fn what_is_no_document_is_refused_with_the_cause() {
    let levels = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    for (document, cause) in [
        (format!("openapi: 3.0.0\na0: &a0 [x]\n{}", levels.collect::<Vec<_>>().concat()), "aliases expand"),
        (format!("a: {}{}", "[".repeat(200), "]".repeat(200)), "128 levels"),
        ("openapi: 3.0.0\npaths: [\n".to_owned(), "not valid JSON or YAML"),
        ("<html>".to_owned(), "not an OpenAPI document"),
        ("openapi: 3.0.0\npaths: { /a: { $ref: '#/paths/~1a' } }".to_owned(), "cyclic"),
    ] {
        let error = try_import(&document, "http://app", &Selection::default()).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn any_text_reads_back_as_it_was() {
    let pieces = [
        "a",
        "no",
        "null",
        "1",
        "0x1",
        "1e3",
        ".inf",
        "~",
        " ",
        ": ",
        " #",
        "\n",
        "\r",
        "\t",
        "'",
        "\"",
        "\\",
        "{",
        "]",
        ",",
        "- ",
        "<<",
        "*",
        "&",
        "!",
        "$",
        "%",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        "\u{7f}",
        "\u{e0041}",
        "é",
        "😀",
        "\0",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        let text: String = (0..random.usize(1..4)).map(|_| random.choice(pieces).unwrap()).collect();
        let schema = json!({ "properties": { &text: { "enum": [text], "const": text } } });
        let body = json!({ "content": { "application/json": { "schema": schema } } });
        let post = json!({ "summary": text, "tags": [text], "requestBody": body });
        let imported = Checked::of(&json!({ "openapi": "3.1.0", "paths": { "/a": { "post": post } } }).to_string());
        let sent = imported.sends("post_a", json!({ imported.arguments("post_a")[0]: text }));
        assert_eq!(sent, format!("POST /a {}", json!({ &text: text })));
    }
}

#[test]
#[ignore = "needs ../shared: run scripts/test --shared"]
fn shared_data_every_document_imports_and_updates_to_itself() {
    let read = |name| std::fs::read_dir(format!("{}/../../../shared/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let folder = read("openapi").chain(read("more-openapi"));
    let files = folder.map(|entry| entry.unwrap().path()).filter(|file| file.extension().is_some_and(|it| it != "md"));
    let everything = Selection { sensitive: Sensitive::ALL.into(), ..Selection::default() };
    let mut tools = 0;
    for file in files {
        let document = std::fs::read_to_string(&file).unwrap();
        let imported = try_import(&document, "http://app", &everything).unwrap();
        assert!(!imported.summary.to_string().contains("cannot express"), "{file:?}: {}", imported.summary);
        tools += toolgate_manifest::Manifest::parse(&imported.manifest).unwrap().tools.len();
        let again =
            toolgate_import::update(&document, &imported.manifest, &Default::default(), &Selection::default()).unwrap();
        assert!(again.manifest == imported.manifest, "{file:?}: {}", again.summary);
    }
    assert!(tools > 1300, "{tools}");
}

#[test]
fn titles_that_say_nothing_in_latin_letters_still_give_each_app_its_workspace() {
    let workspace = |title: &str, url: &str| {
        let document = format!("openapi: 3.0.3\ninfo: {{ title: {title} }}\npaths: {{ /a: {{ get: {{}} }} }}");
        Checked::from(try_import(&document, url, &Selection::default()).unwrap()).manifest.workspace
    };
    assert_eq!(workspace("My Shop v2", "http://one"), "shop");
    for (one, other) in
        [("订单服务", "Склад"), ("CRM 订单", "CRM 客户"), ("OpenAPI definition", "API V1"), ("Acme Drive", "Acme Mail")]
    {
        assert_ne!(workspace(one, "http://one"), workspace(other, "http://one"));
        assert_eq!(workspace(one, "http://one"), workspace(one, "http://one"));
    }
    assert_ne!(workspace("FastAPI", "http://one"), workspace("FastAPI", "http://other"));
}
