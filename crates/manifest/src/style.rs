//! How a request spells an array or an object outside a JSON body.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Styles {
    /// By key of the query or the form. Without one, an array repeats its key.
    pub by_key: IndexMap<String, Style>,
    /// For each argument that is spread, the members that its schema declares.
    pub members: IndexMap<String, Vec<String>>,
    /// The arguments in the path or a header whose schema says array. Commas join their items.
    pub lists: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    Comma,
    Space,
    Pipe,
    Tab,
    /// `key[member]=value`
    Deep,
    /// `member=value`
    Spread,
}

impl Style {
    pub(crate) const BY_NAME: [(&str, Self); 6] = [
        ("comma", Self::Comma),
        ("space", Self::Space),
        ("pipe", Self::Pipe),
        ("tab", Self::Tab),
        ("deep", Self::Deep),
        ("spread", Self::Spread),
    ];
}
