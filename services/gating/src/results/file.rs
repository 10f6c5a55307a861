//! Decides whether a file in an answer may pass. A file is given whole and unchanged, or else left out with a note.

use http::{
    HeaderMap, HeaderValue,
    header::{CONTENT_LENGTH, CONTENT_TYPE},
};
use toolgate_proto::File;
use toolgate_secrets::Context;

use super::{
    body::{self, Body, DAMAGED},
    file_label::{media_type_of, plain_name},
    filter::Filter,
    output::{Content, Output},
    scope::{Scope, Secrecy},
};

/// Of one answer's files together. It fits the 4 MiB that a gRPC client takes by default, and is 4 MiB as base64.
const MOST_FILE_BYTES: usize = 3 << 20;
const MOST_FILES: usize = 16;
/// Shorter runs of text occur by chance in compressed data.
const SHORTEST_TEXT_BYTES: usize = 12;

impl Filter<'_> {
    /// For bytes that an upstream calls a file. The output has one block, which is text if the bytes are, or else no
    /// block and a note that says why.
    pub(crate) fn file(&self, bytes: Vec<u8>, claimed_type: &str, name: Option<&str>) -> Output {
        let label = HeaderValue::from_str(claimed_type).ok().map(|label| (CONTENT_TYPE, label));
        let headers = HeaderMap::from_iter(label.into_iter().chain([(CONTENT_LENGTH, bytes.len().into())]));
        let (body, is_damaged) = match body::read(&headers, bytes) {
            Ok(read) => read,
            Err(fault) => return left_out(format!("A file in the app's answer {fault}, and is left out.")),
        };
        let filtered = match body {
            Body::Empty => return left_out("A file in the app's answer is empty.".into()),
            Body::Binary(bytes) => return self.binary(bytes, claimed_type, name),
            Body::Json(json) => self.json(json),
            Body::Text(text) => self.text(text),
        };
        let mut output = filtered.unwrap_or_else(|withheld| left_out(withheld.to_string()));
        if !output.content.is_empty() {
            output.notes.push("A file in the app's answer is text, and is given as text.".into());
            output.notes.extend(is_damaged.then(|| DAMAGED.into()));
        }
        output
    }

    /// As `file`, for bytes that are known not to be text.
    pub(super) fn binary(&self, bytes: Vec<u8>, claimed_type: &str, name: Option<&str>) -> Output {
        // A label is the app's text too, and no filter can name it.
        let is_filtered = self.shape.fields.is_some() || !self.shape.hide.is_empty() || !self.shape.mask.is_empty();
        let is_plain = |label: &&str| !is_filtered && self.redactor.hide(label, Context::Any).is_none();
        let media_type = media_type_of(&bytes, Some(claimed_type).filter(is_plain).unwrap_or_default());
        let name = name.filter(is_plain).map(plain_name).filter(|name| is_plain(&name.as_str())).unwrap_or_default();
        let file = File { name, media_type, size: bytes.len() as u64, data: bytes.into(), text_offset: 0 };
        let why = if is_filtered {
            "this tool filters its answers, and a file cannot be filtered. An operator can add a tool for files that \
             has no `keep`, `drop`, `hide` or `mask`"
        } else if file.data.len() > MOST_FILE_BYTES {
            return left_out(over_the_limit(&file));
        } else if let Some(why) = self.secret_in(&file.data) {
            why
        } else {
            return Output { content: vec![Content::File(file)], ..Output::default() };
        };
        left_out(format!("The app's answer has a file, {file}, which is left out: {why}."))
    }

    /// Why `bytes` are secret, if they are. What a file has compressed or drawn is not seen.
    fn secret_in(&self, bytes: &[u8]) -> Option<&'static str> {
        // Without its zero bytes, text in UTF-16 reads as ASCII.
        let mut narrowed = Vec::with_capacity(bytes.len());
        bytes.split(|byte| *byte == 0).for_each(|part| narrowed.extend_from_slice(part));
        let spellings = [bytes, &narrowed];
        if spellings.iter().any(|bytes| self.redactor.has_sent(bytes)) {
            return Some("it holds the credential that toolgate sent");
        }
        let has_secret = |bytes: &&[u8]| self.redactor.hide(&text_in(bytes), Context::Any).is_some();
        (Scope::root(self.shape, false).secrecy != Secrecy::Revealed && spellings.iter().any(has_secret)).then_some(
            "it holds what looks like a secret, which cannot be hidden in a file. An operator can let it pass with \
             `reveal: [\"*\"]`",
        )
    }
}

