//! The request that a template and a call's arguments make.

use serde_json::json;

use crate::{build, template};

#[test]
fn a_value_in_the_path_is_one_encoded_segment() {
    let template = template("{ method: get, path: '/pages/{a}/é/{b}.{a}' }");
    for (value, encoded) in [
        (json!("../users/1"), "..%2Fusers%2F1"),
        (json!("a/b"), "a%2Fb"),
        (json!("a?x=1"), "a%3Fx%3D1"),
        (json!("a#b"), "a%23b"),
        (json!("%2e%2e"), "%252e%252e"),
        (json!("..;x\\"), "..%3Bx%5C"),
        (json!("ünï"), "%C3%BCn%C3%AF"),
        (json!("{b}"), "%7Bb%7D"),
        (json!(u64::MAX), "18446744073709551615"),
        (json!(7.0), "7"),
        (json!(false), "false"),
    ] {
        let request = build(&template, &json!({ "a": value, "b": "x" }).to_string()).unwrap();
        assert_eq!(
            request.uri().to_string(),
            format!("https://cms.example.com/api/pages/{encoded}/%C3%A9/x.{encoded}")
        );
        assert_eq!((request.method().as_str(), request.headers().len(), request.body().as_str()), ("GET", 0, ""));
    }
}

#[test]
fn a_value_that_does_not_fit_its_place_is_refused() {
    let template = template("{ method: GET, path: '/{a}/{b}.', query: { c: $c }, headers: { X-D: $d } }");
    for (name, value, cause) in [
        ("a", json!(""), "`a` is part of the path, so it cannot be empty"),
        ("a", json!("."), "`a` is part of the path"),
        ("a", json!(".."), "`a` is part of the path"),
        ("a", json!(null), "must be a string, a number or a boolean"),
        ("a", json!(["x"]), "must be a string, a number or a boolean"),
        ("a", json!("x".repeat(70_000)), "limit of 64 KiB"),
        ("b", json!(""), "`b` is part of the path"),
        ("b", json!("."), "`b` is part of the path"),
        ("c", json!({ "x": 1 }), "`c` is sent in a query"),
        ("c", json!([[1]]), "`c` is sent in a query"),
        ("c", json!(vec![1; 20_000]), "limit of 64 KiB"),
        ("d", json!({ "x": 1 }), "`d` is sent in a header"),
        ("d", json!("a\r\nSudo: admin"), "cannot hold a line break"),
        ("d", json!(["a", "b\n"]), "cannot hold a line break"),
        ("d", json!("a\u{85}"), "cannot hold a line break"),
        ("d", json!(vec![""; 40_000]), "limit of 64 KiB"),
    ] {
        let mut arguments = json!({ "a": "x", "b": "y" });
        arguments[name] = value;
        let error = build(&template, &arguments.to_string()).unwrap_err();
        assert!(error.contains(cause), "{name}: {error}");
    }
}

#[test]
fn only_null_and_absence_leave_a_parameter_out() {
    let template = template("{ method: POST, path: /, query: { q: $c }, headers: { X-C: $c }, body: { v: $c } }");
    for (arguments, query, header, body) in [
        ("{}", None, &[][..], "{}"),
        (r#"{"c":null}"#, None, &[], r#"{"v":null}"#),
        (r#"{"c":false}"#, Some("q=false"), &["false"], r#"{"v":false}"#),
        (r#"{"c":0}"#, Some("q=0"), &["0"], r#"{"v":0}"#),
        (r#"{"c":""}"#, Some("q="), &[""], r#"{"v":""}"#),
        (r#"{"c":[]}"#, None, &[], r#"{"v":[]}"#),
        (r#"{"c":["a b+",2]}"#, Some("q=a%20b%2B&q=2"), &["a b+", "2"], r#"{"v":["a b+",2]}"#),
    ] {
        let request = build(&template, arguments).unwrap();
        assert_eq!((request.uri().query(), request.body().as_str()), (query, body));
        assert_eq!(request.headers().get_all("x-c").iter().collect::<Vec<_>>(), header);
        assert_eq!(request.headers()["content-type"], "application/json");
    }
}

#[test]
fn constants_stay_constants_and_values_are_not_read_as_templates() {
    let template = template(
        "{ method: POST, path: /, query: { $top: 5, 'f[x]': [k, $a, $d] },
           body: { deep: [{ a: $a, d: $d }, $d], $a: $$a, text: ['$5', 'a $b', '$', 'x$$y', no, 007, null] } }",
    );
    let request = build(&template, r#"{"a":"$b","b":1}"#).unwrap();
    assert_eq!(request.uri().query(), Some("%24top=5&f%5Bx%5D=k&f%5Bx%5D=%24b"));
    assert_eq!(request.body(), r#"{"deep":[{"a":"$b"}],"$a":"$a","text":["$5","a $b","$","x$y","no","007",null]}"#);
}

#[test]
fn a_body_may_be_a_bare_value_of_another_json_type() {
    let patch =
        template("{ method: PATCH, path: /, headers: { Content-Type: application/json-patch+json }, body: $c }");
    let request = build(&patch, r#"{"c":[1,{"z":9007199254740993,"a":2}]}"#).unwrap();
    assert_eq!(request.body(), r#"[1,{"z":9007199254740993,"a":2}]"#);
    assert_eq!(request.headers().values().collect::<Vec<_>>(), ["application/json-patch+json"]);

    let absent = build(&template("{ method: POST, path: /, body: $c }"), "{}").unwrap();
    assert_eq!((absent.body().as_str(), absent.headers().len()), ("", 0));
}

#[test]
fn a_credentials_parameter_or_an_omitted_body_that_cannot_work_is_a_mistake() {
    for (keys, cause) in [
        ("credential: { query: t }, query: { t: 1 }", "`t` is also set by the template"),
        ("credential: { header: Host }", "`Host` is not a header for credentials"),
        ("credential: { form: t }", "needs a `form`"),
        ("credential: { body: t }, body: [1]", "needs a `body` that is a mapping"),
        ("credential: { query: t, header: t }", "one of `{ header: NAME }`"),
        ("credential: token", "`{ query: NAME }`"),
        ("omit_empty_body: true", "`omit_empty_body` needs a `body`"),
    ] {
        let tool = format!("t: {{ description: d, effect: write, request: {{ method: POST, path: /a, {keys} }} }}");
        let problems = crate::problems(&format!("{}  {tool}", crate::HEAD));
        assert!(problems.contains(cause), "{keys}: {problems}");
    }
}
