//! The little grammar by which a summary or a description says what it is about.

use crate::names::{among, words};

pub const ARTICLES: &str = "a an the all this these your";
/// Words that open a description and say nothing.
const FILLERS: &str = "gets sets or specifies specify contains returns is optional required deprecated its";
/// Words at which a noun phrase ends.
const ENDS: &str = "of for to that which in on at when if used with from by and or as is are was will can must may \
    should you about into using under within associated";
/// "The value of the token" is about the token.
const TRANSPARENT: &str = "value content contents list copy";

/// The words up to the first mark of punctuation.
pub fn clause(text: &str) -> Vec<String> {
    let line = text.trim_start().lines().next().unwrap_or_default();
    let start: String = line.chars().take_while(|c| !",:;(".contains(*c)).take(160).collect();
    words(&start.split(". ").next().unwrap_or_default().replace("'s ", " "))
}

/// The first noun phrase: "access token" in "The access token of a user".
pub fn subject(mut words: &[String]) -> &[String] {
    loop {
        let start = words.iter().take_while(|word| among(ARTICLES, word) || among(FILLERS, word)).count();
        let rest = words.get(start..).unwrap_or_default();
        let (phrase, rest) = rest.split_at(rest.iter().take_while(|word| !among(ENDS, word)).count());
        match (phrase, rest) {
            ([only], [of, rest @ ..]) if of == "of" && among(TRANSPARENT, only) => words = rest,
            _ => return phrase,
        }
    }
}

/// What follows a summary's verb: "API key" in "Create an API key for a user".
pub fn object(words: &[String]) -> &[String] {
    subject(words.get(1..).unwrap_or_default())
}

/// Whether the list holds the word, or its singular.
pub fn is_listed(list: &str, word: &str) -> bool {
    among(list, word) || word.strip_suffix('s').is_some_and(|singular| among(list, singular))
}

/// Whether the list holds one of the words, or two of them run together.
pub fn mentions(list: &str, words: &[String]) -> bool {
    words.iter().any(|word| is_listed(list, word)) || words.windows(2).any(|pair| is_listed(list, &pair.concat()))
}
