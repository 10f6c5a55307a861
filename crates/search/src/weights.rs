//! How much each word of a tool says about it: BM25's weight of the term, in each of the tool's texts.

use std::collections::HashMap;

use bm25::{EmbedderBuilder, TokenEmbedder, TokenEmbedding, Tokenizer};

use crate::{
    english::is_filler,
    words::{split, stem},
};

/// A kind of text that a tool has.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    weight: f32,
    /// Stands in for BM25's average length, which hidden tools would change.
    usual_words: f32,
}

impl Field {
    pub(crate) const NAME: Self = Self { weight: 80.0, usual_words: 4.0 };
    pub(crate) const SUMMARY: Self = Self { weight: 90.0, usual_words: 5.0 };
    pub(crate) const DETAILS: Self = Self { weight: 40.0, usual_words: 20.0 };
    pub(crate) const DOMAIN: Self = Self { weight: 35.0, usual_words: 1.0 };
    pub(crate) const ARGUMENT_NAMES: Self = Self { weight: 40.0, usual_words: 15.0 };
    pub(crate) const CHOICES: Self = Self { weight: 50.0, usual_words: 15.0 };
    pub(crate) const ARGUMENT_DESCRIPTIONS: Self = Self { weight: 16.0, usual_words: 30.0 };
}

/// What a word's weaker fields add to its best one. They mostly say the same thing again.
const REPEAT_SHARE: f32 = 0.35;

/// The weight of each stem of one tool.
#[derive(Default)]
pub(crate) struct Weights(HashMap<String, Weight>);

#[derive(Default)]
struct Weight {
    best: f32,
    sum: f32,
}

impl Weights {
    /// Gives the stems of `text`, each once.
    pub(crate) fn add(&mut self, field: Field, text: &str) -> Vec<String> {
        let embedder = EmbedderBuilder::<Stem, Stems>::with_avgdl(field.usual_words).k1(0.6).b(0.6).build();
        let mut terms = embedder.embed(text).0;
        terms.sort_unstable_by(|one, other| one.index.cmp(&other.index));
        terms.dedup_by(|one, other| one.index == other.index);
        let note = |TokenEmbedding { index: stem, value }: TokenEmbedding<String>| {
            let Weight { best, sum } = self.0.entry(stem.clone()).or_default();
            (*best, *sum) = (best.max(field.weight * value), *sum + field.weight * value);
            stem
        };
        terms.into_iter().map(note).collect()
    }

    /// No weight is zero.
    pub(crate) fn finish(self) -> impl Iterator<Item = (String, u8)> {
        self.0.into_iter().map(|(stem, Weight { best, sum })| (stem, (best + REPEAT_SHARE * (sum - best)).ceil() as u8))
    }
}

#[derive(Default)]
struct Stems;

impl Tokenizer for Stems {
    fn tokenize(&self, text: &str) -> Vec<String> {
        split(text).iter().filter(|word| !is_filler(word)).map(|word| stem(word)).collect()
    }
}

/// Keeps a stem as it is. The library would hash it, and a search also looks for the starts and ends of stems.
struct Stem;

impl TokenEmbedder for Stem {
    type EmbeddingSpace = String;

    fn embed(stem: &str) -> String {
        stem.into()
    }
}
