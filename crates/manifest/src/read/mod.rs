//! From a file's text to a checked manifest, or to all of its mistakes.
//!
//! A value with a mistake is read as its default, so that the rest is still checked. That is safe because a manifest
//! is only handed out when nothing was reported.

mod asks;
mod assistant;
mod call;
mod cases;
mod comments;
mod data;
mod field;
mod identity;
mod input;
mod limits;
mod model;
mod notify;
mod people;
mod request;
mod result;
mod rules;
mod styles;
mod target;
mod tool;
mod tree;
mod trust;
mod upstream;

use indexmap::IndexMap;

use self::field::{Field, Keys, Report};
pub use self::tool::BUILT_IN_TOOLS;
use self::tree::Kind;
use crate::error::quoted;
use crate::problems::{Position, Problems};
use crate::stack::on_deep_stack;
use crate::{Manifest, Tool, Upstream};

pub const MAX_MANIFEST_BYTES: usize = 64 << 20;
pub const MAX_TOOLS: usize = 10_000;

const MANIFEST: Kind = Kind { name: "manifest", keys: "`workspace`, `upstreams` and `tools`", unit: "workspace" };

/// An upstream with a mistake is here as `None`, so that tools which name it are not blamed too.
type Upstreams<'a> = IndexMap<&'a str, Option<Upstream>>;
/// A tool with a mistake is here as `None`, so that views which name it are not blamed too.
type Tools<'a> = IndexMap<&'a str, Option<Tool>>;

impl Manifest {
    pub fn parse(source: &str) -> Result<Self, Problems> {
        read_file(source, MANIFEST, manifest)
    }

    /// The form that the registry keeps and hands to gating.
    #[expect(clippy::expect_used, reason = "every map of the model has text keys, so writing JSON cannot fail")]
    pub fn to_stored(&self) -> String {
        serde_json::to_string(self).expect("the model is JSON")
    }

    pub fn from_stored(stored: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(stored)
    }
}

type Reader<T> = fn(&mut Keys<'_>) -> Option<T>;

fn read_file<T: Send>(source: &str, kind: Kind, reader: Reader<T>) -> Result<T, Problems> {
    let refuse = |message| Problems::one(Position::START, message);
    if source.len() > MAX_MANIFEST_BYTES {
        return Err(refuse(format!("the {} is over the limit of {} MiB", kind.name, MAX_MANIFEST_BYTES >> 20)));
    }
    on_deep_stack(|| read(source, kind, reader)).map_err(refuse)?
}

fn read<T>(source: &str, kind: Kind, reader: Reader<T>) -> Result<T, Problems> {
    let tree = tree::parse(source, kind)?;
    let report = Report::default();
    let root = Field::root(kind.name, &tree.root, &report);
    root.refuse_repeated_keys();
    if let Some(at) = tree.repeated_key.filter(|_| report.is_empty()) {
        root.report(|| at, || "this key is already given; remove or rename one".to_owned());
    }
    root.mapping(reader).filter(|_| report.is_empty()).ok_or_else(|| report.into_problems())
}

fn manifest(keys: &mut Keys<'_>) -> Option<Manifest> {
    let workspace = keys
        .required("workspace")
        .and_then(|field| field.text().inspect(|name| check_name(name, |message| field.problem(message))));
    let edition = keys.optional("edition").and_then(Field::text);
    let limits = keys.optional("limits").and_then(|field| field.mapping(limits::limits)).unwrap_or_default();
    let audit = keys.optional("audit").and_then(|field| field.mapping(limits::audit)).unwrap_or_default();
    let groups = people::Listed::read(keys.optional("groups"));
    let (upstreams, tools) = (keys.optional("upstreams"), keys.optional("tools"));
    let reads = call::reads(upstreams, tools);
    let upstreams: Upstreams<'_> = named(upstreams, "upstream")
        .map(|field| (field.key, field.mapping(|keys| upstream::read(keys, &groups, reads.get(field.key)))))
        .collect();
    let sign_up = keys.optional("sign_up").and_then(|field| people::sign_up(field, &groups, &upstreams));
    let notify = keys.optional("notify").and_then(notify::read).unwrap_or_default();
    let trust = keys.optional("trust").and_then(|field| field.mapping(trust::read)).unwrap_or_default();
    let schemas = keys.optional("schemas").map(input::shared).unwrap_or_default();
    let sources = data::Sources::read(keys);
    // The importer's record, which only the importer reads.
    keys.optional("imported").and_then(Field::entries);
    let assistant = keys.optional("assistant");
    if let Some(excess) = tools.and_then(|tools| tools.children().nth(MAX_TOOLS)) {
        excess.key_problem("a workspace has at most 10,000 tools; remove some, or split it into several workspaces");
        return None;
    }
    let tools: Tools<'_> = named(tools, "tool")
        .map(|field| (field.key, tool::read(field, &schemas, (&upstreams, &reads), &sources, &groups)))
        .collect();
    let assistant = assistant.and_then(|field| field.mapping(|keys| assistant::read(keys, &tools, &schemas)));
    Some(Manifest {
        workspace: workspace?,
        edition,
        assistant: assistant.unwrap_or_default(),
        limits,
        audit,
        upstreams: all_sound(upstreams)?,
        schemas,
        sources: sources.sound()?,
        groups: groups.sound()?,
        sign_up,
        notify,
        trust,
        tools: all_sound(tools)?,
    })
}

fn all_sound<T>(section: IndexMap<&str, Option<T>>) -> Option<IndexMap<String, T>> {
    section.into_iter().map(|(name, read)| Some((name.to_owned(), read?))).collect()
}

fn named<'a>(section: Option<Field<'a>>, kind: &'a str) -> impl Iterator<Item = Field<'a>> {
    section.and_then(Field::entries).into_iter().flatten().map(move |field| {
        check_name(field.key, |message| field.key_problem(message));
        field.owning(kind)
    })
}

fn check_name(name: &str, report: impl FnOnce(String)) {
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    if !(1..=64).contains(&name.len()) || !name.bytes().all(fits) {
        report(format!("{} cannot be a name; use 1 to 64 of a-z, A-Z, 0-9, `_` and `-`", quoted(name)));
    }
}
