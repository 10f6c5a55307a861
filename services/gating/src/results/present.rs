//! The last stage of a call. Every result, error, preview and stored result passes here on its way to a caller.

use toolgate_domain::{Reason, Surface};
use toolgate_policy::{Caller, Catalog, ConsolePages, Refusal, Tool, Wrapper};

use super::{
    bulk::ItemOutcomes,
    cut::{Cut, Fitted, fit},
    file::fit_files,
    mcp::gather_text,
    next::NextCall,
    notes,
    output::{Content, Output},
    paging::Paging,
};

/// The limit on an answer that is stored, in a chat or with a parked call.
pub(crate) const MOST_STORED_BYTES: usize = 256 << 10;
/// Kept free in an answer for the object around its list.
const LIST_WRAPPER_BYTES: usize = 500;

/// The call that an output answers, from which the call that gives what follows is made.
#[derive(Clone, Copy)]
pub(crate) struct Asked<'a> {
    pub tool: &'a Tool,
    pub arguments_json: &'a str,
    /// The wrapper through which it came. Its client may be able to call nothing else.
    pub wrapper: Option<Wrapper>,
}

/// Something to tell a caller.
pub(crate) enum Answer<'a> {
    Output {
        output: Output,
        asked: Asked<'a>,
        most_bytes: usize,
    },
    /// The JSON that describes a preview or a parked call. It is never cut.
    Envelope(String),
    Refusal(Refusal),
    /// The same, where the addresses of the pages that it may name are known.
    RefusalWithLinks(Refusal, ConsolePages<'a>),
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
    pub(super) next: NextCall,
    pub(super) items: ItemOutcomes,
}

#[derive(Clone)]
pub(crate) struct ToolError {
    pub(super) reason: Reason,
    pub(super) message: String,
    pub(super) retry_after_ms: u64,
    pub(super) connect_url: String,
    pub(super) was_sent: bool,
}

impl ToolError {
    fn new(refusal: Refusal, pages: ConsolePages<'_>) -> Self {
        let retry_after_ms = if let Refusal::RateLimited { retry_after_ms, .. } = refusal { retry_after_ms } else { 0 };
        let (reason, message) = (refusal.reason(), refusal.for_member(pages));
        let (connect_url, was_sent) = if let Refusal::NoIdentity(missing) = refusal {
            (missing.connect_url, missing.was_sent)
        } else {
            Default::default()
        };
        Self { reason, message, retry_after_ms, connect_url, was_sent }
    }

    /// Whether the person can mend it by connecting, and the call can then be made without being sent twice.
    pub(crate) fn awaits_connection(&self) -> bool {
        !self.connect_url.is_empty() && !self.was_sent
    }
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
        Answer::Output { output, asked, most_bytes } => Ok(cut_and_annotate(output, asked, most_bytes)),
        Answer::Envelope(json) => Ok(ToolResult { content: vec![Content::Json(json)], ..ToolResult::default() }),
        Answer::Refusal(refusal) => Err(refusal.into()),
        Answer::RefusalWithLinks(refusal, pages) => Err(ToolError::new(refusal, pages)),
        // Making the call again would park it anew, so no client is invited to.
        Answer::Stored(ending) => {
            ending.map_err(|error| ToolError { was_sent: !error.connect_url.is_empty(), ..error })
        }
    }
}

impl Answer<'_> {
    /// A stored ending, with a note about it.
    pub(crate) fn stored_with_note(mut ending: Ending, note: String) -> Self {
        match &mut ending {
            Ok(result) => result.content.push(Content::Note(note)),
            Err(error) => error.message.extend(["\n", &note]),
        }
        Self::Stored(ending)
    }
}

impl From<Refusal> for ToolError {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal, ConsolePages::default())
    }
}

/// Notes are blocks of their own, so the app's text is never altered.
fn cut_and_annotate(output: Output, asked: Asked<'_>, most_bytes: usize) -> ToolResult {
    let Output { mut content, mut notes, skip, paging: Paging { total, next: next_page }, items, .. } = output;
    let Asked { tool, arguments_json, wrapper } = asked;
    gather_text(&mut content, skip, most_bytes);
    let Fitted { skipped, cut, given, has_more_items } =
        content.first_mut().map(|block| fit(block, skip, most_bytes)).unwrap_or_default();
    let has_next_page = next_page.is_some();
    let next = match (given, next_page) {
        (Some(given), _) if has_more_items && tool.takes_skip() => {
            NextCall::skipping(tool, arguments_json, wrapper, skip + given)
        }
        // The next page would begin after a part that nothing else can give.
        (None, _) if cut.is_some() => None,
        (_, Some(changes)) => NextCall::of_page(tool, arguments_json, wrapper, changes),
        (_, None) => None,
    };

    notes.extend(fit_files(&mut content));
    notes.extend(skipped.map(|skipped| notes::about_skip(&skipped, skip)));
    notes.extend(cut.zip(content.first()).map(|(cut, left)| notes::about_cut(cut, left, tool)));
    notes.extend(cut.and_then(|_| items.failures()).map(|failures| format!("The items that failed: {failures}")));
    notes.extend(total.map(|total| format!("The app counts {total} in all.")));
    notes.extend(match &next {
        Some(next) if has_more_items => Some(format!("For the items that follow, {}", next.in_words)),
        Some(next) => Some(format!("For the next page, {}", next.in_words)),
        None if has_next_page && cut.is_some() && given.is_none() => {
            Some("The app has a next page, which begins after what was cut. Ask for smaller pages.".into())
        }
        None => has_next_page.then(|| format!("The app has a next page. {}", notes::how_to_narrow(tool))),
    });
    content.extend(notes.into_iter().map(Content::Note));
    ToolResult { content, cut, total, has_next_page, next: next.unwrap_or_default(), items }
}
