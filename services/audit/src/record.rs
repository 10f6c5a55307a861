//! An event as one line of JSON: the bytes that are stored, once, and never changed.

use std::borrow::Cow;

use serde::{Deserialize, Serialize, de::Error};
use serde_json::{Value, value::RawValue};
use toolgate_proto::{Action, ActionStatus, Effect, Event, Named, Reason, Risk, Source, Stream, Timestamp};

#[derive(Serialize, Deserialize)]
struct EventRecord<'a> {
    workspace: Cow<'a, str>,
    stream: &'a str,
    sequence: u64,
    time: Cow<'a, str>,
    action: ActionRecord<'a>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ActionRecord<'a> {
    id: &'a str,
    time: String,
    #[serde(borrow)]
    source: Cow<'a, str>,
    workspace: Cow<'a, str>,
    user: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    token_id: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    client: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    session_id: Cow<'a, str>,
    tool: Cow<'a, str>,
    #[serde(borrow, skip_serializing_if = "str::is_empty")]
    risk: Cow<'a, str>,
    #[serde(borrow, skip_serializing_if = "str::is_empty")]
    effect: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    target: Cow<'a, str>,
    #[serde(borrow)]
    status: Cow<'a, str>,
    #[serde(borrow, skip_serializing_if = "str::is_empty")]
    reason: Cow<'a, str>,
    argument_names: Cow<'a, [String]>,
    #[serde(skip_serializing_if = "str::is_empty")]
    arguments_digest: Cow<'a, str>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "str::is_empty")]
    approved_by: Cow<'a, str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    approvers: Cow<'a, [String]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    lapsed_approvers: Cow<'a, [String]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    asked_groups: Cow<'a, [String]>,
    #[serde(skip_serializing_if = "str::is_empty")]
    skipped_by: Cow<'a, str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    result_summary: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    record_count: Option<u64>,
    duration_ms: u64,
    #[serde(skip_serializing_if = "str::is_empty")]
    trace_id: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u32>,
    #[serde(skip_serializing_if = "str::is_empty")]
    preview_id: Cow<'a, str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    notifies: bool,
}

/// An action in the form that users see: camelCase names, and no key for what does not apply.
pub fn action_json(action: &Action) -> Value {
    serde_json::to_value(ActionRecord::from(action)).unwrap_or_default()
}

/// `time` is when the event was recorded, in RFC 3339.
pub fn encode(stream: Stream, sequence: u64, time: &str, action: &Action) -> serde_json::Result<Vec<u8>> {
    let workspace = action.workspace.as_str().into();
    let record = EventRecord { workspace, stream: stream.name(), sequence, time: time.into(), action: action.into() };
    let mut body = Vec::with_capacity(640);
    serde_json::to_writer(&mut body, &record)?;
    Ok(body)
}

pub fn decode(body: &[u8]) -> serde_json::Result<Event> {
    let record: EventRecord = serde_json::from_slice(body)?;
    Ok(Event {
        stream: number::<Stream>(record.stream)?,
        sequence: record.sequence,
        time: Some(timestamp(&record.time)?),
        action: Some(record.action.try_into()?),
    })
}

impl<'a> From<&'a Action> for ActionRecord<'a> {
    fn from(action: &'a Action) -> Self {
        let arguments = Some(action.arguments_json.as_str()).filter(|json| !json.is_empty());
        Self {
            id: &action.id,
            time: action.time.unwrap_or_default().to_string(),
            source: name::<Source>(action.source),
            workspace: (&action.workspace).into(),
            user: (&action.user).into(),
            token_id: (&action.token_id).into(),
            client: (&action.client).into(),
            session_id: (&action.session_id).into(),
            tool: (&action.tool).into(),
            risk: name::<Risk>(action.risk),
            status: name::<ActionStatus>(action.status),
            reason: name::<Reason>(action.reason),
            argument_names: (&action.argument_names).into(),
            arguments_digest: (&action.arguments_digest).into(),
            arguments: arguments.and_then(|json| serde_json::from_str(json).ok()),
            approved_by: (&action.approved_by).into(),
            result_summary: (&action.result_summary).into(),
            record_count: action.record_count,
            duration_ms: action.duration_ms,
            trace_id: (&action.trace_id).into(),
            count: Some(action.count).filter(|&count| count > 0),
            preview_id: (&action.preview_id).into(),
            effect: name::<Effect>(action.effect),
            target: (&action.target).into(),
            approvers: (&action.approvers).into(),
            lapsed_approvers: (&action.lapsed_approvers).into(),
            asked_groups: (&action.asked_groups).into(),
            skipped_by: (&action.skipped_by).into(),
            notifies: action.notifies,
        }
    }
}

