//! Fuzzes the reading, filtering and cutting of an app's answer.

use serde::de::IgnoredAny;
use serde_json::Value;
use toolgate_fuzz::Fuzzer;

use super::{
    Content, Filter,
    body::Body,
    cut::fit,
    excerpt::excerpt,
    json,
    tests::{filtered, shape},
};

const SEEDS: [&str; 3] = [
    r#"[{"id":9007199254740993,"secret":"s","user":{"login":"a[","mail":"m"}}, {"id":2,"user":[{"mail":"é"}]}, 5]"#,
    r#"{ "items": [ {"id":1,"secret":{"a":1}}, {"id":2,"user":{"mail":"m"}} ], "total": 2 }"#,
    r#"{"id":1,"secret":"s","data":{"list":[1.10,"]",[3]]},"user":{"mail":"m"}}"#,
];
const WORDS: &str =
    r#"id secret user mail user.mail items "\u0073ecret":1, "secret":2, "items":[], {"secret":1} [{"secret":1}]"#;

fn holds(value: &Value, path: &[&str]) -> bool {
    match (value, path) {
        (_, []) => true,
        (Value::Array(items), _) => items.iter().any(|item| holds(item, path)),
        (_, [key, rest @ ..]) => value.get(key).is_some_and(|inner| holds(inner, rest)),
    }
}

#[test]
fn a_filtered_answer_is_json_without_the_fields_that_are_left_out() {
    let filters = ["drop secret user.mail", "keep id user.login"];
    Fuzzer { seeds: &SEEDS, dictionary: WORDS, rounds: 3_000 }.text(|answer, rng| {
        let words = rng.choice(filters).unwrap();
        let Ok(output) = filtered(answer, &shape(words)) else { return false };
        serde_json::from_str::<IgnoredAny>(output.body()).unwrap();
        // Values are copied as text, so they may hold what a `Value` cannot, such as 1e999.
        let Ok(mut shown) = output.body().parse::<Value>() else { return true };
        // `keep` takes a list of records in an object without an `id` for the answer, whatever the list is called.
        if words.starts_with("keep") && shown["secret"].is_array() && shown.get("id").is_none() {
            shown = shown["secret"].take();
        }
        let wrapped = Some(&shown["items"]).filter(|items| items.is_array());
        for records in wrapped.into_iter().chain([&shown]) {
            assert!(!holds(records, &["secret"]) && !holds(records, &["user", "mail"]), "{shown}");
        }
        true
    });
}

#[test]
fn a_cut_answer_fits_says_so_and_is_json_if_it_claims_to_be() {
    Fuzzer { seeds: &SEEDS, dictionary: WORDS, rounds: 3_000 }.text(|answer, rng| {
        let Ok(whole) = filtered(answer, &shape("")) else { return false };
        let (most, mut block) = (rng.usize(..=answer.len() + 1), whole.content[0].clone());
        let cut = fit(&mut block, 0, most).cut;
        assert!(block.as_str().len() <= most);
        let bare = |text: &str| text.split_ascii_whitespace().collect::<String>();
        assert!(cut.is_some() || bare(block.as_str()) == bare(whole.body()));
        if let Content::Json(json) = &block {
            serde_json::from_str::<IgnoredAny>(json).unwrap();
            assert!(cut.is_none_or(|cut| (1..cut.whole_items).contains(&cut.kept_items)));
        } else {
            assert!(whole.body().starts_with(block.as_str()));
        }
        matches!(whole.content[0], Content::Json(_))
    });
}

#[test]
fn the_reader_finds_the_same_values_as_serde_json() {
    Fuzzer { seeds: &SEEDS, dictionary: r#"\" \\ "]" , : { } [ ] 1e3 null"#, rounds: 5_000 }.text(|answer, _| {
        let (answer, Ok(value)) = (answer.trim_ascii(), answer.parse::<Value>()) else { return false };
        let parse = |json: &str| json.parse::<Value>().unwrap();
        match &value {
            Value::Array(_) => assert_eq!(json::items(answer).map(parse).collect::<Value>(), value),
            Value::Object(_) => {
                assert_eq!(json::members(answer).map(|(key, member)| (key, parse(member))).collect::<Value>(), value);
            }
            _ => assert_eq!(json::string(answer).as_deref(), value.as_str()),
        }
        true
    });
}

#[test]
fn no_error_in_markup_quotes_the_credential_or_a_long_text() {
    let seeds = ["<?xml version='1.0'?><a><message b='é'>x &amp; <![CDATA[s3nt-credential]]></message><c/></a>"];
    let (dictionary, shape) =
        ("<title> <html <message> </message> &#x73; &x; <!-- message='é' s3nt-credential", shape(""));
    Fuzzer { seeds: &seeds, dictionary, rounds: 3_000 }.text(|answer, _| {
        let shown = excerpt(&Body::Text(answer.into()), &Filter::new(&shape, Some("s3nt-credential")));
        assert!(!shown.contains("s3nt-credential") && shown.chars().count() < 600);
        !shown.is_empty()
    });
}

#[test]
fn no_text_keeps_a_dropped_field_of_the_json_or_the_table_in_it() {
    let seeds =
        ["{\"pay\":\"pl4nted\",\"n\":[[\"a\",\"b\"],[\"--a\",2]]}\n{\"n\":\"x {\\\"a\\\":1}\"}\n", "id,pay\n1,2\n"];
    let (dictionary, shape) = (r#"{" "} , ; " \ud83d é {"pay":"pl4nted"}"#, shape("drop pay"));
    Fuzzer { seeds: &seeds, dictionary, rounds: 5_000 }.text(|answer, _| {
        let Ok(output) = filtered(answer, &shape) else { return false };
        let mut objects = output.body().lines().filter_map(|line| line.parse::<Value>().ok());
        assert!(output.body().starts_with("id") || objects.all(|object| object.get("pay").is_none()));
        true
    });
}
