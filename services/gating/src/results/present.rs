//! The last stage of a call. Every result, error, preview and stored result passes here on its way to a caller.

use toolgate_domain::{Reason, Surface};
use toolgate_policy::{Caller, Catalog, Refusal, Tool};

use super::{
    cut::{Cut, cut},
    notes,
    output::{Content, Output},
    paging::Paging,
};

/// The limit on an answer that is stored, in a chat or with a parked call.
pub(crate) const MOST_STORED_BYTES: usize = 256 << 10;
/// Kept free in an answer for the object around its list.
const LIST_WRAPPER_BYTES: usize = 500;

/// Something to tell a caller.
pub(crate) enum Answer<'a> {
    Output {
        output: Output,
        tool: &'a Tool,
        /// The call's own, from which those of a next page are made.
        arguments_json: &'a str,
        most_bytes: usize,
    },
    /// The JSON that describes a preview or a parked call. It is never cut.
    Envelope(String),
    Refusal(Refusal),
    /// How an approved call ended. It was presented before it was stored.
    Stored(Ending),
}

pub(crate) type Ending = Result<ToolResult, ToolError>;

#[derive(Clone, Default)]
pub(crate) struct ToolResult {
    pub(super) content: Vec<Content>,
    pub(super) cut: Option<Cut>,
    /// The app's own count of all that matches.
    pub(super) total: Option<u64>,
    pub(super) has_next_page: bool,
    /// Empty if they cannot be derived, or if the answer is cut.
    pub(super) next_arguments_json: String,
}

#[derive(Clone)]
pub(crate) struct ToolError {
    pub(super) reason: Reason,
    pub(super) message: String,
    pub(super) retry_after_ms: u64,
}

/// The most that a model is given of one answer.
pub(crate) fn answer_limit(caller: &Caller, catalog: &Catalog) -> usize {
    let most = catalog.definitions.limits.answer_bytes as usize;
    if caller.surface == Surface::Assistant { most.min(MOST_STORED_BYTES) } else { most }
}

/// How large a list may grow, for an upstream that can stop reading instead of being cut.
pub(crate) fn list_limit(caller: &Caller, catalog: &Catalog) -> usize {
    answer_limit(caller, catalog).saturating_sub(LIST_WRAPPER_BYTES)
}

pub(crate) fn present(answer: Answer) -> Ending {
    match answer {
        Answer::Output { output, tool, arguments_json, most_bytes } => {
            Ok(cut_and_annotate(output, tool, arguments_json, most_bytes))
        }
        Answer::Envelope(json) => Ok(ToolResult { content: vec![Content::Json(json)], ..ToolResult::default() }),
        Answer::Refusal(refusal) => Err(refusal.into()),
        Answer::Stored(ending) => ending,
    }
}

impl From<Refusal> for ToolError {
    fn from(refusal: Refusal) -> Self {
        let retry_after_ms = if let Refusal::RateLimited { retry_after_ms, .. } = refusal { retry_after_ms } else { 0 };
        Self { reason: refusal.reason(), message: refusal.to_string(), retry_after_ms }
    }
}

/// Notes are blocks of their own, so the app's text is never altered.
fn cut_and_annotate(output: Output, tool: &Tool, arguments_json: &str, most_bytes: usize) -> ToolResult {
    let Output { mut content, paging: Paging { total, next }, .. } = output;
    let cut = cut(&mut content, most_bytes);
    let kept_bytes = content.iter().map(|block| block.as_str().len()).sum();
    let mut note = |text| content.push(Content::Note(text));
    if let Some(cut) = cut {
        note(notes::about_cut(cut, kept_bytes, tool));
    }
    if let Some(total) = total {
        note(format!("The app counts {total} in all."));
    }
    let (has_next_page, mut next_arguments_json) = (next.is_some(), String::new());
    if let Some(changes) = next {
        if cut.is_some() {
            note("The app has a next page, which begins after what was cut. Ask for smaller pages.".into());
        } else if let Some(arguments) = notes::next_arguments(tool, arguments_json, changes) {
            note(format!("For the next page, call {} with these arguments: {arguments}", tool.name));
            next_arguments_json = arguments;
        } else {
            note(format!("The app has a next page. {}", notes::how_to_narrow(tool)));
        }
    }
    ToolResult { content, cut, total, has_next_page, next_arguments_json }
}
