//! Builds the index. What it holds of one tool depends on no other tool, and is bounded.

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    action::Action,
    arguments::Arguments,
    english,
    vocabulary::{TermId, Vocabulary},
    weights::{Field, Weights},
    words::{first_characters, split, stem},
};

const MOST_SUMMARY_CHARACTERS: usize = 200;
const MOST_DESCRIPTION_CHARACTERS: usize = 2000;

pub struct Tool<'a> {
    pub name: &'a str,
    pub title: &'a str,
    pub domain: &'a str,
    pub description: &'a str,
    pub effect: Effect,
    /// The JSON Schema of its arguments.
    pub input: &'a Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    Change,
    Delete,
}

pub struct Index {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) actions: Vec<Action>,
    pub(crate) headlines: Vec<Headline>,
    pub(crate) by_name: HashMap<Box<str>, usize>,
}

/// The stems with which a tool says what it is about.
pub(crate) struct Headline<T = TermId> {
    /// Neither has plain verbs such as "get".
    pub name: Box<[T]>,
    pub summary: Box<[T]>,
    /// The summary's first word.
    pub verb: Option<T>,
}

impl Index {
    /// `shared` is an object of the schemas that an input may refer to as `#/$defs/NAME`.
    pub fn new<'a>(tools: impl IntoIterator<Item = Tool<'a>>, shared: &Value) -> Self {
        let mut having = HashMap::<String, Vec<(u32, u8)>>::new();
        let (mut actions, mut headlines, mut by_name) = (Vec::new(), Vec::new(), HashMap::new());
        for (number, tool) in (0..).zip(tools) {
            let (action, headline, weights) = read(&tool, shared);
            for (stem, weight) in weights.finish() {
                having.entry(stem).or_default().push((number, weight));
            }
            by_name.insert(tool.name.into(), actions.len());
            actions.push(action);
            headlines.push(headline);
        }
        let vocabulary = Vocabulary::new(having, actions.len());
        let id = |stem: String| Some(vocabulary.get(&stem)?.id);
        let ids = |stems: Box<[String]>| stems.into_iter().filter_map(id).collect();
        let with_ids = |Headline { name, summary, verb }| Headline {
            name: ids(name),
            summary: ids(summary),
            verb: verb.and_then(id),
        };
        Self { headlines: headlines.into_iter().map(with_ids).collect(), vocabulary, actions, by_name }
    }
}

fn read(tool: &Tool<'_>, shared: &Value) -> (Action, Headline<String>, Weights) {
    let (summary, details) = first_sentence(first_characters(tool.description.trim(), MOST_DESCRIPTION_CHARACTERS));
    let short = |text| first_characters(text, MOST_SUMMARY_CHARACTERS);
    let arguments = Arguments::of(tool.input, shared);
    let mut weights = Weights::default();
    for (field, text) in [
        (Field::SUMMARY, short(tool.title)),
        (Field::DETAILS, details),
        (Field::DOMAIN, short(tool.domain)),
        (Field::ARGUMENT_NAMES, &arguments.names),
        (Field::CHOICES, &arguments.choices),
        (Field::ARGUMENT_DESCRIPTIONS, &arguments.descriptions),
    ] {
        weights.add(field, text);
    }
    let (name_words, summary_words) = (split(short(tool.name)), split(summary));
    let is_subject = |stem: &String| !english::is_plain_verb(stem);
    // In `repoListTags`, what stands before the verb is only the tool's group.
    let name_stems: Vec<_> = name_words.iter().map(|word| stem(word)).collect();
    let after_verb = name_stems.splitn(2, |stem| english::is_plain_verb(stem)).nth(1).filter(|it| !it.is_empty());
    let is_named = |stem: &String| is_subject(stem) && after_verb.is_none_or(|stems| stems.contains(stem));
    let headline = Headline {
        name: weights.add(Field::NAME, short(tool.name)).into_iter().filter(is_named).collect(),
        summary: weights.add(Field::SUMMARY, summary).into_iter().filter(is_subject).collect(),
        verb: summary_words.first().map(|word| stem(word)),
    };
    (Action::of(tool.effect, &name_words, &summary_words), headline, weights)
}

/// And the rest of the text.
fn first_sentence(text: &str) -> (&str, &str) {
    // The importer puts this before the summary of a deprecated operation.
    let text = text.strip_prefix("Deprecated. ").unwrap_or(text);
    let start = first_characters(text, MOST_SUMMARY_CHARACTERS);
    let end = [". ", "\n", "。"].iter().filter_map(|end| start.find(end)).min();
    let end = end.or_else(|| start.rfind(' ').filter(|_| start.len() < text.len())).unwrap_or(start.len());
    text.split_at_checked(end).unwrap_or((text, ""))
}
