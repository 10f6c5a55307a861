//! What a tool does, and how well that agrees with what a query asks for.

use crate::{
    english::{self, Verb, grammar::is_plural},
    index::Effect,
    query::Query,
    words::stem,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// A read of one thing.
    Read,
    List,
    Create,
    Update,
    /// Any other change that destroys nothing.
    Change,
    /// Destructive, with a verb such as "delete".
    Remove,
    /// Destructive, with a verb such as "cancel" or "unpin".
    Undo,
    /// Destructive, and not described in English, so that any word of its summary may be its verb.
    ForeignRemove,
}

impl Action {
    /// In the order of their numbers.
    pub(crate) const ALL: [Self; 8] = [
        Self::Read,
        Self::List,
        Self::Create,
        Self::Update,
        Self::Change,
        Self::Remove,
        Self::Undo,
        Self::ForeignRemove,
    ];

    /// Takes the words of a tool's name and of its summary.
    pub(crate) fn of(effect: Effect, name: &[String], summary: &[String]) -> Self {
        if effect == Effect::Read {
            return if reads_many(name, summary) { Self::List } else { Self::Read };
        }
        let plain_verb = |word: &String| english::meaning(&stem(word)).filter(|it| it.is_plain_verb)?.verb;
        let (in_summary, in_name) = (summary.iter().find_map(plain_verb), || name.iter().filter_map(plain_verb));
        let leading = |words: &[String]| english::meaning(&stem(words.first()?))?.verb;
        // An import cannot always tell that a change deletes, so the tool's words count too.
        let mut verbs = in_name().chain(in_summary).chain(leading(name)).chain(leading(summary));
        if effect == Effect::Delete || verbs.any(|verb| matches!(verb, Verb::Remove | Verb::Undo)) {
            let reverses = |word: &String| word.strip_prefix("un").is_some_and(|it| leading(&[it.into()]).is_some());
            let is_english = |word: &String| matches!(word.as_str(), "the" | "of" | "from" | "this" | "with");
            return match leading(summary).or(in_summary) {
                Some(Verb::Undo) => Self::Undo,
                None if summary.first().is_some_and(reverses) => Self::Undo,
                None if !summary.is_empty() && !summary.iter().any(is_english) => Self::ForeignRemove,
                _ => Self::Remove,
            };
        }
        match in_summary.or_else(|| in_name().next()) {
            Some(Verb::Create) => Self::Create,
            Some(Verb::Update) => Self::Update,
            _ => Self::Change,
        }
    }

    /// The share of its score that a tool keeps, given what the query asks for.
    pub(crate) fn agreement(self, query: &Query) -> f32 {
        let number = if self == Self::Read && query.is_about_many { 0.7 } else { 1.0 };
        number * self.agreement_with_verbs(query)
    }

    /// The first verb counts most.
    fn agreement_with_verbs(self, query: &Query) -> f32 {
        let Some((first, later)) = query.verbs.split_first() else {
            return match self {
                // Verbs for reading are few, so an unknown one more likely changes something.
                Self::Read | Self::List if query.is_command => 0.75,
                Self::Read | Self::List => 1.0,
                Self::Create | Self::Update | Self::Change => 0.9,
                Self::Remove | Self::Undo | Self::ForeignRemove => 0.6,
            };
        };
        later.iter().map(|verb| 0.9 * self.agreement_with(*verb)).fold(self.agreement_with(*first), f32::max)
    }

    fn agreement_with(self, verb: Verb) -> f32 {
        match (verb, self) {
            (Verb::Read, Self::Read | Self::List)
            | (Verb::Create, Self::Create)
            | (Verb::Update, Self::Update)
            | (Verb::Change, Self::Create | Self::Update | Self::Change)
            | (Verb::Remove, Self::Remove | Self::Undo | Self::ForeignRemove)
            | (Verb::Undo, Self::Undo) => 1.0,
            (Verb::Undo, Self::Remove | Self::ForeignRemove) | (Verb::Create | Verb::Update, Self::Change) => 0.85,
            (_, Self::Remove | Self::Undo | Self::ForeignRemove) => 0.4,
            (Verb::Read | Verb::Remove, _) | (_, Self::Read | Self::List) => 0.5,
            _ => 0.7,
        }
    }
}

fn reads_many(name: &[String], summary: &[String]) -> bool {
    let lists = |word: &String| matches!(word.as_str(), "list" | "lists" | "search" | "all");
    name.iter().chain(summary.iter().take(3)).any(lists) || name.last().is_some_and(|word| is_plural(word))
}
