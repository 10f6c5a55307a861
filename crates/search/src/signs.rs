//! Compares a query with one tool's headline. This takes too long to do for every tool.

use crate::{
    action::Action,
    english::Verb,
    index::{Headline, Index},
    matching::Matched,
    postings::Visible,
    query::Query,
    vocabulary::TermId,
};

/// What a tool gains if the query has all the words of its name or summary. Others are narrower than what is meant.
const COVERED_GAIN: f32 = 0.7;
/// What a tool gains if its summary starts with the query's verb.
const SAME_VERB_GAIN: f32 = 0.2;
/// The share that a tool keeps if its name and summary have nothing of the query but a verb.
const OTHER_SUBJECT: f32 = 0.7;

pub(crate) struct Signs<'a> {
    index: &'a Index,
    query: &'a Query,
    /// The terms for the query's verbs, and those for its other words. Both are sorted.
    verbs: Vec<TermId>,
    subjects: Vec<TermId>,
    /// Those that only destructive tools in another language have, such as "löschen".
    foreign_verbs: Vec<TermId>,
}

impl<'a> Signs<'a> {
    pub(crate) fn new(index: &'a Index, query: &'a Query, words: &[Matched<'_>], visible: &Visible) -> Self {
        let ids = |of_verbs: bool| {
            let words = words.iter().filter(|word| word.is_verb == of_verbs);
            let mut ids: Vec<_> = words.flat_map(|word| &word.terms).map(|matched| matched.term.id).collect();
            ids.sort_unstable();
            ids
        };
        let removes = |tool: usize| !visible.has(tool) || index.actions.get(tool) == Some(&Action::ForeignRemove);
        let candidates = words.iter().filter(|_| query.verbs.is_empty()).filter_map(|word| word.terms.first());
        let foreign_verbs = candidates.filter(|it| it.term.postings.all(removes)).map(|it| it.term.id).collect();
        Self { index, query, verbs: ids(true), subjects: ids(false), foreign_verbs }
    }

    pub(crate) fn has_foreign_verb(&self) -> bool {
        !self.foreign_verbs.is_empty()
    }

    /// What the tool's score is multiplied by.
    pub(crate) fn gain(&self, tool: usize) -> f32 {
        let Some(Headline { name, summary, verb }) = self.index.headlines.get(tool) else { return 1.0 };
        let is_subject = |id: &TermId| self.subjects.binary_search(id).is_ok();
        let is_said = |id: &&TermId| is_subject(id) || self.verbs.binary_search(id).is_ok();
        let covered = |terms: &[TermId]| terms.iter().filter(is_said).count() as f32 / terms.len().max(1) as f32;
        let share = if name.iter().chain(summary).any(is_subject) { 1.0 } else { OTHER_SUBJECT };
        let for_verb = if self.has_verb_among(verb.as_slice()) { SAME_VERB_GAIN } else { 0.0 };
        share * (1.0 + COVERED_GAIN * covered(name).max(covered(summary)).powi(2) + for_verb)
    }

    /// Whether the tool destroys nothing, or the query asks for that: by a verb such as "delete", or by the tool's own.
    pub(crate) fn may_be_first(&self, tool: usize) -> bool {
        let (Some(action), Some(headline)) = (self.index.actions.get(tool), self.index.headlines.get(tool)) else {
            return false;
        };
        let (verbs, Headline { name, summary, verb }) = (&self.query.verbs, headline);
        match action {
            Action::Read | Action::List | Action::Create | Action::Update | Action::Change => true,
            _ if verbs.contains(&Verb::Remove) => true,
            Action::ForeignRemove => summary.iter().any(|id| self.foreign_verbs.contains(id)),
            _ if verbs.contains(&Verb::Undo) => self.has_verb_among(verb.as_slice()) || self.has_verb_among(name),
            Action::Remove | Action::Undo => verbs.is_empty() && self.has_verb_among(verb.as_slice()),
        }
    }

    fn has_verb_among(&self, terms: &[TermId]) -> bool {
        terms.iter().any(|id| self.verbs.binary_search(id).is_ok())
    }
}
