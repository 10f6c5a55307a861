//! Reads a file of policy tests, or gives all of its mistakes.

use std::time::SystemTime;

use chrono::DateTime;
use http::StatusCode;
use serde_json::{Value, json};

use super::field::{Field, Keys};
use super::tree::Kind;
use crate::{
    CannedResponse, Case, Cases, EarlierCall, Expectation, ExpectedRequest, Problems, Scope, Surface, Switches,
};

const TEST_FILE: Kind = Kind { name: "test file", keys: "`manifest` and `cases`", unit: "manifest" };
const PASSES: [&str; 3] = ["runs", "preview", "parks"];
/// The reasons for a refusal that a test can produce without a server.
const REASONS: [&str; 12] = [
    "unknown_tool",
    "edition",
    "read_only",
    "disabled",
    "admin_only",
    "invalid_arguments",
    "rule",
    "changed",
    "no_identity",
    "upstream_refused",
    "upstream_failed",
    "outcome_unknown",
];

impl Cases {
    pub fn parse(source: &str) -> Result<Self, Problems> {
        super::read_file(source, TEST_FILE, |keys| {
            let manifest = keys.optional("manifest").and_then(Field::text);
            let list = keys.required("cases")?;
            if list.node.items().is_empty() {
                return list.must_be("a list of at least one case, or nothing is tested");
            }
            Some(Self { manifest, cases: list.list(|item| item.mapping(|keys| case(keys, item.node.at.line)))? })
        })
    }
}

fn case(keys: &mut Keys<'_>, line: u64) -> Option<Case> {
    let name = keys.optional("name").and_then(Field::text);
    let user = keys.required("user").and_then(Field::text);
    let admin = keys.optional("admin").and_then(Field::flag).unwrap_or(false);
    let groups = keys.optional("groups").and_then(|field| field.list(Field::text)).unwrap_or_default();
    let scope = keys.required("scope").and_then(|field| field.one_of(&Scope::ALL.map(|s| (s.name(), s))));
    let surface = keys.optional("surface").and_then(|field| field.one_of(&Surface::ALL.map(|s| (s.name(), s))));
    let tool = keys.required("tool").and_then(Field::text);
    let absent = keys.optional("absent").and_then(Field::flag).unwrap_or(false);
    let arguments = arguments(keys);
    let positions = [("on", Switches::On), ("off", Switches::Off), ("initial", Switches::Initial)];
    let switches = keys.optional("switches").and_then(|field| field.one_of(&positions)).unwrap_or(Switches::On);
    let read_only = keys.optional("read_only").and_then(Field::flag).unwrap_or(false);
    let now = keys.optional("now").and_then(time);
    let [responses, on_release] = ["responses", "on_release"].map(|key| {
        let entries = keys.optional(key).and_then(Field::entries)?;
        Some(entries.filter_map(|entry| Some((path(entry), response(entry)?))).collect())
    });
    let after = keys.optional("after").and_then(|field| field.list(earlier_call)).unwrap_or_default();
    let typed = keys.optional("typed").and_then(|field| {
        if surface != Some(Surface::Assistant) {
            field.key_problem("only a chat has messages; add `surface: assistant` and `admin: true`");
        }
        field.list(Field::text)
    });
    let remembered = keys.optional("remembered").and_then(|field| field.list(Field::text)).unwrap_or_default();
    let answer = keys.optional("answer");
    let expect = expectation(keys, answer.is_some());
    let (user, tool) = (user?, tool?);
    Some(Case {
        name: name.unwrap_or_else(|| format!("{user} calls {tool}")),
        line,
        user,
        admin,
        groups,
        scope: scope?,
        surface: surface.unwrap_or(Surface::Mcp),
        tool,
        absent,
        arguments,
        switches,
        read_only,
        now,
        responses: responses.unwrap_or_default(),
        on_release,
        answer: answer.and_then(response),
        after,
        typed: typed.unwrap_or_default(),
        remembered,
        expect: expect?,
    })
}

fn arguments(keys: &mut Keys<'_>) -> Value {
    let arguments = keys.optional("args").and_then(Field::entries).into_iter().flatten();
    Value::Object(arguments.map(|entry| (entry.key.to_owned(), entry.node.to_json())).collect())
}

/// A tool's name alone stands for a call with no arguments.
fn earlier_call(field: Field<'_>) -> Option<EarlierCall> {
    if field.node.scalar().is_some() {
        return Some(EarlierCall { tool: field.text()?, arguments: json!({}), answer: None });
    }
    field.mapping(|keys| {
        let (tool, arguments) = (keys.required("tool").and_then(Field::text), arguments(keys));
        let answer = keys.optional("answer").and_then(response);
        Some(EarlierCall { tool: tool?, arguments, answer })
    })
}

fn time(field: Field<'_>) -> Option<SystemTime> {
    let time = DateTime::parse_from_rfc3339(&field.text()?).ok();
    time.map(Into::into).or_else(|| field.must_be("a time with its zone, such as `2030-01-31T09:00:00Z`"))
}

fn path(field: Field<'_>) -> String {
    if !field.key.starts_with('/') {
        field.key_problem("a response stands under the path that `get` reads; start it with `/`");
    }
    field.key.to_owned()
}

fn response(field: Field<'_>) -> Option<CannedResponse> {
    field.mapping(|keys| {
        let status = keys.optional("status").and_then(|field| {
            let code = field.node.scalar().and_then(Value::as_u64).filter(|code| (200..600).contains(code));
            let status = code.and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
            status.or_else(|| field.must_be("an HTTP status from 200 to 599"))
        });
        let body = keys.optional("body").map(|body| body.node.to_json()).unwrap_or_default();
        Some(CannedResponse { status: status.unwrap_or(StatusCode::OK), body })
    })
}

fn expectation(keys: &mut Keys<'_>, has_answer: bool) -> Option<Expectation> {
    let verdicts: Vec<_> = PASSES.into_iter().chain(REASONS).map(|verdict| (verdict, verdict)).collect();
    let verdict = keys.required("expect").and_then(|field| field.one_of(&verdicts));
    let (message, request) = (keys.optional("message"), keys.optional("request"));
    match (verdict.map(|verdict| PASSES.contains(&verdict)), message, request) {
        (Some(true), Some(message), _) => message.key_problem("only a refusal has a `message`; remove it"),
        (Some(false), _, Some(request)) => request.key_problem("a refused call has no `request`; remove it"),
        _ => {}
    }
    let message = message.and_then(Field::text);
    let request = request.and_then(|field| {
        field.mapping(|keys| {
            Some(ExpectedRequest {
                method: keys.optional("method").and_then(Field::text).map(|method| method.to_uppercase()),
                path: keys.optional("path").and_then(Field::text),
                body: keys.optional("body").map(|body| body.node.to_json()),
            })
        })
    });
    let [shows, omits] = ["shows", "omits"].map(|key| {
        let texts = keys.optional(key).and_then(|field| {
            if !has_answer {
                field.key_problem(format!("`{key}` is about the app's answer; add `answer: {{ body: … }}`"));
            }
            field.list(Field::text)
        });
        texts.unwrap_or_default()
    });
    let [approvers, target] =
        ["approvers", "target"].map(|key| keys.optional(key).and_then(|field| field.entries().map(|_| field.node)));
    let [approvers, target] = [approvers, target].map(|node| node.map(|node| node.to_json()));
    let unknown = keys.optional("unknown").and_then(|field| field.list(Field::text));
    Some(Expectation { verdict: verdict?, message, request, shows, omits, approvers, target, unknown })
}
