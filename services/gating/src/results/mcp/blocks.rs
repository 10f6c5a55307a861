//! An answer of several blocks: each is filtered, and they keep their order unless the text has to be cut.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde::de::IgnoredAny;

use super::result::Block;
use crate::results::{
    body::without_lone_surrogates,
    filter::Filter,
    output::{Content, Output},
};

/// Files after this many are not looked at. Fewer are given.
const MOST_FILES: usize = 100;

/// `output` holds the main text if `has_main`, and else only words that say that there is none.
pub(super) fn add_others([before, after]: [Vec<Block>; 2], has_main: bool, filter: &Filter<'_>, output: &mut Output) {
    let mut files = 0;
    let mut pass = |blocks: Vec<Block>| {
        let mut content = Vec::new();
        for block in blocks {
            let filtered = filtered(block, filter, &mut files);
            content.extend(filtered.content);
            for note in filtered.notes {
                // Notes that count things differ from block to block.
                if output.notes.len() < 2 * MOST_FILES && !output.notes.contains(&note) {
                    output.notes.push(note);
                }
            }
        }
        content
    };
    let (before, after) = (pass(before), pass(after));
    if has_main || !before.is_empty() || !after.is_empty() {
        let main = std::mem::take(&mut output.content).into_iter().filter(|_| has_main);
        output.content = before.into_iter().chain(main).chain(after).collect();
    } else {
        output.content = vec![Content::Text(std::mem::take(&mut output.notes).join(" "))];
    }
}

/// `files` counts those that have been seen.
fn filtered(mut block: Block, filter: &Filter<'_>, files: &mut usize) -> Output {
    let kind = block.kind.clone();
    let mut block = block.resource.take().filter(|_| kind == "resource").map_or(block, |resource| *resource);
    let output = match (kind.as_str(), block.data.take()) {
        ("text", _) => match block.text.unwrap_or_default() {
            text if serde_json::from_str::<IgnoredAny>(&text).is_err() => filter.text(text),
            json => filter.json(without_lone_surrogates(json.trim_ascii()).unwrap_or_else(|| json.trim_ascii().into())),
        },
        ("image" | "audio" | "resource", Some(base64)) => {
            *files += 1;
            Ok(if *files > MOST_FILES {
                left_out("Its files after the first 100")
            } else {
                file(&base64, &block, filter)
            })
        }
        ("resource" | "resource_link", _) => filter.json(serde_json::to_string(&block).unwrap_or_default()),
        _ => Ok(left_out("Blocks of a kind that toolgate does not know")),
    };
    output.unwrap_or_else(|_| left_out("Texts that are not the JSON which this tool filters"))
}

fn file(base64: &str, block: &Block, filter: &Filter<'_>) -> Output {
    let name = block.uri.as_deref().and_then(|uri| uri.split(['?', '#']).next());
    match BASE64_STANDARD_NO_PAD.decode(base64.trim_end_matches('=')) {
        Ok(bytes) => filter.file(bytes, block.mime_type.as_deref().unwrap_or_default(), name),
        Err(_) => left_out("Files that are not base64"),
    }
}

fn left_out(what: &str) -> Output {
    Output {
        notes: vec![format!("Part of the server's answer is left out. {what} are not given.")],
        ..Output::default()
    }
}

/// Only the first block is cut, so all the text moves there if it does not fit as it stands.
pub(in crate::results) fn gather_text(content: &mut Vec<Content>, skip: u64, most_bytes: usize) {
    let later: usize = content.iter().skip(1).map(|block| block.as_str().len()).sum();
    if later == 0 || (skip == 0 && content.iter().map(|block| block.as_str().len() + 1).sum::<usize>() <= most_bytes) {
        return;
    }
    let mut texts: Vec<_> = content.extract_if(.., |block| !matches!(block, Content::File(_))).collect();
    let joined = |texts: &[Content]| Content::Text(texts.iter().map(Content::as_str).collect::<Vec<_>>().join("\n"));
    content.insert(0, if texts.len() == 1 { texts.swap_remove(0) } else { joined(&texts) });
}
