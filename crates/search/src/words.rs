//! Splits text into words, in the same way for a tool and for a query.

use frostem::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// A longer run of letters is cut, which bounds the work on one word.
const MOST_LETTERS: usize = 40;

/// In lower case and without accents, with `camelCase` and `snake_case` taken apart.
pub(crate) fn split(text: &str) -> Vec<String> {
    let is_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    let letters: Vec<char> =
        if text.is_ascii() { text.chars().collect() } else { text.nfkd().filter(|c| !is_accent(c)).nfc().collect() };
    let mut words = Vec::new();
    let runs = letters.split(|&c| !(c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c))));
    for run in runs.flat_map(|run| run.chunk_by(|one, next| is_unspaced(*one) == is_unspaced(*next))) {
        if run.first().copied().is_some_and(is_unspaced) {
            // Nothing marks a word's end, so each letter starts one of two letters.
            words.extend((0..run.len()).map(|start| run.iter().skip(start).take(2).collect::<String>()));
        } else {
            split_at_capitals(run, &mut words);
        }
    }
    words
}

fn split_at_capitals(run: &[char], words: &mut Vec<String>) {
    let is = |at: usize, test: fn(char) -> bool| run.get(at).copied().is_some_and(test);
    // The last capital of `HTTPStatus` starts a word, and that of `PRs` does not.
    let is_plural = |at: usize| run.get(at) == Some(&'s') && !is(at + 1, char::is_lowercase);
    let starts_word = |at: usize| {
        is(at, char::is_uppercase)
            && (!is(at - 1, char::is_uppercase) || (is(at + 1, char::is_lowercase) && !is_plural(at + 1)))
    };
    let mut start = 0;
    for end in (1..=run.len()).filter(|&at| at == run.len() || starts_word(at)) {
        let letters = run.get(start..end).unwrap_or_default().iter().take(MOST_LETTERS);
        // Greek has a second small sigma for a word's end, and only one capital.
        words.push(letters.flat_map(|c| c.to_lowercase()).map(|c| if c == 'ς' { 'σ' } else { c }).collect());
        start = end;
    }
}

/// Thai, Lao, Burmese, Khmer, Japanese and Chinese, and Korean, which joins its particles to words.
pub(crate) fn is_unspaced(letter: char) -> bool {
    matches!(
        u32::from(letter),
        0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3005..=0x9fff | 0xac00..=0xd7af | 0x20000..=0x323af
    )
}

/// What the English forms of a word have in common.
pub(crate) fn stem(word: &str) -> String {
    match word {
        // The stemmer would make the verb "set" of it.
        "setting" | "settings" => "setting".into(),
        _ if word.is_ascii() => Stemmer::new(Algorithm::English).stem(word).into_owned(),
        _ => word.into(),
    }
}

/// The start of `text`, in whole characters.
pub(crate) fn first_characters(text: &str, most: usize) -> &str {
    text.char_indices().nth(most).and_then(|(end, _)| text.get(..end)).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_sentences_come_apart() {
        for (text, words) in [
            ("repoListTags", "repo list tags"),
            ("GET_movie-id", "get movie id"),
            ("readHTTPStatus of PRs", "read http status of prs"),
            ("listCoreV1Pod", "list core v1 pod"),
            ("Créer, LÖSCHEN", "creer loschen"),
            ("ΟΔΟΣ οδός", "οδοσ οδοσ"),
            ("PDFを公開", "pdf を公 公開 開"),
            ("पृष्ठ हटाएँ", "पृष्ठ हटाएँ"),
        ] {
            assert_eq!(split(text).join(" "), words);
        }
    }
}
