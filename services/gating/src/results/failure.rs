//! Many apps answer 2xx and report a failure in the body. This tells such an answer from a success.

use serde_json::Value;
use toolgate_manifest::Undecided;
use toolgate_policy::Route;

use super::{body::Body, json};

const GRAPHQL_KEYS: [&str; 3] = ["data", "errors", "extensions"];
/// How many objects deep `{"data": {"mutation": null}}` may have its nulls.
const MOST_EMPTY_LEVELS: usize = 4;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reported {
    Success,
    /// It has data and errors.
    PartFailed,
    Failure,
    /// `failed_when` is neither true nor false.
    Undecided(Undecided),
}

pub(super) fn reported(body: &Body, route: &Route, is_change: bool) -> Reported {
    let by_convention = match body {
        // A read's errors need no note where the model can see them.
        Body::Json(json) if is_change || route.result.fields.is_some() => by_convention(json),
        _ => Reported::Success,
    };
    let Some(condition) = route.failed_when() else {
        return match by_convention {
            Reported::Failure if !is_change => Reported::PartFailed,
            reported => reported,
        };
    };
    let response = match body {
        Body::Empty => return Reported::Success,
        Body::Json(json) => serde_json::from_str(json).map_err(|_| Undecided::Unfit),
        Body::Text(text) => Ok(Value::from(text.as_str())),
        Body::Binary(_) => Err(Undecided::Unfit),
    };
    match response.and_then(|response| condition?.holds_for(&response)) {
        Ok(true) => Reported::Failure,
        Ok(false) if by_convention == Reported::PartFailed => Reported::PartFailed,
        Ok(false) => Reported::Success,
        Err(cause) => Reported::Undecided(cause),
    }
}

fn by_convention(json: &str) -> Reported {
    let (mut has_errors, mut data, mut is_graphql) = (false, None, true);
    for (key, value) in json::members(json) {
        match &*key {
            "ok" | "success" | "Success" if value == "false" => return Reported::Failure,
            "errors" => {
                has_errors =
                    value == "true" || json::items(value).next().is_some() || json::members(value).next().is_some()
            }
            "data" => data = Some(value),
            _ => {}
        }
        is_graphql &= GRAPHQL_KEYS.contains(&&*key);
    }
    match data {
        _ if !has_errors => Reported::Success,
        Some(data) if holds_nothing(data, MOST_EMPTY_LEVELS) => Reported::Failure,
        None if is_graphql => Reported::Failure,
        _ => Reported::PartFailed,
    }
}

fn holds_nothing(json: &str, levels: usize) -> bool {
    let is_empty =
        |(key, value): (std::borrow::Cow<'_, str>, _)| key == "__typename" || holds_nothing(value, levels - 1);
    match json.as_bytes().first() {
        Some(b'{') => levels > 0 && json::members(json).all(is_empty),
        Some(b'[') => json::items(json).all(|item| item == "null"),
        _ => json == "null",
    }
}

#[cfg(test)]
mod tests {
    use super::{Reported::*, *};

    #[test]
    fn the_usual_ways_of_reporting_a_failure_are_known() {
        for (answer, expected) in [
            (r#"{"ok": false, "error": "not_authed"}"#, Failure),
            (r#"{"id": 1, "success":false}"#, Failure),
            (r#"{"data": null, "errors": [{"message": "denied"}]}"#, Failure),
            (r#"{"errors": [{}], "data": {"a": null, "b": {"c": null, "__typename": "B"}}}"#, Failure),
            (r#"{"errors": [{"message": "syntax"}], "extensions": {}}"#, Failure),
            (r#"{"data": {"a": {"id": 1}, "b": null}, "errors": [{}]}"#, PartFailed),
            (r#"{"created": 3, "errors": ["row 4"]}"#, PartFailed),
            (r#"{"data": null, "errors": []}"#, Success),
            (r#"{"ok": true, "errors": null, "last": {"success": false}}"#, Success),
            (r#"[{"ok": false}]"#, Success),
        ] {
            assert_eq!(by_convention(answer), expected, "{answer}");
        }
    }
}
