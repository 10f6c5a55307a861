//! Bodies of parts, text or bytes, and answers that are files.

use serde_json::{Value, json};
use toolgate_manifest::Payload;

use crate::{Checked, v3};

fn png() -> Value {
    json!({ "name": "a.png", "mediaType": "image/png", "base64": "UE5H" })
}

fn taking(content: &str) -> Checked {
    v3(&format!("paths: {{ /b: {{ get: {{}} }}, /a: {{ post: {{ requestBody: {{ content: {{ {content} }} }} }} }} }}"))
}

/// The media type and the bytes that `post_a` sends.
fn sent(imported: &Checked, arguments: Value) -> (String, String) {
    let request = imported.request("post_a", arguments).unwrap();
    let payload = request.extensions().get().map(|Payload(bytes)| String::from_utf8(bytes.to_vec()).unwrap());
    (request.headers()["content-type"].to_str().unwrap().to_owned(), payload.unwrap_or(request.into_body()))
}

/// Each part as `NAME=CONTENT`, with `@` for `=` if it is a file.
fn parts(imported: &Checked, arguments: Value) -> Vec<String> {
    let (media_type, body) = sent(imported, arguments);
    let boundary = media_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let written = |(head, content): (&str, &str)| {
        let mark = if head.contains("filename=") { '@' } else { '=' };
        format!("{}{mark}{}", head.split('"').nth(1).unwrap(), content.trim_end())
    };
    body.split(&format!("--{boundary}")).filter_map(|part| part.split_once("\r\n\r\n")).map(written).collect()
}

#[test]
fn each_field_of_a_multipart_body_is_a_part() {
    let imported = taking(
        "multipart/form-data: { encoding: { bare: { contentType: image/png } }, schema: { properties: {
          one: { type: string, format: binary }, many: { type: array, items: { type: string, format: binary } },
          new: { contentMediaType: image/png }, bare: {},
          text: { contentMediaType: image/png, contentEncoding: base64 },
          tags: { type: array }, about: { type: object }, sudo: { type: string } } } }",
    );
    let arguments = json!({
        "one": png(), "many": [png(), png()], "new": png(), "bare": png(), "text": "UE5H",
        "tags": ["x", 1], "about": { "k": 1 },
    });
    let expected =
        ["one@PNG", "many@PNG", "many@PNG", "new@PNG", "bare@PNG", "text=UE5H", "tags=x", "tags=1", r#"about={"k":1}"#];
    assert_eq!(parts(&imported, arguments), expected);
    assert!(!imported.arguments("post_a").contains(&"sudo"));
    assert!(imported.call("post_a", json!({ "one": "a.png" })).is_err());
    assert_eq!(imported.value["tools"]["post_a"]["confirm"], "human");
}

#[test]
fn swaggers_form_data_is_multipart_with_a_file_or_with_no_other_choice() {
    let swagger = |consumes: &str, field: &str| {
        Checked::of(&format!(
            "swagger: '2.0'\npaths: {{ /a: {{ post: {{ consumes: [{consumes}], parameters: [
              {{ name: ids, in: formData, type: array }}, {{ name: f, in: formData, type: {field} }}] }} }} }}"
        ))
    };
    assert_eq!(parts(&swagger("", "file"), json!({ "ids": "1,2", "f": png() })), ["ids=1,2", "f@PNG"]);
    assert_eq!(parts(&swagger("multipart/form-data", "string"), json!({ "f": "x" })), ["f=x"]);
    let either = swagger("multipart/form-data, application/x-www-form-urlencoded", "string");
    assert_eq!(either.sends("post_a", json!({ "ids": [1, 2] })), "POST /a ids=1,2");
}

#[test]
fn a_text_or_a_file_is_sent_in_a_type_that_the_operation_takes() {
    let (text, file) = (json!({ "body": "<a/>" }), json!({ "file": png() }));
    for (content, arguments, media_type, body) in [
        ("text/markdown: {}", &text, "text/markdown", "<a/>"),
        ("application/atom+xml: { schema: { properties: { a: {} } } }", &text, "application/atom+xml", "<a/>"),
        ("application/octet-stream: {}", &file, "application/octet-stream", "PNG"),
        ("image/jpeg: {}, image/png: {}", &file, "image/png", "PNG"),
        ("image/*: {}", &file, "image/png", "PNG"),
        ("'*/*': { schema: { type: string, format: binary } }", &file, "image/png", "PNG"),
        ("text/plain: {}, application/json: { schema: { type: string } }", &text, "application/json", "\"<a/>\""),
    ] {
        assert_eq!(sent(&taking(content), arguments.clone()), (media_type.into(), body.into()), "{content}");
    }
    assert!(taking("image/jpeg: {}, image/gif: {}").call("post_a", file).is_err());
}

#[test]
fn a_body_that_cannot_be_written_or_checked_is_left_out() {
    for (content, words) in [
        ("application/x-protobuf: { schema: { properties: { a: {} } } }", "as application/x-protobuf"),
        ("multipart/mixed: {}", "as multipart/mixed"),
        ("application/json: { schema: { format: binary } }", "as application/json"),
        ("application/xml: { schema: { properties: { sudo: {} } } }", "a text with `sudo`"),
    ] {
        assert!(taking(content).reason("POST /a").contains(words), "{content}");
    }
}

#[test]
fn an_operation_that_answers_with_a_file_asks_for_it() {
    let accept = |imported: Checked| imported.value["tools"]["get_a"]["request"]["headers"]["Accept"].clone();
    let giving = |content| {
        v3(&format!("paths: {{ /a: {{ get: {{ responses: {{ 200: {{ content: {{ {content} }} }} }} }} }} }}"))
    };
    assert_eq!(accept(giving("image/png: {}, image/webp: {}")), "image/png, image/webp, */*;q=0.5");
    assert_eq!(accept(giving("image/png: {}, application/json: {}")), Value::Null);
    let swagger =
        "swagger: '2.0'\nproduces: [application/json]\npaths: { /a: { get: { produces: [application/pdf] } } }";
    assert_eq!(accept(Checked::of(swagger)), "application/pdf, */*;q=0.5");
}
