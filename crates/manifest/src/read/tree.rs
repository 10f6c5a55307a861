//! YAML or JSON text as a tree whose every key and value has a position. Aliases and merges are expanded, to a bound.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::options::DuplicateKeyPolicy;
use serde_saphyr::{Error, Location, MessageFormatter, Spanned, UserMessageFormatter};

use super::comments;
use crate::arguments::{MAX_DEPTH, exact_number};
use crate::error::{clip, one_line};
use crate::problems::{Position, Problems};

const MAX_VALUES: usize = 8_000_000;

pub(super) struct Node {
    pub at: Position,
    pub shape: Shape,
}

pub(super) enum Shape {
    Scalar(Box<Value>),
    List(Vec<Node>),
    /// In the file's order, and with any key that is given twice.
    Map(Vec<Entry>),
}

pub(super) struct Entry {
    pub key: String,
    pub at: Position,
    pub value: Node,
}

pub(super) struct Tree {
    pub root: Node,
    /// The first key that is given twice. Under a merge or beside a numeric key, `root` holds only the last.
    pub repeated_key: Option<Position>,
}

/// How messages speak of a kind of file.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub name: &'static str,
    pub keys: &'static str,
    /// What one such file is about.
    pub unit: &'static str,
}

pub(super) fn parse(source: &str, kind: Kind) -> Result<Tree, Problems> {
    match comments::blanked(source) {
        None => parse_yaml(source, kind),
        Some(Ok(json)) => parse_yaml(&json, kind),
        Some(Err(error)) => parse_yaml(source, kind).map_err(|_| {
            let at = Position { line: error.line().max(1) as u64, column: error.column().max(1) as u64 };
            Problems::one(at, format!("apart from its comments, this file must be strict JSON: {error}"))
        }),
    }
}

fn parse_yaml(source: &str, Kind { name, keys, unit }: Kind) -> Result<Tree, Problems> {
    let error_position = |error: &Error| error.location().map_or(Position::START, position);
    let (documents, repeated_key) = match documents(source, DuplicateKeyPolicy::Error) {
        Err(error) if matches!(error.original_error(), Error::DuplicateMappingKey { .. }) => {
            (documents(source, DuplicateKeyPolicy::LastWins), Some(error_position(&error)))
        }
        other => (other, None),
    };
    let mut documents =
        documents.map_err(|error| Problems::one(error_position(&error), explain(&error, source)))?.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => {
            Err(Problems::one(second.at, format!("a {name} is one YAML document; give each {unit} its own file")))
        }
        (Some(root), None) if !root.entries().is_empty() => Ok(Tree { root, repeated_key }),
        _ => Err(Problems::one(Position::START, format!("a {name} is a mapping with the keys {keys}"))),
    }
}

/// Empty documents, as after a final `---`, are left out.
fn documents(source: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Vec<Node>, Box<Error>> {
    // The library's defaults are too tight for the largest manifest. Expansion grows with the file, so that a small
    // file of nested aliases is refused at once.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_aliases: MAX_VALUES,
            max_anchors: MAX_VALUES,
            max_merge_keys: MAX_VALUES,
            max_recorded_anchor_events: MAX_VALUES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 100_000 + 20 * source.len() },
        duplicate_keys: duplicate_keys,
        emit_comments: false,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        reject_unsupported_tags: true,
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(source, options).map_err(Box::new)
}

fn explain(error: &Error, source: &str) -> String {
    let line = error.location().and_then(|at| source.lines().nth((at.line() as usize).saturating_sub(1)));
    let error = error.original_error();
    match error {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("the manifest is nested deeper than the limit of {MAX_DEPTH}; flatten it with `$defs`")
        }
        Error::AliasReplayLimitExceeded { .. } => {
            "aliases expand to more than the limit for a file of this size; nest fewer of them".to_owned()
        }
        Error::Budget { .. } => {
            "with aliases expanded, the manifest is over the limit of 8 million values or 64 MiB; make it smaller"
                .into()
        }
        _ if matches!(error, Error::UnsupportedTag { .. }) || line.is_some_and(|line| line.contains("that: !")) => {
            "YAML reads a leading `!` as a tag; put the whole text in quotes, as `that: \"!has(args.title)\"`".into()
        }
        Error::UnknownAnchor { .. } if line.is_some_and(|line| line.contains("*@")) => {
            "YAML reads a leading `*` as an alias; put the pattern in quotes, as `\"*@acme.example\"`".into()
        }
        _ => format!(
            "this is not valid YAML: {}; use plain spaces (no tabs or no-break spaces), check the indentation, and \
             quote text that holds `: `, ` #` or a brace",
            one_line(&clip(&UserMessageFormatter.format_message(error), 200))
        ),
    }
}

fn position(location: Location) -> Position {
    Position { line: location.line().max(1), column: location.column().max(1) }
}

impl Node {
    pub fn scalar(&self) -> Option<&Value> {
        match &self.shape {
            Shape::Scalar(value) => Some(value),
            Shape::List(_) | Shape::Map(_) => None,
        }
    }

    pub fn is_null(&self) -> bool {
        self.scalar().is_some_and(Value::is_null)
    }

    pub fn entries(&self) -> &[Entry] {
        match &self.shape {
            Shape::Map(entries) => entries,
            Shape::Scalar(_) | Shape::List(_) => &[],
        }
    }

    pub fn items(&self) -> &[Node] {
        match &self.shape {
            Shape::List(items) => items,
            Shape::Scalar(_) | Shape::Map(_) => &[],
        }
    }

    /// Follows keys and indexes as far as they lead.
    pub fn locate(&self, keys: &[impl AsRef<str>]) -> Position {
        let Some((key, rest)) = keys.split_first() else { return self.at };
        let entry = self.entries().iter().rfind(|entry| entry.key == key.as_ref()).map(|entry| &entry.value);
        let child = entry.or_else(|| self.items().get(key.as_ref().parse::<usize>().ok()?));
        child.map_or(self.at, |child| child.locate(rest))
    }

    pub fn to_json(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => (**value).clone(),
            Shape::List(items) => items.iter().map(Self::to_json).collect(),
            Shape::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: de::Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        // Behind an alias, `defined` is where the text to be fixed stands.
        Spanned::deserialize(yaml).map(|spanned| Self { at: position(spanned.defined), shape: spanned.value })
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: de::Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(AnyShape)
    }
}

struct AnyShape;

fn scalar<E>(value: impl Into<Value>) -> Result<Shape, E> {
    Ok(Shape::Scalar(Box::new(value.into())))
}

impl<'de> Visitor<'de> for AnyShape {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number of at most 64 bits, a list or a mapping")
    }

    fn visit_unit<E>(self) -> Result<Shape, E> {
        scalar(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Shape, E> {
        scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Shape, E> {
        scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Shape, E> {
        scalar(value)
    }

    // A large float is allowed here, as a schema's bound. A template refuses to send one.
    fn visit_f64<E>(self, value: f64) -> Result<Shape, E> {
        scalar(exact_number(value).unwrap_or_else(|| value.into()))
    }

    fn visit_i128<E>(self, value: i128) -> Result<Shape, E> {
        scalar(value as f64)
    }

    fn visit_u128<E>(self, value: u128) -> Result<Shape, E> {
        scalar(value as f64)
    }

    fn visit_str<E>(self, value: &str) -> Result<Shape, E> {
        scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Node>()? {
            entries.push(Entry { key: key.value, at: position(key.defined), value });
        }
        Ok(Shape::Map(entries))
    }
}
