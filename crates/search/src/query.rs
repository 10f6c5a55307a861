//! Reads a query, which may be a name, a few words, or a person's whole paragraph. It looks at no tool.

use std::collections::{HashMap, hash_map::Entry};

use crate::{
    english::{
        self, MOST_WORDS_OF_A_PHRASE, Meaning, Verb,
        grammar::{comes_before_verb, is_about_many, is_command, is_negated, is_noun, is_question, is_request},
        is_filler,
    },
    words::{first_characters, split, stem},
};

/// The rest of a longer query is not read.
pub const MOST_QUERY_CHARACTERS: usize = 2000;

const CLAUSE_ENDS: [char; 9] = ['.', ',', ';', ':', '!', '?', '\n', '(', '—'];
/// The weight of what a person says before they come to their request.
const BACKGROUND: f32 = 0.5;
/// The weight of a negated verb, and of a phrase's words by themselves.
const ASIDE: f32 = 0.5;
/// The weight of a plain verb or of "my", which say little of the subject.
const GENERAL: f32 = 0.6;

#[derive(Default)]
pub(crate) struct Query {
    pub words: Vec<Word>,
    /// What it asks for, the main thing first.
    pub verbs: Vec<Verb>,
    /// Whether it has the form of a command, though its verb may be unknown.
    pub is_command: bool,
    /// Whether it names things in the plural, or asks who or which.
    pub is_about_many: bool,
}

pub(crate) struct Word {
    /// For a phrase, that of its words written as one.
    pub stem: String,
    pub related: &'static [String],
    pub weight: f32,
    /// Whether it stands where a command's verb would.
    pub is_verb: bool,
    /// Whether the query has it as a word, so that near spellings may stand for it.
    pub is_written: bool,
}

impl Word {
    fn new(stem: String, meaning: Option<&'static Meaning>, weight: f32) -> Self {
        let weight = if meaning.is_some_and(is_general) { weight * GENERAL } else { weight };
        let related = meaning.map_or(&[][..], |meaning| &meaning.related);
        Self { stem, related, weight, is_verb: false, is_written: false }
    }
}

impl Query {
    pub(crate) fn read(text: &str) -> Self {
        let clauses: Vec<_> = first_characters(text, MOST_QUERY_CHARACTERS).split(CLAUSE_ENDS).map(split).collect();
        let request = clauses.iter().position(|clause| is_request(clause));
        let mut reader = Reader::default();
        // A trailing "please" follows its request.
        let start = request.filter(|at| clauses.get(*at).is_some_and(|clause| clause.len() > 2)).unwrap_or(0);
        for (number, clause) in clauses.iter().enumerate().cycle().skip(start).take(clauses.len()) {
            let verbs = reader.query.verbs.len();
            reader.read(clause, if number < start { BACKGROUND } else { 1.0 });
            // The request's own verbs, if it has any, are all that is asked for.
            if number < start && verbs > 0 {
                reader.query.verbs.truncate(verbs);
            }
        }
        let Reader { mut query, passive, .. } = reader;
        if query.verbs.is_empty() && request.is_some() {
            query.verbs.extend(passive);
        }
        query.is_command = clauses.iter().any(|clause| is_command(clause));
        query
    }
}

#[derive(Default)]
struct Reader {
    query: Query,
    /// The place of each stem in `query.words`.
    places: HashMap<String, usize>,
    /// The verb of "I want it deleted".
    passive: Option<Verb>,
}

