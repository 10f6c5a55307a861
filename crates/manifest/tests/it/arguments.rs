//! Arguments have one meaning, or are refused.

use toolgate_manifest::{Arguments, MAX_ARGUMENT_BYTES};

fn nested(depth: usize) -> String {
    format!(r#"{{"a":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
}

fn of_size(bytes: usize) -> String {
    format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8))
}

#[test]
fn numbers_are_exact_and_have_one_spelling() {
    for (written, read) in [
        ("7.0", "7"),
        ("1e2", "100"),
        ("-0.0", "0"),
        ("-0", "0"),
        ("1.50", "1.5"),
        ("9007199254740991.0", "9007199254740991"),
        ("9007199254740993", "9007199254740993"),
        ("18446744073709551615", "18446744073709551615"),
        ("-9223372036854775808", "-9223372036854775808"),
    ] {
        let arguments = Arguments::parse(&format!(r#"{{"n": [{written}]}}"#)).unwrap();
        assert_eq!(arguments.canonical(), format!(r#"{{"n":[{read}]}}"#));
    }
}

#[test]
fn what_has_no_single_meaning_or_passes_a_limit_is_refused() {
    for (json, cause) in [
        ("[]", "must be a JSON object, not an array"),
        ("null", "not null"),
        (r#""{}""#, "not a string"),
        ("{} {}", "not valid JSON"),
        (r#"{"a":"#, "not valid JSON"),
        (r#"{"a":1,"a":1}"#, "`a` is given twice"),
        (r#"{"x":[{"a":1,"\u0061":2}]}"#, "`a` is given twice"),
        (r#"{"n":9007199254740993.0}"#, "too large to keep exact"),
        (r#"{"n":18446744073709551616}"#, "too large to keep exact"),
        (r#"{"n":-9223372036854775809}"#, "too large to keep exact"),
        (r#"{"n":1e999}"#, "out of range"),
        (&nested(65), "limit of 64"),
        (&nested(10_000), "limit of 64"),
        (&nested(100_000), "limit of 10 MiB in memory"),
        (&of_size(MAX_ARGUMENT_BYTES + 1), "limit of 4 MiB"),
    ] {
        let error = Arguments::parse(json).unwrap_err().to_string();
        assert!(error.contains(cause), "{json:.60}: {error}");
    }
}

#[test]
fn the_limits_themselves_are_allowed() {
    for json in [nested(64), of_size(MAX_ARGUMENT_BYTES)] {
        assert!(Arguments::parse(&json).unwrap().canonical() == json);
    }
}

#[test]
fn no_text_is_no_arguments() {
    for json in ["", " \n", "{}"] {
        assert_eq!(Arguments::parse(json).unwrap(), Arguments::default());
    }
}

#[test]
fn removing_keeps_the_order_and_debug_shows_no_value() {
    let mut arguments = Arguments::parse(r#"{"confirm":true,"b":"secret","a":1}"#).unwrap();
    assert_eq!(arguments.remove("confirm"), Some(true.into()));
    assert_eq!(format!("{arguments:?}"), r#"{"b", "a"}"#);
}
