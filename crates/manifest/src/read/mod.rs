//! From a file's text to a checked manifest, or to all of its mistakes.
//!
//! A value with a mistake is read as its default, so that the rest is still checked. That is safe because a manifest
//! is only handed out when nothing was reported.

mod assistant;
mod cases;
mod comments;
mod data;
mod field;
mod input;
mod model;
mod request;
mod result;
mod rules;
mod styles;
mod tool;
mod tree;
mod upstream;

use std::time::Duration;

use indexmap::IndexMap;

use self::field::{Field, Keys, Report};
pub use self::tool::BUILT_IN_TOOLS;
use self::tree::Kind;
use crate::error::quoted;
use crate::problems::{Position, Problems};
use crate::stack::on_deep_stack;
use crate::{ArgumentDetail, AuditSettings, Limits, Manifest, Tool, Upstream, Window};

pub const MAX_MANIFEST_BYTES: usize = 64 << 20;
pub const MAX_TOOLS: usize = 10_000;

const MANIFEST: Kind = Kind { name: "manifest", keys: "`workspace`, `upstreams` and `tools`", unit: "workspace" };

const DEFAULT_LIMITS: Limits = Limits {
    calls_per_minute: 120,
    assistant_messages: Window { count: 20, per: Duration::from_mins(5) },
    approval_ttl: Duration::from_mins(60),
    listed_tools: 40,
    answer_bytes: 40_000,
};
const DEFAULT_AUDIT: AuditSettings = AuditSettings { arguments: ArgumentDetail::Names, keep: 1_000_000 };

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
    let limits = keys.optional("limits").and_then(|field| field.mapping(limits)).unwrap_or(DEFAULT_LIMITS);
    let audit = keys.optional("audit").and_then(|field| field.mapping(audit)).unwrap_or(DEFAULT_AUDIT);
    let upstreams: Upstreams<'_> =
        named(keys.optional("upstreams"), "upstream").map(|field| (field.key, field.mapping(upstream::read))).collect();
    let schemas = keys.optional("schemas").map(input::shared).unwrap_or_default();
    let sources = data::Sources::read(keys);
    // The importer's record, which only the importer reads.
    keys.optional("imported").and_then(Field::entries);
    let (tools, assistant) = (keys.optional("tools"), keys.optional("assistant"));
    if let Some(excess) = tools.and_then(|tools| tools.children().nth(MAX_TOOLS)) {
        excess.key_problem("a workspace has at most 10,000 tools; remove some, or split it into several workspaces");
        return None;
    }
    let tools: Tools<'_> =
        named(tools, "tool").map(|field| (field.key, tool::read(field, &schemas, &upstreams, &sources))).collect();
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

impl Default for Limits {
    fn default() -> Self {
        DEFAULT_LIMITS
    }
}

fn limits(keys: &mut Keys<'_>) -> Option<Limits> {
    let calls_per_minute = keys.optional("calls_per_minute").and_then(Field::count);
    let assistant_messages = keys.optional("assistant_messages").and_then(|field| field.mapping(message_window));
    let approval_ttl = keys.optional("approval_ttl").and_then(|field| field.duration(Duration::from_hours(30 * 24)));
    let listed_tools = keys.optional("listed_tools").and_then(Field::count);
    let answer_bytes = keys.optional("answer_bytes").and_then(|field| {
        let bytes = field.node.scalar().and_then(|bytes| u32::try_from(bytes.as_u64()?).ok());
        let bytes = bytes.filter(|bytes| (1000..=8 << 20).contains(bytes));
        bytes.or_else(|| field.must_be("a number of bytes from 1000 to 8388608 (8 MiB)"))
    });
    Some(Limits {
        listed_tools: listed_tools.unwrap_or(DEFAULT_LIMITS.listed_tools),
        answer_bytes: answer_bytes.unwrap_or(DEFAULT_LIMITS.answer_bytes),
        calls_per_minute: calls_per_minute.unwrap_or(DEFAULT_LIMITS.calls_per_minute),
        assistant_messages: assistant_messages.unwrap_or(DEFAULT_LIMITS.assistant_messages),
        approval_ttl: approval_ttl.unwrap_or(DEFAULT_LIMITS.approval_ttl),
    })
}

fn message_window(keys: &mut Keys<'_>) -> Option<Window> {
    let Window { count, per } = DEFAULT_LIMITS.assistant_messages;
    Some(Window {
        count: keys.optional("count").and_then(Field::count).unwrap_or(count),
        per: keys.optional("per").and_then(|field| field.duration(Duration::from_hours(24))).unwrap_or(per),
    })
}

fn audit(keys: &mut Keys<'_>) -> Option<AuditSettings> {
    let details = [("names", ArgumentDetail::Names), ("full", ArgumentDetail::Full)];
    let arguments = keys.optional("arguments").and_then(|field| field.one_of(&details));
    Some(AuditSettings {
        arguments: arguments.unwrap_or(DEFAULT_AUDIT.arguments),
        keep: keys.optional("keep").and_then(Field::count).map_or(DEFAULT_AUDIT.keep, u64::from),
    })
}
