//! Reads a tool, and checks its keys against each other and against its upstream.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::call::{self, Reads};
use super::data::{self, Sources};
use super::field::Field;
use super::input::{self, Declared};
use super::rules::{self, Subject};
use super::{Upstreams, asks, people, request, result, target, trust};
use crate::error::{listed, quoted, suggest};
use crate::template::placeholders;
use crate::{
    Confirm, Effect, Identity, Imported, Preview, Request, Risk, Route, SharedSchemas, Surface, Tool, ToolKind,
};

/// The names of the gate's own tools, which no manifest may take.
pub const BUILT_IN_TOOLS: &[&str] = &[
    "describe_capabilities",
    "search_tools",
    "describe_tool",
    "call_read_tool",
    "call_change_tool",
    "get_current_resource",
    "suggest_next_steps",
    "get_analytics_chart",
];

pub(super) fn read(
    field: Field<'_>,
    shared: &SharedSchemas,
    upstreams: (&Upstreams<'_>, &IndexMap<&str, Reads<'_>>),
    sources: &Sources<'_>,
    listed: &people::Listed<'_>,
) -> Option<Tool> {
    let before = field.mistakes();
    let tool = read_keys(field, shared, upstreams, sources, listed)?;
    // Skipped after another mistake, such as a misspelt `$name`, which would also make an argument look unused.
    if field.mistakes() == before {
        check_arguments_are_used(field, &tool);
    }
    Some(tool)
}

/// Reports an argument that is never sent, because a caller would believe that it had an effect.
fn check_arguments_are_used(field: Field<'_>, tool: &Tool) {
    let sends_all = |route: &&Route| route.request.call.is_some() && route.request.body.is_none();
    let Some(route) = tool.route().filter(|route| !sends_all(route)) else { return };
    let sent: Vec<_> = request::arguments(&route.request).collect();
    let words = tool.preview.iter().flat_map(|preview| preview.summary.iter().chain(&preview.effects));
    let shown = words.flat_map(|text| placeholders(text)).filter_map(|(_, name)| name);
    let of_target = tool.target.as_deref().map(target::arguments).unwrap_or_default();
    let others = sent.iter().chain(&tool.audit_values).chain(&of_target).map(String::as_str);
    let used: HashSet<_> = shown.chain(others).collect();
    let properties = ["input", "properties"].iter().try_fold(field, |at, key| at.children().find(|c| c.key == *key));
    for unused in properties.into_iter().flat_map(Field::children).filter(|argument| !used.contains(argument.key)) {
        if tool.require.iter().any(|rule| rules::uses(rule, unused.key))
            || tool.ask.iter().any(|rule| asks::uses(rule, unused.key))
        {
            continue;
        }
        unused.key_problem(format!(
            "nothing uses the argument {}; name it in `{}`, `preview` or `audit_values`, or remove it",
            quoted(unused.key),
            if route.request.call.is_some() { "call.arguments" } else { "request" }
        ));
    }
}

