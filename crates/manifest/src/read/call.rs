//! Reads `call`: on a tool, the MCP server's tool and its pin; in a rule, a target or `privileges`, one that is read.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::field::{Field, Keys};
use super::input::Declared;
use super::request;
use crate::error::{quoted, suggest};
use crate::mcp::{ServerTool, is_pin};
use crate::{Identity, Request};

const MOST_NAME_BYTES: usize = 256;

/// The read tools of one MCP upstream, by the server's name for them and by the manifest's.
pub(super) type Reads<'a> = IndexMap<&'a str, ServerTool>;

/// What each MCP upstream may be asked in a rule or a target. Those are read before the tools that they name, so this
/// looks ahead, and leaves mistakes to be reported with their tool.
pub(super) fn reads<'a>(upstreams: Option<Field<'a>>, tools: Option<Field<'a>>) -> IndexMap<&'a str, Reads<'a>> {
    let upstreams: Vec<_> = upstreams.into_iter().flat_map(Field::children).collect();
    let servers = upstreams.iter().filter(|upstream| text_of(**upstream, "protocol") == Some("mcp"));
    let mut reads: IndexMap<_, _> = servers.map(|upstream| (upstream.key, Reads::new())).collect();
    let only = upstreams.first().map(|upstream| upstream.key);
    for tool in tools.into_iter().flat_map(Field::children).filter(|tool| text_of(*tool, "effect") == Some("read")) {
        let call = tool.children().find(|child| child.key == "call");
        let of_upstream = text_of(tool, "upstream").or(only).and_then(|upstream| reads.get_mut(upstream));
        let Some(((name, call), reads)) = call.and_then(|call| text_of(call, "name")).zip(call).zip(of_upstream) else {
            continue;
        };
        let found = ServerTool { name: name.into(), pin: text_of(call, "pin").unwrap_or_default().into() };
        reads.entry(tool.key).or_insert_with(|| found.clone());
        reads.insert(name, found);
    }
    reads
}

fn text_of<'a>(mapping: Field<'a>, key: &str) -> Option<&'a str> {
    mapping.children().find(|child| child.key == key)?.node.scalar()?.as_str()
}

/// The key that says what is sent: `call` on an MCP upstream, and `usual` on any other.
pub(super) fn key<'a>(keys: &mut Keys<'a>, usual: &'static str, is_mcp: bool, is_required: bool) -> Option<Field<'a>> {
    let (wanted, other) = if is_mcp { ("call", usual) } else { (usual, "call") };
    let misplaced = keys.optional(other).inspect(|field| match is_mcp {
        true => field.key_problem(format!("an MCP server has tools and no routes; use `call` in place of `{usual}`")),
        false => {
            field.key_problem(format!("`call` needs an upstream with `protocol: mcp`; add that, or use `{usual}`"))
        }
    });
    if is_required && misplaced.is_none() { keys.required(wanted) } else { keys.optional(wanted) }
}

/// Reports those of these keys that are given, which mean nothing without HTTP routes.
pub(super) fn refuse_keys(mapping: Field<'_>, keys: &[&str]) {
    for field in mapping.children().filter(|child| keys.contains(&child.key)) {
        field.key_problem(format!("`{}` is for an app's routes, and an MCP server has none; remove it", field.key));
    }
}

pub(super) fn of_tool(
    field: Field<'_>,
    identity: Option<&Identity>,
    declared: Option<&Declared>,
    has_target: bool,
) -> Option<Request> {
    field.mapping(|keys| {
        let name = keys.required("name").and_then(|field| {
            let fits = |name: &String| {
                name.len() <= MOST_NAME_BYTES && !name.contains(char::is_control) && !matches!(&**name, "." | "..")
            };
            Some(field.text()?)
                .filter(fits)
                .or_else(|| field.must_be("the server's name for the tool, of at most 256 bytes"))
        });
        let pin = keys.required("pin").and_then(|field| {
            let wanted = "`sha256:` and 64 hex digits, as `toolgate import mcp URL` prints it for this tool";
            Some(field.text()?).filter(|pin| is_pin(pin)).or_else(|| field.must_be(wanted))
        });
        let arguments = keys.optional("arguments").and_then(arguments);
        let request = ServerTool { name: name?, pin: pin? }.request(arguments);
        request::check_with_target(field, &request, identity, declared, has_target);
        Some(request)
    })
}

pub(super) fn lookup(field: Field<'_>, reads: &Reads<'_>, declared: Option<&Declared>) -> Option<Request> {
    field.mapping(|keys| {
        let tool = keys.required("name").and_then(|field| {
            let name = field.text()?;
            let tool = reads.get(name.as_str()).cloned();
            if tool.is_none() {
                let fix = || suggest(&name, reads.keys().copied());
                field.report(
                    || field.node.at,
                    || format!("{} is no `read` tool of this upstream; {}", quoted(&name), fix()),
                );
            }
            tool
        });
        let arguments = keys.optional("arguments").and_then(arguments).unwrap_or_else(|| json!({}));
        let request = tool?.request(Some(arguments));
        request::check_template(field, &request, None, declared);
        Some(request)
    })
}

fn arguments(field: Field<'_>) -> Option<Value> {
    Some(field.entries()?.map(|entry| (entry.key, entry.node.to_json())).collect())
}
