//! How a call ended, before it is presented: the content for its caller, and the facts for the log.

use serde_json::Value;
use toolgate_policy::Refusal;
use toolgate_proto::File;

use super::{bulk::ItemOutcomes, paging::Paging};

/// One block of an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// One well-formed JSON value, with no white space around it.
    Json(String),
    Text(String),
    /// Whole, and as the upstream gave it. Only `Filter::file` judges that one may pass.
    File(File),
    /// toolgate's own words about the blocks before it.
    Note(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Output {
    pub content: Vec<Content>,
    /// What the caller must be told of how the content differs from the upstream's answer, or of what it means.
    pub notes: Vec<String>,
    pub record_count: Option<u64>,
    /// Whether it has `"dryRun": true`. `None` unless it answers a dry run, and is whole and readable.
    pub says_dry_run: Option<bool>,
    /// How many items of its list the caller has asked to pass over.
    pub skip: u64,
    pub(super) paging: Paging,
    pub(super) items: ItemOutcomes,
}

pub(crate) struct Outcome {
    pub answer: Result<Output, Refusal>,
    /// What went wrong, for the log. It is set beside a good answer when the app's refusal is passed on as `[]`.
    pub failure: Option<Refusal>,
    /// For the log, so it holds nothing of the arguments or of the answer's content.
    pub summary: String,
}

impl Content {
    /// Empty for a file.
    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Json(text) | Self::Text(text) | Self::Note(text) => text,
            Self::File(_) => "",
        }
    }
}

impl Output {
    pub(crate) fn text(text: String) -> Self {
        Self { content: vec![Content::Text(text)], ..Self::default() }
    }

    pub(crate) fn json(text: String, record_count: Option<u64>) -> Self {
        Self { content: vec![Content::Json(text)], record_count, ..Self::default() }
    }

    /// An object that holds a list of `count` items. `incomplete` says what the list lacks.
    pub(crate) fn list(mut object: Value, count: usize, incomplete: Option<String>) -> Self {
        if let (Some(object), Some(note)) = (object.as_object_mut(), incomplete) {
            object.insert("incomplete".into(), note.into());
        }
        Self::json(object.to_string(), Some(count as u64))
    }

    /// For an answer that a built-in tool has made from `source`, and that lacks what that lacked.
    pub(crate) fn made_from(mut self, source: Self) -> Self {
        self.notes = source.notes;
        if source.content.iter().any(|block| matches!(block, Content::File(_))) {
            self.notes.push("The app's answer has a file, which is left out here. Call its tool to get it.".into());
        }
        self.notes.extend(source.paging.next.map(|_| "This is made from one page, and the app has more.".into()));
        self
    }

    /// For a dry run: how many items would fail, and which.
    pub(crate) fn foretold_failures(&self) -> Option<String> {
        let which = self.items.failures().map(|which| format!(": {which}")).unwrap_or_default();
        Some(format!("the app says that {}{which}", self.items.in_words(true)?))
    }

    /// The text of the first block, which is the upstream's own answer.
    pub(crate) fn body(&self) -> &str {
        self.content.first().map_or("", Content::as_str)
    }
}

impl Outcome {
    pub(crate) fn succeeded(output: Output, summary: String) -> Self {
        Self { answer: Ok(output), failure: None, summary }
    }

    /// A success whose summary is its size.
    pub(crate) fn sized(output: Output) -> Self {
        let summary = format!("{} bytes", output.body().len());
        Self::succeeded(output, summary)
    }

    pub(crate) fn failed(refusal: Refusal, summary: String) -> Self {
        Self { answer: Err(refusal.clone()), failure: Some(refusal), summary }
    }
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        Self::failed(refusal, String::new())
    }
}
