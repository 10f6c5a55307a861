//! URL patterns, which tell from the address of a page of the app what it shows.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::Arguments;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub(crate) pattern: Address<Part>,
    pub(crate) resource_type: String,
    pub(crate) tool: Option<String>,
}

/// What a page of the app shows, and the call that reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct InView {
    pub resource_type: String,
    pub resource_id: Option<String>,
    pub tool: Option<String>,
    pub arguments: Arguments,
}

/// The decoded path and query of a URL, or of a pattern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Address<T> {
    pub segments: Vec<T>,
    pub query: Vec<(String, T)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Constant(String),
    Anything,
    Placeholder(String, Scalar),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scalar {
    Text,
    Integer,
    Number,
    Boolean,
}

impl Address<String> {
    /// Takes an absolute URL or a path. Empty segments are dropped, so a final `/` makes no difference.
    pub fn parse(url: &str) -> Option<Self> {
        let url = if url.starts_with('/') { Url::parse(&format!("http://app{url}")) } else { Url::parse(url) }.ok()?;
        let segments = url.path_segments()?.filter(|segment| !segment.is_empty());
        let decode = |segment| Some(percent_decode_str(segment).decode_utf8().ok()?.into_owned());
        let query = url.query_pairs().into_owned().collect();
        Some(Self { segments: segments.map(decode).collect::<Option<_>>()?, query })
    }

    /// Apps differ on which of two values counts, so a parameter that is given twice has none.
    fn parameter(&self, name: &str) -> Option<&String> {
        let mut values = self.query.iter().filter(|(given, _)| given == name).map(|(_, value)| value);
        values.next().filter(|first| values.all(|other| other == *first))
    }
}

impl Scalar {
    fn read(self, text: &str) -> Option<Value> {
        match self {
            Self::Text => (!text.is_empty()).then(|| text.into()),
            Self::Integer => text.parse::<u64>().map(Value::from).or(text.parse::<i64>().map(Value::from)).ok(),
            Self::Number => text.parse().ok().map(Value::Number),
            Self::Boolean => text.parse().ok().map(Value::Bool),
        }
    }
}

impl View {
    pub(crate) fn matching(&self, address: &Address<String>) -> Option<InView> {
        if address.segments.len() != self.pattern.segments.len() {
            return None;
        }
        let path = self.pattern.segments.iter().zip(address.segments.iter().map(Some));
        let query = self.pattern.query.iter().map(|(name, part)| (part, address.parameter(name)));
        let (mut arguments, mut resource_id) = (Map::new(), None);
        for (part, text) in path.chain(query) {
            match (part, text?) {
                (Part::Constant(wanted), text) if wanted != text => return None,
                (Part::Constant(_) | Part::Anything, _) => {}
                (Part::Placeholder(name, scalar), text) => {
                    if !arguments.contains_key("id") {
                        resource_id = Some(text.clone());
                    }
                    arguments.insert(name.clone(), scalar.read(text)?);
                }
            }
        }
        let arguments = Arguments::parse(&Value::Object(arguments).to_string()).ok()?;
        Some(InView { resource_type: self.resource_type.clone(), resource_id, tool: self.tool.clone(), arguments })
    }
}
