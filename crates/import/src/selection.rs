//! What a person asked for: which operations, and with which headers and names.

use serde::{Deserialize, Serialize};
use toolgate_manifest::nearest;

use crate::document::Lenient;
use crate::operation::Operation;
use crate::unseen::spelt;
use crate::{FixedHeaders, ImportError, Sensitive, names};

const LONGEST_PREFIX: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// If it has any filter, an operation must match one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<Filter>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<Filter>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sensitive: Vec<Sensitive>,
    #[serde(skip_serializing_if = "FixedHeaders::is_empty")]
    pub headers: FixedHeaders,
    /// What each tool's name starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The tools to make reads of. It is not recorded, so that an update can raise their risk again.
    #[serde(skip)]
    pub reads: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    Tag(String),
    /// A path and all under it. `*` stands for any one segment.
    Path(String),
    /// An `operationId`, a tool's name, or `METHOD /path`.
    Operation(String),
    /// The name of an MCP server's tool, in which `*` stands for any text.
    Tool(String),
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|it| it.strip_suffix(end));
    inside.and_then(|it| middle.split('*').try_fold(it, |left, piece| Some(left.split_once(piece)?.1))).is_some()
}

impl Filter {
    fn matches(&self, operation: &Operation<'_>) -> bool {
        match self {
            Self::Tag(wanted) => operation.spec.texts("tags").any(|tag| tag.eq_ignore_ascii_case(wanted)),
            Self::Path(wanted) => {
                let mut segments = operation.path.trim_matches('/').split('/');
                let mut wanted = wanted.trim_matches('/').split_terminator('/');
                wanted.all(|wanted| segments.next().is_some_and(|segment| wanted == "*" || wanted == segment))
            }
            Self::Operation(wanted) => [operation.id(), &operation.name, &operation.key].contains(&wanted.as_str()),
            Self::Tool(pattern) => fits(pattern, operation.id()) || *pattern == operation.name,
        }
    }

    fn matches_nothing(&self, operations: &[Operation<'_>]) -> ImportError {
        let all = operations.iter();
        let (kind, wanted, known): (_, _, Vec<_>) = match self {
            Self::Tag(tag) => ("tag", tag, all.flat_map(|operation| operation.spec.texts("tags")).collect()),
            Self::Path(path) => ("path", path, all.map(|operation| operation.path).collect()),
            Self::Operation(name) => ("name", name, all.map(|operation| operation.name.as_str()).collect()),
            Self::Tool(name) => {
                let near = nearest(name, all.map(Operation::id)).map(|it| format!("; did you mean `{}`?", spelt(it)));
                return ImportError(format!("the server lists no tool `{name}`{}", near.unwrap_or_default()));
            }
        };
        let fix =
            nearest(wanted, known).map_or("write it as the document does".into(), |it| format!("did you mean `{it}`?"));
        ImportError(format!("no operation has the {kind} `{wanted}`; {fix}"))
    }
}

impl Selection {
    /// The prefix, and the `_` after it unless it ends in one or in `-`.
    pub(crate) fn name_start(&self) -> Result<String, ImportError> {
        match self.prefix.as_deref() {
            None => Ok(String::new()),
            Some(prefix) if !names::is_name(prefix, LONGEST_PREFIX) => {
                Err(ImportError(format!("--prefix takes 1 to {LONGEST_PREFIX} of a-z, A-Z, 0-9, `_` and `-`")))
            }
            Some(prefix) if prefix.ends_with(['_', '-']) => Ok(prefix.to_owned()),
            Some(prefix) => Ok(format!("{prefix}_")),
        }
    }

    /// Fails for a filter that matches nothing: a misspelt exclusion would let through what it was meant to stop.
    pub(crate) fn check(&self, operations: &[Operation<'_>]) -> Result<(), ImportError> {
        let mut filters = self.include.iter().chain(&self.exclude);
        let idle = filters.find(|filter| !operations.iter().any(|operation| filter.matches(operation)));
        idle.map_or(Ok(()), |filter| Err(filter.matches_nothing(operations)))
    }

    pub(crate) fn takes(&self, operation: &Operation<'_>) -> bool {
        (self.include.is_empty() || self.include.iter().any(|filter| filter.matches(operation)))
            && !self.excludes(operation)
    }

    pub(crate) fn excludes(&self, operation: &Operation<'_>) -> bool {
        self.exclude.iter().any(|filter| filter.matches(operation))
    }
}
