//! An OpenAPI document as a JSON value: reading it within bounds, and following its local references.

use std::borrow::Cow;
use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use serde_saphyr::options::DuplicateKeyPolicy;
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};
use url::Url;

use crate::lenient_value::LenientValue;
use crate::{Access, ImportError, parts};

pub const MAX_VALUES: usize = 8_000_000;
const MAX_DEPTH: usize = 128;
const MAX_CHAIN_LENGTH: usize = 64;

/// Why an operation, or a part of one, cannot be expressed.
pub type Reason = String;

/// Look-ups that take a missing or mistyped member for an empty one.
pub trait Lenient {
    fn at(&self, key: &str) -> &Value;

    fn text(&self, key: &str) -> &str {
        self.at(key).as_str().unwrap_or_default()
    }

    fn list(&self, key: &str) -> &[Value] {
        self.at(key).as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, key: &str) -> impl Iterator<Item = &str> {
        self.list(key).iter().filter_map(Value::as_str)
    }

    fn entries(&self, key: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.at(key).as_object().into_iter().flat_map(Map::iter)
    }

    fn flag(&self, key: &str) -> bool {
        self.at(key) == true || self.at(key) == "true"
    }
}

impl Lenient for Value {
    fn at(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&Value::Null)
    }
}

pub struct Document {
    pub root: Value,
    /// Whether the document is Swagger 2.0 rather than OpenAPI 3.
    pub is_swagger: bool,
    /// Why each file or address that it refers to was not read.
    pub unread: BTreeMap<String, Reason>,
    /// Set if it is made from the tools of an MCP server.
    pub access: Option<Access>,
}

impl Document {
    pub fn parse(source: &str) -> Result<Self, ImportError> {
        let root = parse_value(source)?;
        // Unquoted, a version is a number in YAML.
        let version = |key| root.at(key).to_string().trim_matches('"').to_owned();
        let is_swagger = version("swagger").starts_with('2');
        if !is_swagger && !version("openapi").starts_with('3') {
            return Err(ImportError(
                "this is not an OpenAPI document: it needs `openapi: 3.x` or `swagger: 2.0`".into(),
            ));
        }
        Ok(Self { root, is_swagger, unread: BTreeMap::new(), access: None })
    }

    pub fn is_mcp(&self) -> bool {
        self.access.is_some()
    }

    pub fn title(&self) -> &str {
        self.root.at("info").text("title").trim()
    }

    pub fn target(&self, reference: &str) -> Result<&Value, Reason> {
        let pointer = reference.strip_prefix('#').ok_or_else(|| {
            let why = self.unread.get(reference.split('#').next().unwrap_or_default()).cloned();
            why.unwrap_or(format!("it refers to `{reference}`, outside the document, which is never fetched"))
        })?;
        let target = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| format!("its reference `{}` leads nowhere", parts::shown(&self.root, reference)))
    }

    /// The end of a chain of references.
    pub fn resolve<'a>(&'a self, start: &'a Value) -> Result<&'a Value, Reason> {
        let mut value = start;
        for _ in 0..MAX_CHAIN_LENGTH {
            let Some(reference) = value.at("$ref").as_str() else { return Ok(value) };
            value = self.target(reference)?;
        }
        let reference = parts::shown(&self.root, start.text("$ref"));
        Err(format!("its reference `{reference}` is cyclic, or a chain of over {MAX_CHAIN_LENGTH}"))
    }

    /// An address with a path is the API's root as it stands. A bare host gets the document's base path. A server's
    /// endpoint is never changed.
    pub fn api_root(&self, given: &Url) -> String {
        if self.is_mcp() {
            return given.to_string();
        }
        let path = if given.path() == "/" { self.base_path() } else { given.path().into() };
        let path = format!("/{}", path.trim_matches('/'));
        let prefix = format!("{path}/");
        let mut routes = self.root.entries("paths").map(|(route, _)| route).filter(|route| route.starts_with('/'));
        let is_in_every_route = routes.all(|route| route.starts_with(&prefix));
        let mut root = given.clone();
        root.set_path(if is_in_every_route { "" } else { &path });
        root.as_str().trim_end_matches('/').to_owned()
    }

    fn base_path(&self) -> Cow<'_, str> {
        let Some(server) = self.root.list("servers").first() else { return self.root.text("basePath").into() };
        let url = server.entries("variables").fold(server.text("url").to_owned(), |url, (name, variable)| {
            url.replace(&format!("{{{name}}}"), variable.at("default").to_string().trim_matches('"'))
        });
        let after_scheme = url.split_once("//").map_or(url.as_str(), |(_, rest)| rest);
        after_scheme.split_once('/').map(|(_, path)| path.to_owned()).unwrap_or_default().into()
    }
}

/// JSON is YAML too, but its own reader is many times faster.
pub fn parse_value(source: &str) -> Result<Value, ImportError> {
    let source = source.trim_start_matches('\u{feff}');
    if let Ok(value) = serde_json::from_str(source) {
        return Ok(value);
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH, max_nodes: MAX_VALUES, max_events: 2 * MAX_VALUES,
            max_anchors: MAX_VALUES, max_aliases: MAX_VALUES, max_recorded_anchor_events: MAX_VALUES,
            max_merge_keys: MAX_VALUES, enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 100_000 + 2 * source.len() },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        emit_comments: false,
        allow_numeric_underscores: false,
        leading_zero_numbers_as_strings: true,
        strict_booleans: true,
    };
    let documents = serde_saphyr::from_multiple_with_options(source, options).map_err(|error| explain(&error))?;
    let one = <[LenientValue; 1]>::try_from(documents);
    one.map(|[LenientValue(value)]| value)
        .map_err(|all| ImportError(format!("the file holds {} YAML documents, not one", all.len())))
}

fn explain(error: &Error) -> ImportError {
    ImportError(match error.original_error() {
        Error::AliasReplayLimitExceeded { .. } => {
            "its YAML aliases expand to more than the limit for a file of this size; use `$ref` instead".to_owned()
        }
        Error::Budget { .. } => {
            format!("with aliases expanded, it is over the limit of 64 MiB, 8 million values or {MAX_DEPTH} levels")
        }
        cause => {
            let line = error.location().map_or(1, |at| at.line());
            let cause = crate::names::clip(&UserMessageFormatter.format_message(cause), 200);
            format!("line {line} is not valid JSON or YAML: {cause}")
        }
    })
}
