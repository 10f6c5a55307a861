//! Multipart, text and file bodies, and paths of several segments.

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{executor::block_on, stream};
use serde_json::{Value, json};
use toolgate_manifest::{File, Manifest, Payload};

use super::{HEAD, build, compiled, parsed, problems, template};

fn file(name: &str, media_type: &str, bytes: &[u8]) -> Value {
    json!({ "name": name, "mediaType": media_type, "base64": BASE64_STANDARD.encode(bytes) })
}

fn payload(request: &http::Request<String>) -> Vec<u8> {
    request.extensions().get::<Payload>().unwrap().0.to_vec()
}

/// Each part's name, file name and bytes, as another library reads them.
fn parts(request: &http::Request<String>) -> Vec<(String, Option<String>, Vec<u8>)> {
    let boundary = multer::parse_boundary(request.headers()["content-type"].to_str().unwrap()).unwrap();
    let mut form = multer::Multipart::new(stream::iter([Ok::<_, std::io::Error>(payload(request))]), boundary);
    let read = |part: multer::Field| {
        (part.name().unwrap().into(), part.file_name().map(String::from), block_on(part.bytes()).unwrap().into())
    };
    std::iter::from_fn(|| block_on(form.next_field()).unwrap().map(read)).collect()
}

#[test]
fn no_value_reaches_another_part() {
    let template =
        template("{ method: POST, path: /up, multipart: { title: $a, 'files[]': $b, meta: $c, kind: fixed } }");
    let pieces = ["\r\n", "--", "\"", "\r\n\r\n", "Content-Disposition: form-data; name=\"kind\"", "é", ";", "a"];
    let mut random = fastrand::Rng::with_seed(19);
    for _ in 0..300 {
        let title: String = (0..random.usize(..8)).map(|_| random.choice(pieces).unwrap()).collect();
        let name: String =
            (0..random.usize(1..5)).map(|_| random.choice(["\"", "é", "; name=kind", "a"]).unwrap()).collect();
        let bytes: Vec<u8> = title.bytes().chain((0..random.usize(..40)).map(|_| random.u8(..))).collect();
        let sent = file(&name, "image/png", &bytes);
        assert_eq!(File::of(&sent).unwrap().size(), bytes.len());
        let request = build(&template, &json!({ "a": title, "b": [sent, sent], "c": { "x": 1 } }).to_string()).unwrap();
        let attached = ("files[]".into(), Some(name.replace('"', "%22")), bytes.clone());
        let text = |name: &str, text: &str| (name.to_owned(), None, text.as_bytes().to_vec());
        let expected =
            [text("title", &title), attached.clone(), attached, text("meta", r#"{"x":1}"#), text("kind", "fixed")];
        assert_eq!(parts(&request), expected);
        let shown: Value = request.body().parse().unwrap();
        assert_eq!(shown["files[]"][1], format!("<file {name}, image/png, {} bytes>", bytes.len()));
    }
}

#[test]
fn a_file_is_the_whole_body_and_is_never_read_as_parameters() {
    let template = template("{ method: PUT, path: /up, file: $a }");
    let sent = |file: Value| build(&template, &json!({ "a": file }).to_string());
    for (claimed, expected) in [
        ("image/png", "image/png"),
        ("application/x-www-form-urlencoded", "application/octet-stream"),
        ("Multipart/Form-Data; boundary=x", "application/octet-stream"),
        ("application/json", "application/octet-stream"),
    ] {
        let request = sent(file("a.png", claimed, b"\0_method=DELETE")).unwrap();
        assert_eq!(
            (&payload(&request)[..], &request.headers()["content-type"]),
            (&b"\0_method=DELETE"[..], &expected.parse().unwrap())
        );
        assert_eq!(request.headers()["content-disposition"], "attachment; filename=\"a.png\"");
    }
    for base64 in ["aGk=", "aGk", "aG\r\nk=\n"] {
        assert_eq!(payload(&sent(json!({ "base64": base64 })).unwrap()), b"hi");
    }
    for (wrong, words) in [
        (file("../a", "image/png", b""), "no folder"),
        (file("a\r\nX: 1", "image/png", b""), "no control character"),
        (file("a", "image/png\r\nX: 1", b""), "`mediaType`"),
        (file("a", "image/png; a=\"\r\nX: 1\"", b""), "`mediaType`"),
        (file("a", "png", b""), "`mediaType`"),
        (json!({ "base64": "data:image/png;base64,aGk=" }), "no `data:`"),
        (json!("aGk="), "must be a file"),
    ] {
        let error = sent(wrong).unwrap_err();
        assert!(error.starts_with("argument `a`") && error.contains(words), "{error}");
    }
}

#[test]
fn text_is_sent_as_it_is() {
    for (headers, media_type) in
        [("{}", "text/plain; charset=utf-8"), ("{ Content-Type: application/xml }", "application/xml")]
    {
        let template = template(&format!("{{ method: POST, path: /a, headers: {headers}, text: $a }}"));
        let request = build(&template, r#"{"a": "<a b=\"é\"/>\n"}"#).unwrap();
        assert_eq!(
            (request.body().as_str(), request.headers()["content-type"].to_str().unwrap()),
            ("<a b=\"é\"/>\n", media_type)
        );
        assert!(build(&template, r#"{"a": {}}"#).unwrap_err().contains("must be a string"));
    }
}

#[test]
fn a_path_of_several_segments_stays_below_its_start() {
    let template = template("{ method: GET, path: '/raw/{a*}/at/{b}' }");
    let uri =
        |a: &str| build(&template, &json!({ "a": a, "b": "x/y" }).to_string()).map(|it| it.uri().path().to_owned());
    assert_eq!(uri("docs/a b?#%2e/.env").unwrap(), "/api/raw/docs/a%20b%3F%23%252e/.env/at/x%2Fy");
    for wrong in ["", "/a", "a/", "a//b", "a/./b", "a/../b", "..", "a\\..\\b"] {
        assert!(uri(wrong).unwrap_err().contains("empty, `.` or `..`"), "{wrong}");
    }
}

#[test]
fn under_impersonation_no_body_names_a_user() {
    let head = HEAD
        .replace("credential, header: X-Api-Key", "impersonate, header: Sudo, credential: { env: K }, never: [root]");
    let tool = |request| {
        format!(
            "{head}  t: {{ description: d, effect: write, input: {{ properties: {{ a: {{}} }} }}, request: {request} }}"
        )
    };
    assert!(problems(&tool("{ method: POST, path: /a, multipart: { sudo: $a } }")).contains("whom to act as"));
    let template = compiled(&tool("{ method: POST, path: /a, headers: { Content-Type: application/json }, file: $a }"));
    let arguments = json!({ "a": file("a.json", "text/plain", br#"{"sudo":"root"}"#) });
    assert!(build(&template, &arguments.to_string()).unwrap_err().contains("whom to act as"));
}

#[test]
fn check_names_each_mistake_and_an_older_gate_would_refuse_the_rest() {
    let input = "{ properties: { s: { type: string }, o: { type: object } }, required: [s] }";
    let tool = |keys| {
        format!(
            "{HEAD}  t: {{ description: d, effect: write, input: {input}, audit_values: [s, o], \
             request: {{ {keys} }} }}"
        )
    };
    for (keys, words) in [
        ("method: GET, path: /a, text: $s", "a GET request cannot have a `text`"),
        ("method: PUT, path: /a, body: {}, multipart: { a: $s }", "cannot be used together"),
        ("method: PUT, path: /a, file: $s", "must be an object with `name`"),
        ("method: PUT, path: /a, file: a.png", "`file` must be `$name`"),
        ("method: PUT, path: /a, text: $o", "must have the type string"),
        ("method: PUT, path: /a, multipart: { _method: $s }", "overrides the method"),
        ("method: PUT, path: /a, multipart: { 'a\"': $s }", "cannot name a part"),
        ("method: PUT, path: /a, multipart: { a: $z }", "`$z` is not an argument"),
        ("method: PUT, path: /a, multipart: {}, headers: { Content-Type: a/b }", "is set by `multipart`"),
        (
            "method: PUT, path: /a, text: $s, headers: { Content-Type: application/x-www-form-urlencoded }",
            "not a form's",
        ),
        ("method: PUT, path: /a, text: $s, headers: { Content-Type: $s }", "must be a constant"),
        ("method: PUT, path: '/{o*}'", "is in the path"),
    ] {
        let problems = problems(&tool(keys));
        assert!(problems.contains(words), "{keys}: {problems}");
    }
    for keys in ["method: PUT, path: '/{s*}'", "method: PUT, path: /a, file: $o", "method: PUT, path: /a, text: $s"] {
        let manifest = parsed(&tool(keys));
        assert_eq!((manifest.format(), Manifest::from_stored(&manifest.to_stored()).unwrap()), (5, manifest));
    }
}
