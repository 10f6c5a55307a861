//! Finds the stems that stand for each word of a query, among those of the visible tools.

use crate::{
    postings::Visible,
    query::{Query, Word},
    vocabulary::{Term, Vocabulary},
    words::is_unspaced,
};

/// Each costs a pass over all tools. Of a longer query, the request's own words are kept, and then the rarest.
const MOST_WORDS: usize = 24;
const MOST_NEAR_SPELLINGS: usize = 4;
/// A word that more tools have is spelled as the app spells it.
const FEW_TOOLS: usize = 3;
/// A shorter part of a word is found in too many others.
const LEAST_LETTERS: usize = 4;

const RELATED: f32 = 0.75;
const OTHER_ENDING: f32 = 0.6;
const PART_OF_COMPOUND: f32 = 0.4;

/// A word of the query. A tool scores by the best of these terms that it has.
pub(crate) struct Matched<'a> {
    pub terms: Vec<MatchedTerm<'a>>,
    pub is_verb: bool,
    weight: f32,
}

pub(crate) struct MatchedTerm<'a> {
    pub term: &'a Term,
    /// How rare it is, times how surely it is meant.
    pub factor: f32,
}

pub(crate) fn match_words<'a>(query: &Query, vocabulary: &'a Vocabulary, visible: &Visible) -> Vec<Matched<'a>> {
    let matched = query.words.iter().map(|word| match_word(word, vocabulary, visible));
    let mut matched: Vec<_> = matched.filter(|word| !word.terms.is_empty()).collect();
    let says = |word: &Matched<'_>| word.terms.iter().map(|term| term.factor).fold(0.0, f32::max);
    if matched.len() > MOST_WORDS {
        matched.sort_by(|one, other| other.weight.total_cmp(&one.weight).then(says(other).total_cmp(&says(one))));
        matched.truncate(MOST_WORDS);
    }
    matched
}

fn match_word<'a>(word: &Word, vocabulary: &'a Vocabulary, visible: &Visible) -> Matched<'a> {
    let counted = |term: &'a Term| Some((term, term.postings.count(visible))).filter(|(_, tools)| *tools > 0);
    let own = vocabulary.get(&word.stem).and_then(counted);
    let own_tools = own.map_or(0, |(_, tools)| tools);
    // A rare stand-in must not outweigh the word itself.
    let weighed = |likeness: f32| {
        move |(term, tools): (&'a Term, usize)| MatchedTerm {
            term,
            factor: word.weight * likeness * rarity(tools.max(own_tools), visible.count()),
        }
    };
    let related = word.related.iter().filter_map(|stem| counted(vocabulary.get(stem)?));
    let mut terms: Vec<_> = own.map(weighed(1.0)).into_iter().chain(related.map(weighed(RELATED))).collect();
    if word.is_written && own_tools <= FEW_TOOLS && word.related.is_empty() {
        let endings = other_endings(&word.stem, vocabulary).filter_map(counted);
        terms.extend(endings.take(MOST_NEAR_SPELLINGS).map(weighed(OTHER_ENDING)));
        let compounds = compounds(&word.stem, vocabulary).filter_map(counted);
        terms.extend(compounds.take(MOST_NEAR_SPELLINGS).map(weighed(PART_OF_COMPOUND)));
    }
    Matched { terms, is_verb: word.is_verb, weight: word.weight }
}

/// BM25's inverse document frequency. The library's own would count hidden tools.
fn rarity(having: usize, tools: usize) -> f32 {
    ((tools.saturating_sub(having) as f32 + 0.5) / (having as f32 + 0.5)).ln_1p()
}

/// Stems that go on from `stem`, that it goes on from, or that differ in their last two letters.
fn other_endings<'a>(stem: &str, vocabulary: &'a Vocabulary) -> impl Iterator<Item = &'a Term> {
    let starts = move || stem.char_indices().skip(LEAST_LETTERS).filter_map(|(end, _)| stem.get(..end));
    let letters = stem.chars().count();
    let can_go_on = (letters >= 3 && !stem.starts_with(|c: char| c.is_numeric())) || stem.starts_with(is_unspaced);
    let longer = can_go_on.then(|| vocabulary.starting_with(stem)).into_iter().flatten();
    let is_most_of_it = move |start: &&str| start.chars().count() >= (letters * 2 / 3 + 1).min(LEAST_LETTERS + 2);
    let shorter = starts().filter(is_most_of_it).filter_map(|start| vocabulary.get(start));
    let shared_start = starts().nth(letters.saturating_sub(LEAST_LETTERS + 2).max(usize::from(stem.is_ascii())));
    // Digits tell one thing from another, and are no ending.
    let shared_start = shared_start.filter(|_| stem.ends_with(char::is_alphabetic));
    let others = shared_start.into_iter().flat_map(|start| vocabulary.starting_with(start));
    let others = others.filter(move |term| !term.stem.starts_with(stem) && !stem.starts_with(&*term.stem));
    longer.filter(move |term| *term.stem != *stem).chain(shorter).chain(others)
}

/// Stems that end in `stem`, or in which it ends.
fn compounds<'a>(stem: &str, vocabulary: &'a Vocabulary) -> impl Iterator<Item = &'a Term> {
    let ends = stem.char_indices().rev().skip(LEAST_LETTERS - 1).filter_map(|(start, _)| stem.get(start..));
    let is_long = ends.clone().next().is_some() && stem.starts_with(char::is_alphabetic);
    let longer = is_long.then(|| vocabulary.ending_with(stem)).into_iter().flatten();
    ends.filter_map(|end| vocabulary.get(end)).chain(longer).filter(move |term| *term.stem != *stem)
}