impl Reader {
    fn read(&mut self, clause: &[String], weight: f32) {
        if is_question(clause) {
            self.ask_for(Verb::Read);
        }
        self.query.is_about_many |= is_about_many(clause);
        let stems: Vec<_> = clause.iter().map(|word| stem(word)).collect();
        let mut phrase_end = 0;
        for (at, (word, own_stem)) in clause.iter().zip(&stems).enumerate() {
            let (before, rest) = clause.split_at_checked(at).unwrap_or_default();
            let (own, is_verb) = (english::meaning(own_stem), comes_before_verb(before));
            if let Some(verb) = own.and_then(|own| own.verb).filter(|_| is_negated(before)) {
                if !matches!(verb, Verb::Remove | Verb::Undo) {
                    self.add(Word::new(own_stem.clone(), own, weight * ASIDE));
                }
                if rest.iter().any(|word| word == "anymore") && verb == Verb::Change {
                    self.ask_to_undo(own_stem, weight);
                }
                continue;
            }
            let phrase = own.filter(|own| own.starts_phrase).and_then(|_| phrase_at(stems.get(at..)?, rest));
            if let Some((length, meaning)) = phrase {
                phrase_end = phrase_end.max(at + length);
                meaning.verb.filter(|_| is_verb && !is_negated(before)).into_iter().for_each(|it| self.ask_for(it));
                let as_one = stem(&rest.get(..length).unwrap_or_default().concat());
                self.add(Word { is_verb, ..Word::new(as_one, Some(meaning), weight) });
            }
            if at >= phrase_end {
                self.read_verb(before, word, own);
                if !is_filler(word) || own.is_some_and(|own| !own.related.is_empty()) {
                    let weight =
                        if matches!(word.as_str(), "my" | "me" | "all" | "who") { weight * GENERAL } else { weight };
                    self.add(Word { is_verb, is_written: true, ..Word::new(own_stem.clone(), own, weight) });
                }
            } else if !is_filler(word) {
                self.add(Word::new(own_stem.clone(), None, weight * ASIDE));
            }
            if before.last().is_some_and(|word| word == "stop") && word.ends_with("ing") {
                self.ask_to_undo(own_stem, weight);
            }
        }
    }

    fn read_verb(&mut self, before: &[String], word: &str, meaning: Option<&Meaning>) {
        let Some(&Meaning { verb: Some(verb), is_plain_verb, .. }) = meaning else { return };
        if word.ends_with("ed") {
            self.passive.get_or_insert(verb);
        } else if comes_before_verb(before) || (is_plain_verb && !is_noun(before, word)) {
            self.ask_for(verb);
        }
    }

    /// "Stop following" and "not follow anymore" are "unfollow".
    fn ask_to_undo(&mut self, verb: &str, weight: f32) {
        self.ask_for(Verb::Undo);
        self.add(Word { is_verb: true, ..Word::new(format!("un{verb}"), None, weight) });
    }

    fn ask_for(&mut self, verb: Verb) {
        if !self.query.verbs.contains(&verb) {
            self.query.verbs.push(verb);
        }
    }

    /// A word that is repeated counts once.
    fn add(&mut self, word: Word) {
        match self.places.entry(word.stem.clone()) {
            Entry::Occupied(place) => {
                if let Some(earlier) = self.query.words.get_mut(*place.get()).filter(|it| it.weight < word.weight) {
                    *earlier = word;
                }
            }
            Entry::Vacant(place) => {
                place.insert(self.query.words.len());
                self.query.words.push(word);
            }
        }
    }
}

/// The longest phrase that these words start with, and its number of words.
fn phrase_at(stems: &[String], words: &[String]) -> Option<(usize, &'static Meaning)> {
    let joined =
        (2..=MOST_WORDS_OF_A_PHRASE).rev().find_map(|n| Some((n, english::meaning(&stems.get(..n)?.join(" "))?)));
    // As in "take the label off". The words between keep their own meaning.
    let parted = || {
        let particle = words.iter().take(7).find(|word| matches!(word.as_str(), "off" | "out" | "down" | "away"))?;
        Some((1, english::meaning(&format!("{} {particle}", stems.first()?))?))
    };
    joined.or_else(parted)
}

/// Whether it is a plain verb, or stands for one.
fn is_general(meaning: &Meaning) -> bool {
    meaning.is_plain_verb
        || (meaning.verb.is_some() && meaning.related.iter().take(2).all(|stem| english::is_plain_verb(stem)))
}
