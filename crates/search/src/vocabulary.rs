//! The stems of all tools, to be looked up whole, by their start or by their end.

use std::{collections::HashMap, sync::Arc};

use crate::postings::Postings;

/// A stem's place in the order of the alphabet.
pub(crate) type TermId = u32;

pub(crate) struct Term {
    pub id: TermId,
    pub stem: Arc<str>,
    pub postings: Postings,
}

pub(crate) struct Vocabulary {
    terms: Vec<Term>,
    by_stem: HashMap<Arc<str>, TermId>,
    /// Sorted by the stems as read backwards.
    by_end: Vec<TermId>,
}

impl Vocabulary {
    pub(crate) fn new(having: HashMap<String, Vec<(u32, u8)>>, tools: usize) -> Self {
        let mut having = Vec::from_iter(having);
        having.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let term = |(id, (stem, having))| Term { id, stem: Arc::from(stem), postings: Postings::new(having, tools) };
        let terms: Vec<_> = (0..).zip(having).map(term).collect();
        let mut by_end = Vec::from_iter(&terms);
        by_end.sort_unstable_by(|one, other| one.stem.bytes().rev().cmp(other.stem.bytes().rev()));
        Self {
            by_stem: terms.iter().map(|term| (term.stem.clone(), term.id)).collect(),
            by_end: by_end.iter().map(|term| term.id).collect(),
            terms,
        }
    }

    pub(crate) fn get(&self, stem: &str) -> Option<&Term> {
        self.term(self.by_stem.get(stem)?)
    }

    pub(crate) fn starting_with(&self, start: &str) -> impl Iterator<Item = &Term> {
        let first = self.terms.partition_point(|term| *term.stem < *start);
        self.terms.iter().skip(first).take_while(move |term| term.stem.starts_with(start))
    }

    pub(crate) fn ending_with(&self, end: &str) -> impl Iterator<Item = &Term> {
        let is_before = |id: &TermId| self.term(id).is_some_and(|term| term.stem.bytes().rev().lt(end.bytes().rev()));
        let from_first = self.by_end.iter().skip(self.by_end.partition_point(is_before));
        from_first.filter_map(|id| self.term(id)).take_while(move |term| term.stem.ends_with(end))
    }

    fn term(&self, id: &TermId) -> Option<&Term> {
        self.terms.get(*id as usize)
    }
}
