//! An answer of several blocks: each is filtered, and they keep their order unless the text has to be cut.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde::de::IgnoredAny;

use super::result::{Block, ToolResult};
use crate::results::{
    body::without_lone_surrogates,
    filter::Filter,
    output::{Content, Output},
};

/// Files after this many are not looked at. Fewer are given.
const MOST_FILES: usize = 100;

/// `output` holds the main text if `has_main`, and else only words that say that there is none.
pub(super) fn add_others(
    result: &ToolResult<'_>,
    (has_main, place): (bool, Option<usize>),
    filter: &Filter<'_>,
    output: &mut Output,
) {
    let mut main = std::mem::take(&mut output.content);
    let (mut content, mut files, mut ends_in_main) = (Vec::new(), 0, false);
    if has_main && place.is_none() {
        content.append(&mut main);
        ends_in_main = true;
    }
    for (index, block) in result.blocks().enumerate() {
        if Some(index) == place {
            content.extend(main.drain(..if has_main { main.len() } else { 0 }));
            ends_in_main = true;
            continue;
        }
        let block = Block::read(block);
        files += usize::from(matches!(block, Block::File { .. }));
        let filtered = match block {
            Block::File { .. } if files > MOST_FILES => left_out("Its files after the first 100"),
            block => filtered(block, filter),
        };
        for note in filtered.notes {
            // Notes that count things differ from block to block.
            if output.notes.len() < 2 * MOST_FILES && !output.notes.contains(&note) {
                output.notes.push(note);
            }
        }
        for block in filtered.content {
            match (content.last_mut().filter(|_| !ends_in_main), block) {
                (Some(Content::Text(all)), Content::Text(text) | Content::Json(text)) => all.extend(["\n", &text]),
                (_, Content::Json(text)) => content.push(Content::Text(text)),
                (_, block) => content.push(block),
            }
            ends_in_main = false;
        }
    }
    output.content = match (content.is_empty(), output.notes.is_empty()) {
        (false, _) => content,
        (true, true) => main,
        (true, false) => vec![Content::Text(std::mem::take(&mut output.notes).join(" "))],
    };
}

fn filtered(block: Block<'_>, filter: &Filter<'_>) -> Output {
    let output = match block {
        Block::Text(text) if serde_json::from_str::<IgnoredAny>(&text).is_ok() => {
            let json = text.trim_ascii();
            filter.json(without_lone_surrogates(json).unwrap_or_else(|| json.into()))
        }
        Block::Text(text) => filter.text(text.into()),
        Block::Resource(json) => filter.json(json.into()),
        Block::File { base64, media_type, uri } => match BASE64_STANDARD_NO_PAD.decode(base64.trim_end_matches('=')) {
            Ok(bytes) => {
                Ok(filter.file(bytes, &media_type, uri.as_deref().and_then(|uri| uri.split(['?', '#']).next())))
            }
            Err(_) => Ok(left_out("Files that are not base64")),
        },
        Block::Unknown => Ok(left_out("Blocks of a kind that toolgate does not know")),
    };
    output.unwrap_or_else(|_| left_out("Texts that are not the JSON which this tool filters"))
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