/// Leaves out the files that do not fit in one answer. Returns a note on each file that stays, and on what does not.
pub(super) fn fit_files(content: &mut Vec<Content>) -> Vec<String> {
    let (mut notes, mut room, mut count) = (Vec::new(), MOST_FILE_BYTES, 0);
    content.retain(|block| {
        let Content::File(file) = block else { return true };
        count += 1;
        match room.checked_sub(file.data.len()) {
            _ if count > MOST_FILES => false,
            Some(left) => {
                room = left;
                notes.push(format!("The app's answer has a file, {file}."));
                true
            }
            None => {
                notes.push(over_the_limit(file));
                false
            }
        }
    });
    if count > MOST_FILES {
        notes.push(format!("The app's answer has {count} files, and all after the first {MOST_FILES} are left out."));
    }
    notes
}

fn over_the_limit(file: &File) -> String {
    format!(
        "The app's answer has a file, {file}, which is left out: the files of one answer may have at most {} MiB.",
        MOST_FILE_BYTES >> 20
    )
}

fn left_out(note: String) -> Output {
    Output { notes: vec![note], ..Output::default() }
}

/// The runs of ASCII text in `bytes`, each on a line.
fn text_in(bytes: &[u8]) -> String {
    let is_binary = |byte: &u8| !(byte.is_ascii_graphic() | byte.is_ascii_whitespace());
    let (mut text, mut rest) = (String::new(), bytes);
    // Each window is read from its end, so most bytes of compressed data are never looked at.
    while let Some(window) = rest.get(..SHORTEST_TEXT_BYTES) {
        rest = if let Some(last) = window.iter().rposition(is_binary) {
            rest.split_at(last + 1).1
        } else {
            let (run, after) = rest.split_at(rest.iter().position(is_binary).unwrap_or(rest.len()));
            text.extend([&*String::from_utf8_lossy(run), "\n"]);
            after
        };
    }
    text
}

#[cfg(test)]
mod tests {
    use super::{super::tests::shape, *};

    const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

    fn given(words: &str, bytes: &[u8]) -> Output {
        Filter::new(&shape(words), Some("the-credential")).file(bytes.into(), "image/png", Some("a.png"))
    }

    #[test]
    fn a_file_passes_whole_or_is_left_out_with_the_reason() {
        let with = |text: &str| [PNG, text.as_bytes(), b"\xff"].concat();
        let wide: Vec<u8> = "the-credential".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (words, bytes, reason) in [
            ("", with("a comment of no concern"), None),
            ("keep id", with(""), Some("cannot be filtered")),
            ("drop pay", with(""), Some("cannot be filtered")),
            ("hide pay", with(""), Some("cannot be filtered")),
            ("mask email", with(""), Some("cannot be filtered")),
            ("reveal *", with("the%2Dcredential"), Some("the credential")),
            ("reveal *", [PNG, &wide].concat(), Some("the credential")),
            ("", with("\0DB_PASSWORD=hunter2hunter2"), Some("a secret")),
            ("reveal *", with("\0DB_PASSWORD=hunter2hunter2"), None),
            ("", [PNG, &vec![0; MOST_FILE_BYTES - PNG.len()]].concat(), None),
            ("", [PNG, &vec![0; MOST_FILE_BYTES]].concat(), Some("at most 3 MiB")),
        ] {
            let Output { content, notes, .. } = given(words, &bytes);
            match (reason, &content[..]) {
                (None, [Content::File(file)]) => assert!(file.data == bytes && notes.is_empty()),
                (Some(reason), []) => assert!(notes[0].contains(reason), "{words}: {notes:?}"),
                _ => panic!("{words}: {} blocks, and {notes:?}", content.len()),
            }
        }
    }

    #[test]
    fn every_long_run_of_text_is_found() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let byte = |_| if random.u8(..8) == 0 { 0xff } else { random.u8(b'a'..=b'z') };
            let bytes: Vec<u8> = (0..60).map(byte).collect();
            let runs = bytes.split(|byte| *byte == 0xff).filter(|run| run.len() >= SHORTEST_TEXT_BYTES);
            assert_eq!(text_in(&bytes).into_bytes(), runs.flat_map(|run| [run, b"\n"].concat()).collect::<Vec<_>>());
        }
    }

    #[test]
    fn text_is_filtered_as_text_whatever_its_label() {
        let output = given("", b"<svg><!-- the-credential --></svg>");
        assert_eq!(output.content, [Content::Text("<svg><!-- [hidden by toolgate] --></svg>".into())]);
        assert_eq!(given("drop pay", br#"{"id":1,"pay":2}"#).content, [Content::Json(r#"{"id":1}"#.into())]);
    }

    #[test]
    fn the_files_of_one_answer_share_its_limits() {
        let file = |size| Content::File(File { data: vec![0; size].into(), ..File::default() });
        let mut content = vec![file(2 << 20), Content::Text("a".into()), file(2 << 20), file(1)];
        assert!(fit_files(&mut content)[1].contains("left out"));
        assert!(content == [file(2 << 20), Content::Text("a".into()), file(1)]);

        let mut content = vec![file(1); 1000];
        assert_eq!((fit_files(&mut content).len(), content.len()), (MOST_FILES + 1, MOST_FILES));
    }
}
