//! Scores every tool by the query's words, and then orders the best few by closer signs.

use std::{cmp::Reverse, collections::BinaryHeap};

use crate::{
    action::Action,
    index::Index,
    matching::{Matched, match_words},
    postings::Visible,
    query::Query,
    signs::Signs,
};

/// No search gives more.
const SHORTLIST: usize = 64;
/// Scores are summed as integers. This puts the rarest term of 10,000 tools near the largest factor.
const FACTOR_SCALE: f32 = 14.0;

#[derive(Debug, PartialEq, Eq)]
pub struct Found {
    /// The places of the best tools in the index, best first.
    pub best: Vec<usize>,
    /// How many match at all.
    pub total: usize,
}

impl Index {
    /// A query with no words matches every visible tool.
    pub fn search(&self, text: &str, visible: &Visible) -> Found {
        let query = Query::read(text);
        let words = match_words(&query, &self.vocabulary, visible);
        let named = self.by_name.get(text.trim()).copied().filter(|tool| visible.has(*tool));
        let mut scores = self.scores(&words, query.words.is_empty());
        if let Some(score) = named.and_then(|tool| scores.get_mut(tool)) {
            *score = i32::MAX;
        }

        let signs = Signs::new(self, &query, &words, visible);
        let agreement = Action::ALL.map(|action| match action {
            Action::ForeignRemove if signs.has_foreign_verb() => 1.0,
            _ => action.agreement(&query),
        });
        let matches = || {
            let tools = scores.iter().zip(&self.actions).enumerate();
            tools.filter(|(tool, (score, _))| **score > 0 && visible.has(*tool)).map(|(tool, (score, action))| {
                (tool, *score as f32 * agreement.get(*action as usize).copied().unwrap_or_default())
            })
        };

        let (mut shortlist, total) = best_of(matches(), SHORTLIST);
        for (tool, score) in &mut shortlist {
            *score *= signs.gain(*tool);
        }
        shortlist.sort_by(|(one, its), (other, others)| others.total_cmp(its).then(one.cmp(other)));
        let mut best: Vec<_> = shortlist.into_iter().map(|(tool, _)| tool).collect();

        let beyond =
            || best_of(matches().filter(|(tool, _)| signs.may_be_first(*tool)), 1).0.pop().map(|(tool, _)| tool);
        if let Some(first) =
            named.or_else(|| best.iter().copied().find(|tool| signs.may_be_first(*tool))).or_else(beyond)
        {
            best.retain(|tool| *tool != first);
            best.insert(0, first);
            best.truncate(SHORTLIST);
        }
        Found { best, total }
    }

    /// For every tool, hidden or not.
    fn scores(&self, words: &[Matched<'_>], all_match: bool) -> Vec<i32> {
        let (mut scores, mut best) = (vec![i32::from(all_match); self.actions.len()], vec![0; self.actions.len()]);
        for word in words {
            for matched in &word.terms {
                matched.term.postings.raise(&mut best, (matched.factor * FACTOR_SCALE).ceil() as i8);
            }
            scores.iter_mut().zip(&mut best).for_each(|(score, best)| *score += i32::from(std::mem::take(best)));
        }
        scores
    }
}

/// The `most` highest scores, in no order, and how many there were. Of equal ones the earlier tool is kept.
fn best_of(scores: impl Iterator<Item = (usize, f32)>, most: usize) -> (Vec<(usize, f32)>, usize) {
    let (mut kept, mut count) = (BinaryHeap::with_capacity(most), 0);
    for (tool, score) in scores {
        count += 1;
        // The bits of positive floats are in the order of their values.
        let entry = (Reverse(score.to_bits()), tool);
        if kept.len() < most {
            kept.push(entry);
        } else if let Some(mut worst) = kept.peek_mut().filter(|worst| entry < **worst) {
            *worst = entry;
        }
    }
    (kept.into_iter().map(|(Reverse(score), tool)| (tool, f32::from_bits(score))).collect(), count)
}