impl TryFrom<ActionRecord<'_>> for Action {
    type Error = serde_json::Error;

    fn try_from(record: ActionRecord) -> serde_json::Result<Self> {
        Ok(Self {
            id: record.id.into(),
            time: Some(timestamp(&record.time)?),
            source: number::<Source>(&record.source)?,
            workspace: record.workspace.into(),
            user: record.user.into(),
            token_id: record.token_id.into(),
            client: record.client.into(),
            session_id: record.session_id.into(),
            tool: record.tool.into(),
            risk: optional_number::<Risk>(&record.risk)?,
            status: number::<ActionStatus>(&record.status)?,
            reason: optional_number::<Reason>(&record.reason)?,
            argument_names: record.argument_names.into(),
            arguments_digest: record.arguments_digest.into(),
            arguments_json: record.arguments.map_or("", RawValue::get).into(),
            approved_by: record.approved_by.into(),
            result_summary: record.result_summary.into(),
            record_count: record.record_count,
            duration_ms: record.duration_ms,
            trace_id: record.trace_id.into(),
            count: record.count.unwrap_or(0),
            preview_id: record.preview_id.into(),
            effect: optional_number::<Effect>(&record.effect)?,
            target: record.target.into(),
            approvers: record.approvers.into(),
            lapsed_approvers: record.lapsed_approvers.into(),
            asked_groups: record.asked_groups.into(),
            skipped_by: record.skipped_by.into(),
            notifies: record.notifies,
        })
    }
}

/// A value from a newer audit service is shown as its number. An appended action has no such value.
fn name<E: Named + TryFrom<i32>>(number: i32) -> Cow<'static, str> {
    E::try_from(number).map_or_else(|_| number.to_string().into(), |value| value.name().into())
}

fn number<E: Named + Into<i32>>(name: &str) -> serde_json::Result<i32> {
    E::from_name(name).map(Into::into).ok_or_else(|| Error::custom(format!("unknown name `{name}`")))
}

fn optional_number<E: Named + Into<i32>>(name: &str) -> serde_json::Result<i32> {
    if name.is_empty() { Ok(0) } else { number::<E>(name) }
}

fn timestamp(text: &str) -> serde_json::Result<Timestamp> {
    text.parse().map_err(Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_line_is_fixed() {
        let action = Action {
            id: "act_01b8dd6dc2007000800000000000002a".into(),
            time: Some(Timestamp { seconds: 1_893_499_200, nanos: 5_000_000 }),
            source: Source::Mcp.into(),
            workspace: "acme".into(),
            user: "editor".into(),
            token_id: "tok_1".into(),
            tool: "a\nb".into(),
            risk: Risk::Low.into(),
            status: ActionStatus::Refused.into(),
            reason: Reason::UnknownTool.into(),
            argument_names: vec!["id".into()],
            arguments_json: r#"{"id":18446744073709551615}"#.into(),
            ..Action::default()
        };
        let body = encode(Stream::Others, 7, "2030-01-01T12:00:01Z", &action).unwrap();
        let expected = concat!(
            r#"{"workspace":"acme","stream":"others","sequence":7,"time":"2030-01-01T12:00:01Z","action":{"#,
            r#""id":"act_01b8dd6dc2007000800000000000002a","time":"2030-01-01T12:00:00.005Z","source":"mcp","#,
            r#""workspace":"acme","user":"editor","tokenId":"tok_1","tool":"a\nb","risk":"low","status":"refused","#,
            r#""reason":"unknown_tool","argumentNames":["id"],"arguments":{"id":18446744073709551615},"durationMs":0}}"#
        );
        assert_eq!(str::from_utf8(&body).unwrap(), expected);
        assert_eq!(action_json(&action), serde_json::from_str::<Value>(expected).unwrap()["action"]);
        assert_eq!(decode(&body).unwrap().action, Some(action));
        for required in ["others", "mcp", "refused"] {
            assert!(decode(expected.replace(required, "").as_bytes()).is_err(), "{required}");
        }
    }

    #[test]
    fn an_unknown_value_is_shown_as_its_number() {
        let shown = action_json(&Action { status: 90, reason: 91, ..Action::default() });
        assert_eq!([&shown["status"], &shown["reason"]], ["90", "91"]);
    }
}
