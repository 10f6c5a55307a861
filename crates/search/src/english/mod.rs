//! What search knows of English: the words that say nothing, and what everyday words mean in an app.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use crate::words::stem;

pub(crate) mod grammar;
mod things;
mod verbs;

pub(crate) const MOST_WORDS_OF_A_PHRASE: usize = 3;

const FILLERS: &str = "a about above after again ahead already also although always am an and another any anybody \
    anyone anything are aren as at be because been before being below between both but by can cannot certain could \
    couldn d did didn do does doesn doing don during each either else even ever everyone everything exist existing \
    exists few for from given had has hasn have haven having he hello her here hers hey hi him his how however i if \
    in into is isn it its itself just kindly let ll m many may maybe might more most much must need needs no nobody \
    nor not nothing now of off ok okay on once only onto or other our ours out over particular per please pls quite \
    rather re really s shall she should shouldn since single so some somebody someone something specific specified \
    still such t than thank thanks that the their theirs them then there these they thing things this those though \
    through to too until up upon us ve very via want wanted wants was wasn we were weren what whatever when where \
    whether which while who whom whose why will with within without won would wouldn yes yet you your yours";

/// What a verb asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Read,
    Create,
    Update,
    /// To create or to update, whichever the app calls it.
    Change,
    Remove,
    /// To cancel or reverse something, which is less than to delete it.
    Undo,
}

/// Of a word or a phrase.
#[derive(Default)]
pub(crate) struct Meaning {
    pub verb: Option<Verb>,
    /// Whether it is one of the verbs with which apps name their operations.
    pub is_plain_verb: bool,
    /// Whether a phrase starts with this word.
    pub starts_phrase: bool,
    /// The stems that an app may use for it.
    pub related: Vec<String>,
}

pub(crate) fn is_filler(word: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLERS.split(' ').collect());
    ALL.contains(word)
}

pub(crate) fn is_plain_verb(stem: &str) -> bool {
    meaning(stem).is_some_and(|meaning| meaning.is_plain_verb)
}

/// Takes a stem, or a phrase's stems with a space between them.
pub(crate) fn meaning(stems: &str) -> Option<&'static Meaning> {
    static ALL: LazyLock<HashMap<String, Meaning>> = LazyLock::new(meanings);
    ALL.get(stems)
}

fn meanings() -> HashMap<String, Meaning> {
    let mut all = HashMap::<String, Meaning>::new();
    let mut add = |said: &str, meant: &str, verb: Option<Verb>, is_plain_verb: bool| {
        for phrase in said.split(", ") {
            let stems: Vec<_> = phrase.split(' ').map(stem).collect();
            if let [first, _, ..] = stems.as_slice() {
                all.entry(first.clone()).or_default().starts_phrase = true;
            }
            let meaning = all.entry(stems.join(" ")).or_default();
            meaning.verb = meaning.verb.or(verb);
            meaning.is_plain_verb |= is_plain_verb;
            for related in meant.split([',', ' ']).filter(|word| !word.is_empty()).map(stem) {
                if !meaning.related.contains(&related) && stems != [related.as_str()] {
                    meaning.related.push(related);
                }
            }
        }
    };
    verbs::PLAIN.iter().for_each(|(verb, said, meant)| add(said, meant, Some(*verb), true));
    verbs::EVERYDAY.iter().for_each(|(verb, said, meant)| add(said, meant, Some(*verb), false));
    things::ALIKE.iter().for_each(|words| add(words, words, None, false));
    things::EVERYDAY.iter().for_each(|(said, meant)| add(said, meant, None, false));
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::split;

    #[test]
    fn every_entry_is_written_as_a_query_would_be_read() {
        let verbs = verbs::PLAIN.iter().chain(verbs::EVERYDAY).map(|(_, said, meant)| (*said, *meant));
        let things = things::ALIKE.iter().map(|words| (*words, *words)).chain(things::EVERYDAY.iter().copied());
        for (said, meant) in verbs.chain(things) {
            for phrase in said.split(", ") {
                assert_eq!(split(phrase).join(" "), phrase);
                assert!(split(phrase).len() <= MOST_WORDS_OF_A_PHRASE, "{phrase}");
            }
            assert!(!split(meant).iter().any(|word| is_filler(word)), "no tool has a filler of: {meant}");
        }
    }
}
