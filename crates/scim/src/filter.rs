//! Filters: which resources, or which items of a list, match.

use std::{borrow::Cow, cmp::Ordering, sync::LazyLock};

use chrono::DateTime;
use regex::{Captures, Regex};
use scim_v2::filter::{self as parsed, AttrExp, AttrPath, CompValue, CompareOp, ValFilter};
use serde_json::Value;

use crate::{
    Error, Kind,
    schema::{Attribute, Path},
};

pub(crate) const MAX_FILTER_BYTES: usize = 4 << 10;

/// A quoted string, or `[inner].name op "value"`, which Entra sends though RFC 7644's grammar lacks it.
static SUB_ATTRIBUTE_OF_ITEM: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*""#;
    Regex::new(&format!(r#"{string}|\[((?:[^\]"]|{string})*)\]\.([A-Za-z]+ +[A-Za-z]+ +{string})"#)).ok()
});

#[derive(Debug)]
pub struct Filter(Node);

#[derive(Debug)]
enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Not(Box<Node>),
    Present(Path),
    Compare(Path, CompareOp, Value),
    SomeItem(Path, Box<Node>),
}

fn invalid(detail: String) -> Error {
    Error::bad_request("invalidFilter", detail)
}

impl Filter {
    pub fn parse(kind: Kind, text: &str) -> Result<Self, Error> {
        if text.len() > MAX_FILTER_BYTES {
            return Err(invalid("a filter is at most 4 KiB long".into()));
        }
        let standard = |found: &Captures| match (found.get(1), found.get(2)) {
            (Some(inner), Some(test)) => format!("[({}) and {}]", inner.as_str(), test.as_str()),
            _ => found.get(0).map_or("", |whole| whole.as_str()).to_owned(),
        };
        let text = SUB_ATTRIBUTE_OF_ITEM.as_ref().map_or(text.into(), |form| form.replace_all(text, standard));
        let parsed = text
            .parse()
            .map_err(|_| invalid(r#"the filter cannot be read; write it like userName eq "name""#.into()))?;
        Node::of(kind.root(), &parsed).map(Self)
    }

    pub(crate) fn of_items(list: &'static Attribute, filter: &ValFilter) -> Result<Self, Error> {
        Node::of_item(list, filter).map(Self)
    }

    pub fn matches(&self, resource: &Value) -> bool {
        self.0.matches(resource)
    }

    /// The text that the attribute at `path` equals in everything that matches, but for its case. An index can then
    /// find the candidates.
    pub fn required(&self, path: &[&str]) -> Option<&str> {
        self.0.required(path)
    }

    pub fn mentions(&self, attribute: &str) -> bool {
        self.0.mentions(attribute)
    }

    /// The item that a filter such as `type eq "work"` describes in full.
    pub(crate) fn described_item(&self) -> Option<Value> {
        let terms = if let Node::All(terms) = &self.0 { terms } else { std::slice::from_ref(&self.0) };
        terms.iter().map(|term| term.equality().map(|(name, value)| (name, value.clone()))).collect()
    }

    /// The values that a filter such as `value eq "a" or value eq "b"` lists.
    pub(crate) fn listed_values(&self) -> Option<Vec<String>> {
        let terms = if let Node::Any(terms) = &self.0 { terms } else { std::slice::from_ref(&self.0) };
        terms
            .iter()
            .map(|term| Some(term.equality().filter(|(name, _)| *name == "value")?.1.as_str()?.into()))
            .collect()
    }
}

impl Node {
    fn of(root: &'static Attribute, filter: &parsed::Filter) -> Result<Self, Error> {
        let each = |terms: &[parsed::Filter]| terms.iter().map(|term| Self::of(root, term)).collect::<Result<_, _>>();
        Ok(match filter {
            parsed::Filter::And(terms) => Self::All(each(terms)?),
            parsed::Filter::Or(terms) => Self::Any(each(terms)?),
            parsed::Filter::Not(term) => Self::Not(Self::of(root, term)?.into()),
            parsed::Filter::Attr(test) => Self::of_test(root, test)?,
            parsed::Filter::ValuePath(items) => {
                let path = resolve(root, &items.attr)?;
                let inner = Self::of_item(path.last().unwrap_or(&root), &items.filter)?;
                Self::SomeItem(path, inner.into())
            }
        })
    }

    fn of_item(list: &'static Attribute, filter: &ValFilter) -> Result<Self, Error> {
        let each = |terms: &[ValFilter]| terms.iter().map(|term| Self::of_item(list, term)).collect::<Result<_, _>>();
        Ok(match filter {
            ValFilter::And(terms) => Self::All(each(terms)?),
            ValFilter::Or(terms) => Self::Any(each(terms)?),
            ValFilter::Not(term) => Self::Not(Self::of_item(list, term)?.into()),
            ValFilter::Attr(test) => Self::of_test(list, test)?,
        })
    }

    fn of_test(within: &'static Attribute, test: &AttrExp) -> Result<Self, Error> {
        let (named, op, value) = match test {
            AttrExp::Present(named) => return Ok(Self::Present(resolve(within, named)?)),
            AttrExp::Comparison(named, op, value) => (named, op, value),
        };
        // `members eq "id"` compares each member's value.
        let mut path = resolve(within, named)?;
        path.extend(path.last().and_then(|last| last.child("value")));
        let is_flag = path.last().is_some_and(|last| last.r#type == "boolean");
        let is_equality = matches!(op, CompareOp::Eq | CompareOp::Ne);
        let value = match value {
            CompValue::Null if *op == CompareOp::Eq => return Ok(Self::Not(Self::Present(path).into())),
            CompValue::Null if *op == CompareOp::Ne => return Ok(Self::Present(path)),
            CompValue::True | CompValue::False if is_flag && is_equality => (*value == CompValue::True).into(),
            CompValue::Str(text) if is_flag && is_equality => text.eq_ignore_ascii_case("true").into(),
            CompValue::Str(text) if !is_flag => text.as_str().into(),
            _ => return Err(invalid(format!("{named} cannot be compared in this way with a value of this type"))),
        };
        Ok(Self::Compare(path, op.clone(), value))
    }

    fn matches(&self, within: &Value) -> bool {
        match self {
            Self::All(terms) => terms.iter().all(|term| term.matches(within)),
            Self::Any(terms) => terms.iter().any(|term| term.matches(within)),
            Self::Not(term) => !term.matches(within),
            Self::Present(path) => values_at(within, path).iter().any(|value| **value != ""),
            Self::SomeItem(path, inner) => values_at(within, path).iter().any(|item| inner.matches(item)),
            Self::Compare(path, op, wanted) => match (values_at(within, path), path.last()) {
                (held, Some(attribute)) if !held.is_empty() => {
                    held.iter().any(|held| compare(attribute, held, op, wanted))
                }
                _ => *op == CompareOp::Ne,
            },
        }
    }

    fn required(&self, names: &[&str]) -> Option<&str> {
        let below =
            |path: &Path| names.strip_prefix(&path.iter().map(|step| step.name.as_str()).collect::<Vec<_>>()[..]);
        match self {
            Self::All(terms) => terms.iter().find_map(|term| term.required(names)),
            Self::Compare(path, CompareOp::Eq, value) if below(path)?.is_empty() => value.as_str(),
            Self::SomeItem(path, inner) => inner.required(below(path)?),
            _ => None,
        }
    }

    fn mentions(&self, name: &str) -> bool {
        match self {
            Self::All(terms) | Self::Any(terms) => terms.iter().any(|term| term.mentions(name)),
            Self::Not(term) => term.mentions(name),
            Self::Present(path) | Self::Compare(path, ..) | Self::SomeItem(path, _) => {
                path.first().is_some_and(|first| first.name == name)
            }
        }
    }

    fn equality(&self) -> Option<(&str, &Value)> {
        let Self::Compare(path, CompareOp::Eq, value) = self else { return None };
        Some((&path.first()?.name, value))
    }
}

fn resolve(within: &'static Attribute, path: &AttrPath) -> Result<Path, Error> {
    within.resolve(path).ok_or_else(|| invalid(format!("there is no attribute {path} to filter by")))
}

fn values_at<'a>(within: &'a Value, path: &Path) -> Vec<&'a Value> {
    let items = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    path.iter().fold(vec![within], |found, step| {
        found.into_iter().filter_map(|value| value.get(&step.name)).flat_map(items).collect()
    })
}

fn compare(attribute: &Attribute, held: &Value, op: &CompareOp, wanted: &Value) -> bool {
    let (Some(held), Some(wanted)) = (held.as_str(), wanted.as_str()) else {
        return (held == wanted) == (*op == CompareOp::Eq);
    };
    let times =
        [held, wanted].map(|text| DateTime::parse_from_rfc3339(text).ok().filter(|_| attribute.r#type == "dateTime"));
    let [held, wanted] =
        [held, wanted].map(|text| if attribute.case_exact { Cow::from(text) } else { text.to_lowercase().into() });
    let order = if let [Some(held), Some(wanted)] = times { held.cmp(&wanted) } else { held.cmp(&wanted) };
    match op {
        CompareOp::Eq => order == Ordering::Equal,
        CompareOp::Ne => order != Ordering::Equal,
        CompareOp::Gt => order == Ordering::Greater,
        CompareOp::Ge => order != Ordering::Less,
        CompareOp::Lt => order == Ordering::Less,
        CompareOp::Le => order != Ordering::Greater,
        CompareOp::Co => held.contains(&*wanted),
        CompareOp::Sw => held.starts_with(&*wanted),
        CompareOp::Ew => held.ends_with(&*wanted),
    }
}
