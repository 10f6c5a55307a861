//! Fuzzes the reading of an app's object and of a request's fields, against serde_json.

use serde_json::Value;
use toolgate_fuzz::Fuzzer;
use toolgate_manifest::Target;
use toolgate_policy::target::{Object, digest, settings};

const SEEDS: [&str; 3] = [
    r#"{"title":{"raw":"a","rendered":"<p>a"},"tags":[{"name":"x"},2],"a.b":{"c":null},"n":1}"#,
    r#" { "title" : "b", "tags": [], "a.b": {"c": {"d": true}}, "\u006e": 2 } "#,
    r#"{"":{"":{}},"title":{"raw":"c"}}"#,
];

#[test]
fn every_field_that_a_body_sets_is_paired_with_the_present_value_at_its_path() {
    let target = Target { name: Some("title.raw".into()), ..Target::default() };
    Fuzzer { seeds: &SEEDS, dictionary: "title raw tags . a.b {} [] null", rounds: 5_000 }.text(|text, _| {
        let Ok(Value::Object(members)) = serde_json::from_str(text) else { return false };
        let body = Object::parse(text).unwrap();
        for present in SEEDS.iter().chain([&text]).map(|json| Object::parse(json).unwrap()) {
            let settings = settings(text, Some(&present), &target);
            assert!(members.keys().all(|key| settings.iter().any(|it| it.key.starts_with(key))));
            for setting in settings.iter().filter(|it| !it.key.contains('.')) {
                assert_eq!(serde_json::from_str::<Value>(setting.after).unwrap(), members[&setting.key]);
                assert_eq!(digest(setting.before), digest(present.pick(&setting.field).as_deref()));
                assert_eq!(body.field(&setting.key), Some(setting.after));
            }
        }
        true
    });
}
