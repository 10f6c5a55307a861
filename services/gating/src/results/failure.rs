//! Many apps answer 2xx and report a failure in the body. This tells such an answer from a success.

use serde_json::Value;
use toolgate_manifest::{FieldFilter, Undecided};
use toolgate_policy::Route;

use super::{body::Body, json, parsed::in_turn};

const GRAPHQL_KEYS: [&str; 3] = ["data", "errors", "extensions"];
/// How many objects deep `{"data": {"mutation": null}}` may have its nulls.
const MOST_EMPTY_LEVELS: usize = 4;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reported {
    Success,
    /// It has data and errors.
    PartFailed,
    /// It may report a failure, or describe one that is not this call's.
    Doubtful,
    Failure,
    /// `failed_when` is neither true nor false.
    Undecided(Undecided),
}

pub(super) fn reported(body: &Body, route: &Route, is_change: bool) -> Reported {
    let by_convention = match body {
        // A read's errors need no note where the model can see them.
        Body::Json(json) if is_change => by_convention(json),
        Body::Json(json) if json.starts_with('{') && matches!(route.result.fields, Some(FieldFilter::Keep(_))) => {
            by_convention(json)
        }
        _ => Reported::Success,
    };
    let Some(condition) = route.failed_when() else {
        return match by_convention {
            // A read may give a record that merely has such fields, as a failed job has.
            Reported::Failure if !is_change => Reported::Doubtful,
            Reported::Doubtful if !is_change => Reported::Success,
            reported => reported,
        };
    };
    let holds = match body {
        Body::Empty => return Reported::Success,
        Body::Json(json) => {
            in_turn(json, || condition.and_then(|it| it.holds_for(&it.read_response(json.as_bytes())?)))
        }
        Body::Text(text) => condition.and_then(|it| it.holds_for(&Value::from(text.as_str()))),
        Body::Binary(_) => Err(Undecided::Unfit),
    };
    match holds {
        Ok(true) => Reported::Failure,
        Ok(false) if by_convention == Reported::PartFailed => Reported::PartFailed,
        Ok(false) => Reported::Success,
        Err(cause) => Reported::Undecided(cause),
    }
}

fn by_convention(json: &str) -> Reported {
    let (mut has_errors, mut data, mut is_graphql, mut is_json_rpc) = (false, None, true, false);
    let (mut has_error, mut has_hint) = (false, false);
    for (key, value) in json::members(json) {
        match &*key {
            "ok" | "success" | "Success" if matches!(value, "false" | "\"false\"" | "0") => return Reported::Failure,
            "errors" => has_errors = is_filled(value),
            "error" => has_error = is_filled(value),
            "jsonrpc" => is_json_rpc = true,
            "data" => data = Some(value),
            _ => {}
        }
        is_graphql &= GRAPHQL_KEYS.contains(&&*key);
        has_hint |= hints_at_failure(&key, value);
    }
    // Each mutation, and each item of a batch, may report its own errors.
    let payloads = json::members(data.filter(|_| is_graphql).unwrap_or_default()).map(|(_, payload)| payload);
    let mut inner_fields = payloads.chain(json::items(json)).flat_map(json::members);
    match data {
        _ if is_json_rpc && has_error => Reported::Failure,
        Some(data) if has_errors && holds_nothing(data, MOST_EMPTY_LEVELS) => Reported::Failure,
        None if has_errors && is_graphql => Reported::Failure,
        _ if has_errors => Reported::PartFailed,
        _ if has_hint || inner_fields.any(|(key, value)| hints_at_failure(&key, value)) => Reported::Doubtful,
        _ => Reported::Success,
    }
}

fn hints_at_failure(key: &str, value: &str) -> bool {
    match key {
        "ok" | "success" => value == "false",
        "error" | "errors" | "userErrors" => is_filled(value),
        "status" => matches!(value, "\"error\"" | "\"fail\"" | "\"failure\""),
        _ => false,
    }
}

pub(super) fn is_filled(json: &str) -> bool {
    match json.as_bytes().first() {
        Some(b'[') => json::items(json).next().is_some(),
        Some(b'{') => json::members(json).next().is_some(),
        _ => json == "true" || (json.starts_with('"') && json.len() > 2),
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
            (r#"{"jsonrpc": "2.0", "id": 1, "error": {"code": -32000}}"#, Failure),
            (r#"{"ok": 0}"#, Failure),
            (r#"{"data": {"m": {"product": null, "userErrors": [{}]}}}"#, Doubtful),
            (r#"{"status": "error"}"#, Doubtful),
            (r#"[{"ok": false}]"#, Doubtful),
            (r#"{"data": {"m": {"userErrors": []}}}"#, Success),
            (r#"{"id": 1, "error": "", "errors": 0}"#, Success),
        ] {
            assert_eq!(by_convention(answer), expected, "{answer}");
        }
    }
}
