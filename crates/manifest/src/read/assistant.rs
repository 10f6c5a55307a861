//! Reads the `assistant` section: the model, and the views, which are checked against the tools that read them.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;

use super::field::{Field, Keys};
use super::input::Declared;
use super::{Tools, model};
use crate::error::{quoted, suggest};
use crate::view::{Address, Part, Scalar};
use crate::{AssistantSettings, SharedSchemas, Surface, Tool, View};

const MAX_TRANSCRIPT_TTL: Duration = Duration::from_hours(365 * 24);
const MAX_INSTRUCTIONS: usize = 20_000;
const MAX_VIEWS: usize = 1_000;

pub(super) fn read(keys: &mut Keys<'_>, tools: &Tools<'_>, shared: &SharedSchemas) -> Option<AssistantSettings> {
    let model = keys.optional("model").and_then(|field| field.mapping(model::read));
    let instructions = keys.optional("instructions").and_then(|field| {
        let text = Some(field.text()?).filter(|text| text.chars().count() <= MAX_INSTRUCTIONS);
        text.or_else(|| field.must_be(&format!("at most {MAX_INSTRUCTIONS} characters")))
    });
    let transcript_ttl = keys.optional("transcript_ttl").and_then(|field| field.duration(MAX_TRANSCRIPT_TTL));
    let views = keys.optional("views").and_then(|field| match field.items().nth(MAX_VIEWS) {
        Some(_) => field.must_be(&format!("a list of at most {MAX_VIEWS}")),
        None => field.list(|item| item.mapping(|keys| view(keys, tools, shared))),
    });
    Some(AssistantSettings {
        model,
        instructions,
        transcript_ttl: transcript_ttl.unwrap_or(AssistantSettings::default().transcript_ttl),
        views: views.unwrap_or_default(),
    })
}

fn view(keys: &mut Keys<'_>, tools: &Tools<'_>, shared: &SharedSchemas) -> Option<View> {
    let (url, resource_type) = (keys.required("url"), keys.required("type").and_then(Field::text));
    let reader = keys.optional("tool").and_then(|field| reader(field, tools));
    let pattern = pattern(url?, reader.as_ref().map(|(_, tool)| &tool.input), shared)?;
    Some(View { pattern, resource_type: resource_type?, tool: reader.map(|(name, _)| name) })
}

fn reader<'a>(field: Field<'_>, tools: &'a Tools<'_>) -> Option<(String, &'a Tool)> {
    let name = field.text()?;
    let Some(tool) = tools.get(name.as_str()) else {
        let message = || format!("unknown tool {}; {}", quoted(&name), suggest(&name, tools.keys().copied()));
        field.report(|| field.node.at, message);
        return None;
    };
    match tool.as_ref()? {
        tool if tool.effect.changes_state() => field.must_be("a tool whose `effect` is `read`"),
        tool if tool.route().is_none() => field.must_be("a tool with a `request`"),
        tool if !tool.surfaces.contains(&Surface::Assistant) => field.must_be("a tool on the `assistant` surface"),
        tool => Some((name, tool)),
    }
}

/// `schema` is the input of the tool that the placeholders are arguments of.
fn pattern(field: Field<'_>, schema: Option<&Value>, shared: &SharedSchemas) -> Option<Address<Part>> {
    let text = field.text()?;
    let Some(address) = Address::parse(&text).filter(|_| text.starts_with('/') && !text.contains('#')) else {
        return field.must_be("a path with no host and no `#`, such as `/admin/pages/{id}` or `/edit?page={id}`");
    };
    let declared = schema.and_then(|schema| Declared::of(schema, shared));
    let mut names = HashSet::new();
    let mut part = |text: String| {
        let name = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(|name| !name.is_empty());
        if name.unwrap_or(&text).contains(['{', '}']) {
            return field.must_be("written with each `{name}` as a whole segment, or a parameter's whole value");
        }
        let Some(name) = name else { return Some(if text == "*" { Part::Anything } else { Part::Constant(text) }) };
        if !names.insert(name.to_owned()) {
            return field.must_be(&format!("written with the placeholder {} only once", quoted(name)));
        }
        let Some((schema, declared)) = schema.zip(declared.as_ref()) else {
            return Some(Part::Placeholder(name.to_owned(), Scalar::Text));
        };
        declared.expect(name, field);
        let scalar = scalar_of(schema, schema.get("properties")?.get(name)?, shared);
        let scalar = scalar.or_else(|| field.must_be(&format!("without {}, which is a list or object", quoted(name))));
        Some(Part::Placeholder(name.to_owned(), scalar?))
    };
    let segments = address.segments.into_iter().map(&mut part).collect::<Option<_>>()?;
    let query = address.query.into_iter().map(|(name, text)| Some((name, part(text)?))).collect::<Option<_>>()?;
    for missing in schema.into_iter().flat_map(crate::schema::required_names).filter(|name| !names.contains(*name)) {
        field.problem(format!("the tool requires {}; add it to `url` as a placeholder", quoted(missing)));
    }
    Some(Address { segments, query })
}

/// A URL holds text, so text is what an argument gets unless its `type` rules that out.
fn scalar_of(schema: &Value, property: &Value, shared: &SharedSchemas) -> Option<Scalar> {
    let types = super::input::types_of(schema, property, shared);
    let scalars = [
        ("string", Scalar::Text),
        ("number", Scalar::Number),
        ("integer", Scalar::Integer),
        ("boolean", Scalar::Boolean),
    ];
    scalars.into_iter().find(|(name, _)| types.is_empty() || types.contains(name)).map(|(_, scalar)| scalar)
}