fn read_keys(
    tool: Field<'_>,
    shared: &SharedSchemas,
    (upstreams, servers): (&Upstreams<'_>, &IndexMap<&str, Reads<'_>>),
    sources: &Sources<'_>,
    listed: &people::Listed<'_>,
) -> Option<Tool> {
    if BUILT_IN_TOOLS.contains(&tool.key) {
        tool.key_problem("this name is reserved for a built-in tool; choose another");
    }
    tool.mapping(|keys| {
        for key in ["untrusted", "vouches"].into_iter().filter(|key| tool.children().any(|child| child.key == *key)) {
            keys.optional(key).inspect(|field| field.key_problem(format!("put `{key}` under this tool's `result`")));
        }
        let title = keys.optional("title").and_then(Field::text);
        let description = keys.required("description").and_then(Field::text);
        let domain = keys.optional("domain").and_then(Field::text);
        let effect = keys.required("effect").and_then(|field| field.one_of(&Effect::ALL.map(|e| (e.name(), e))));
        let surfaces = keys.optional("surfaces").map_or_else(|| effect.map(Effect::default_surfaces), surfaces);
        let admin = keys.optional("admin").and_then(Field::flag).unwrap_or(false);
        let groups = listed.chosen(keys.optional("groups"));
        let enabled = keys.optional("enabled").and_then(Field::flag);
        let editions = keys.optional("editions").and_then(|field| field.filled_list(Field::text));
        let calls_per_minute = keys.optional("calls_per_minute").and_then(Field::count);

        let data = data::key_of(keys).map(|field| data::tool(field, sources));
        let input = match &data {
            Some(data) => data.as_ref().map(data::input),
            None => keys.optional("input").map_or_else(|| Some(input::no_arguments()), |at| input::read(at, shared)),
        };
        let declared = input.as_ref().and_then(|input| Declared::of(input, shared));
        let declared = declared.as_ref();
        let preview = keys.optional("preview").and_then(|field| preview(field, declared));
        let audit_values = keys.optional("audit_values").and_then(|field| field.list(|item| argument(item, declared)));
        let sends_to =
            keys.optional("sends_to").and_then(|field| trust::sends_to(field, input.as_ref().zip(declared), shared));

        let (mut upstream_name, mut identity, mut request, mut reads) = (None, None, None, None);
        let (mut result, target);
        if data.is_some() {
            data::check_keys(tool, keys, effect);
            target = None;
            result = keys.optional("result").and_then(|field| field.mapping(|keys| Some(result::secrecy(keys))));
        } else {
            upstream_name = upstream(tool, keys.optional("upstream"), upstreams);
            identity = upstream_name.and_then(|name| upstreams.get(name)?.as_ref()).map(|upstream| &upstream.identity);
            target = keys.optional("target");
            reads = upstream_name.and_then(|name| servers.get(name));
            // With no upstream to go by, the tool is read as it is written.
            let is_mcp = upstream_name.map_or(tool.children().any(|child| child.key == "call"), |_| reads.is_some());
            request = call::key(keys, "request", is_mcp, true).and_then(|field| {
                if is_mcp {
                    return call::of_tool(field, identity, declared, target.is_some());
                }
                let mut request = request::read(field, identity, declared, target.is_some())?;
                super::styles::settle(field, &mut request, input.as_ref()?, shared);
                Some(request)
            });
            result = keys.optional("result").and_then(|field| {
                call::refuse_keys(field, if is_mcp { &["forbidden", "total", "next"] } else { &[] });
                result::of_route(field, effect)
            });
        }

        let imported = keys.optional("imported").and_then(imported);
        let subject = Subject::Tool { declared, has_upstream: data.is_none(), has_target: target.is_some() };
        let require = rules::read(keys.optional("require"), subject, reads);
        let ask = asks::read(keys.optional("ask"), subject, listed);
        let target = target.and_then(|field| target::read(field, identity, declared, reads)).map(Box::new);
        let confirm_field = keys.optional("confirm");
        let confirm = confirm_field.and_then(|field| confirm(field, request.as_ref()));
        let effect = effect?;
        check_effect(tool, effect, identity, request.as_ref());
        check_tier(tool, effect, surfaces.as_deref(), confirm_field);
        let kind = match data {
            Some(data) => ToolKind::Data(data?),
            None => ToolKind::Route(Box::new(Route {
                upstream: upstream_name?.to_owned(),
                request: request?,
                result: result.take().unwrap_or_default(),
            })),
        };
        Some(Tool {
            title,
            description: description?,
            domain,
            effect,
            surfaces: surfaces?,
            confirm,
            preview,
            admin: admin || matches!(kind, ToolKind::Data(_)),
            editions,
            calls_per_minute,
            input: input?,
            kind,
            data_result: result.map(Box::new),
            audit_values: audit_values.unwrap_or_default(),
            require,
            target,
            ask,
            sends_to,
            imported,
            groups,
            enabled,
        })
    })
}

fn imported(field: Field<'_>) -> Option<Imported> {
    field.mapping(|keys| {
        let [operation, digest] = ["operation", "digest"].map(|key| keys.required(key).and_then(Field::text));
        let definition = keys.optional("definition").and_then(Field::text);
        Some(Imported { operation: operation?, digest: digest?, definition })
    })
}

fn surfaces(field: Field<'_>) -> Option<Vec<Surface>> {
    let mut surfaces = field.filled_list(|item| item.one_of(&Surface::ALL.map(|surface| (surface.name(), surface))))?;
    surfaces.sort();
    surfaces.dedup();
    Some(surfaces)
}

