//! Guesses at the part that a word plays, from its neighbours in a clause.

use super::{is_filler, is_plain_verb};
use crate::words::stem;

const DETERMINERS: [&str; 11] = ["a", "an", "the", "this", "that", "my", "our", "her", "his", "their", "which"];

/// As in "could you" and "please".
pub(crate) fn is_request(clause: &[String]) -> bool {
    let opens = |pair: &[String]| match pair {
        [one, next] => matches!(
            (one.as_str(), next.as_str()),
            ("can" | "could" | "would", "you") | ("i" | "we", "want" | "need") | ("d" | "would", "like") | ("let", "s")
        ),
        _ => false,
    };
    clause.iter().any(|word| word == "please") || clause.windows(2).any(opens)
}

/// "How do I close it?" asks for what follows, and not for a read.
pub(crate) fn is_question(clause: &[String]) -> bool {
    let word = |at: usize| clause.get(at).map_or("", String::as_str);
    match word(0) {
        "how" | "where" => !matches!(word(1), "do" | "can" | "to" | "would" | "should"),
        "who" | "whose" | "what" | "which" | "when" | "why" | "is" | "are" | "am" | "was" | "were" | "did" | "does"
        | "has" | "any" | "anything" => true,
        "do" | "have" => matches!(word(1), "i" | "we" | "they"),
        _ => false,
    }
}

/// As in "bump the version" and "land PR 52".
pub(crate) fn is_command(clause: &[String]) -> bool {
    let [first, next, rest @ ..] = clause else { return false };
    let is_numbered = rest.first().is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    !is_filler(first) && !is_plural(first) && (DETERMINERS.contains(&next.as_str()) || is_numbered)
}

pub(crate) fn comes_before_verb(before: &[String]) -> bool {
    const LEADS: [&str; 11] = ["to", "please", "and", "or", "then", "you", "i", "we", "just", "also", "now"];
    before.last().is_none_or(|word| LEADS.contains(&word.as_str()))
        || matches!(before, [.., one, next] if matches!((one.as_str(), next.as_str()), ("let", "s") | ("help", "me")))
}

/// As in "the list" and "her changes".
pub(crate) fn is_noun(before: &[String], word: &str) -> bool {
    is_plural(word) || before.last().is_some_and(|word| DETERMINERS.contains(&word.as_str()))
}

/// As in "don't delete" and "without editing or deleting".
pub(crate) fn is_negated(before: &[String]) -> bool {
    let negates =
        |word: &String| matches!(word.as_str(), "no" | "not" | "t" | "dont" | "never" | "without" | "instead");
    let turns = |word: &String| matches!(word.as_str(), "so" | "but" | "and" | "then" | "please" | "it" | "i" | "we");
    let carries_on = |word: &&String| !turns(word) && (is_filler(word) || negates(word) || is_plain_verb(&stem(word)));
    before.iter().rev().take(4).take_while(carries_on).any(negates)
}

pub(crate) fn is_about_many(clause: &[String]) -> bool {
    let names_many = |word: &String| is_plural(word) || matches!(word.as_str(), "who" | "which" | "all");
    clause.iter().any(names_many) && !clause.iter().any(|word| word == "am")
}

pub(crate) fn is_plural(word: &str) -> bool {
    let is_singular = ["ss", "us", "is"].iter().any(|end| word.ends_with(end));
    word.len() > 2 && word.ends_with('s') && !is_singular && !is_filler(word)
}