fn upstream<'a>(tool: Field<'_>, field: Option<Field<'_>>, upstreams: &Upstreams<'a>) -> Option<&'a str> {
    let mut names = upstreams.keys().copied();
    let Some(field) = field else {
        match upstreams.len() {
            0 => tool.key_problem("there is no upstream to call; add one under `upstreams`"),
            1 => return names.next(),
            _ => tool.key_problem(format!("`upstream` is missing; name one of: {}", listed(names))),
        }
        return None;
    };
    let name = field.text()?;
    let known = upstreams.get_key_value(name.as_str()).map(|(name, _)| *name);
    if known.is_none() {
        field.report(|| field.node.at, || format!("unknown upstream {}; {}", quoted(&name), suggest(&name, names)));
    }
    known
}

fn argument(field: Field<'_>, declared: Option<&Declared>) -> Option<String> {
    let name = field.text()?;
    declared?.expect(&name, field);
    Some(name)
}

fn preview(field: Field<'_>, declared: Option<&Declared>) -> Option<Preview> {
    let words = |field: Field<'_>| {
        let text = field.text()?;
        for name in placeholders(&text).filter_map(|(_, name)| name) {
            declared?.expect(name, field);
        }
        Some(text)
    };
    field.mapping(|keys| {
        Some(Preview {
            summary: keys.optional("summary").and_then(words),
            effects: keys.optional("effects").and_then(|field| field.list(words)).unwrap_or_default(),
        })
    })
}

fn confirm(field: Field<'_>, request: Option<&Request>) -> Option<Confirm> {
    if !field.node.entries().is_empty() {
        return field.mapping(|keys| keys.required("exempt")?.text().map(Confirm::Exempt));
    }
    if field.node.scalar().is_some_and(|word| word == "exempt") {
        return field.must_be("written with its reason, as `{ exempt: \"the reason\" }`");
    }
    let confirm = field.one_of(&[Confirm::Local, Confirm::Route, Confirm::Human].map(|mode| (mode.name(), mode)))?;
    if let Some(objection) = request.filter(|_| confirm == Confirm::Route).and_then(objection_to_route) {
        field.problem(format!("`confirm: route` adds `confirm` to a JSON body, so {objection}"));
    }
    Some(confirm)
}

fn objection_to_route(request: &Request) -> Option<&'static str> {
    match &request.body {
        _ if matches!(request.method.as_str(), "GET" | "HEAD") => {
            Some("use a method that has one, or `confirm: local`")
        }
        _ if request.form.is_some() => Some("use `body` in place of `form`, or `confirm: local`"),
        _ if request.multipart.is_some() || request.text.is_some() || request.file.is_some() => {
            Some("use `confirm: local` or `confirm: human` with this body")
        }
        Some(Value::Object(body)) if body.contains_key("confirm") => Some("remove `confirm` from `body`"),
        Some(Value::Object(_)) | None if request.query.contains_key("confirm") => Some("remove `confirm` from `query`"),
        Some(Value::Object(_)) | None => None,
        Some(_) => Some("`body` must be a mapping; make it one, or use `confirm: local`"),
    }
}

fn check_effect(tool: Field<'_>, effect: Effect, identity: Option<&Identity>, request: Option<&Request>) {
    let report = |message| tool.report(|| tool.node.locate(&["effect"]), || message);
    if effect.changes_state() && identity == Some(&Identity::None) {
        report("an upstream with identity `none` serves `read` tools only; give it another `identity`".into());
    }
    if let (Effect::Read, Some(method @ ("PUT" | "PATCH" | "DELETE"))) = (effect, request.map(|r| r.method.as_str())) {
        report(format!("a {method} request changes state, so `effect` cannot be `read`; use `write` or a higher one"));
    }
}

fn check_tier(tool: Field<'_>, effect: Effect, surfaces: Option<&[Surface]>, confirm: Option<Field<'_>>) {
    let name = effect.name();
    match (effect.risk(), confirm) {
        (Risk::Low, Some(confirm)) => confirm.key_problem(format!(
            "a `{name}` tool is low risk and runs at once; remove `confirm`, or choose a high-risk `effect`; an \
             `ask` rule has a person approve it"
        )),
        (Risk::High, None) if surfaces.is_some_and(|surfaces| surfaces.contains(&Surface::Mcp)) => {
            tool.key_problem(format!(
                "a `{name}` tool on the `mcp` surface needs `confirm`; add `local`, `route`, `human` or \
                 `{{ exempt: \"the reason\" }}`"
            ));
        }
        _ => {}
    }
}
