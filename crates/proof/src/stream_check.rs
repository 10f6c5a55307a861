//! Rebuilds one stream's tree from an export's lines, holding only its right edge, and compares it with checkpoints.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tlog_tiles::Hash;

use crate::{
    checkpoint::Checkpoint,
    earlier::Earlier,
    export::{TRIM_TOOL, TRIM_USER, Trim},
    span::Span,
};

/// The parts of an event that the checks read.
#[derive(Deserialize)]
pub(crate) struct Event<'a> {
    pub sequence: u64,
    #[serde(borrow)]
    pub action: Action<'a>,
}

#[derive(Deserialize)]
pub(crate) struct Action<'a> {
    pub id: &'a str,
    source: &'a str,
    pub user: String,
    pub tool: String,
    #[serde(default)]
    pub status: &'a str,
    arguments: Option<&'a RawValue>,
}

impl Action<'_> {
    /// A caller can make up a tool's name, but neither this source nor this user.
    fn trim(&self) -> Option<Trim> {
        let is_trim = self.source == "admin" && self.user == TRIM_USER && self.tool == TRIM_TOOL;
        serde_json::from_str(self.arguments.filter(|_| is_trim)?.get()).ok()
    }
}

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StreamSummary {
    pub stream: &'static str,
    /// How many events the stream has ever had.
    pub size: u64,
    /// How many of them the export holds.
    pub events: u64,
    pub trimmed: u64,
    /// How many earlier checkpoints it extends.
    pub earlier_checkpoints: usize,
    /// How many events the largest of those covers.
    pub compared: u64,
    /// How many events were trimmed after the end of the latest earlier export, and so are in neither file.
    pub between_exports: u64,
}

pub(crate) struct StreamCheck {
    checkpoint: Checkpoint,
    /// The checkpoint's line.
    line: u64,
    tree: Span,
    /// The size and root of each earlier checkpoint that is not reached yet, largest first.
    earlier: Vec<(u64, Hash)>,
    /// Where the latest record of a trim says that the stream begins.
    recorded_start: u64,
    /// Where the latest earlier export ends.
    exported: Option<u64>,
    summary: StreamSummary,
}

impl StreamCheck {
    pub fn new(stream: &'static str, checkpoint: Checkpoint, line: u64, earlier: &Earlier) -> Result<Self, String> {
        let exports = earlier.exported.iter().filter(|earlier| earlier.origin == checkpoint.origin);
        let exported = exports.map(|earlier| earlier.size).max();
        let own = earlier.checkpoints.iter().filter(|earlier| earlier.origin == checkpoint.origin);
        let mut earlier: Vec<_> = own.map(|earlier| (earlier.size, earlier.root)).collect();
        earlier.sort_by_key(|&(size, _)| std::cmp::Reverse(size));
        let size = checkpoint.size;
        let compared = earlier.first().map_or(0, |&(size, _)| size);
        if compared > size {
            return Err(format!(
                "stream {stream} has {size} events, but an earlier checkpoint has {compared}: the log was cut or \
                 rolled back, or this export is the older of the two"
            ));
        }
        let summary =
            StreamSummary { stream, size, earlier_checkpoints: earlier.len(), compared, ..StreamSummary::default() };
        let mut check = Self { checkpoint, line, tree: Span::default(), earlier, recorded_start: 0, exported, summary };
        check.compare_with_earlier().map(|()| check)
    }

    pub fn trimmed(&mut self, span: Option<Span>) -> Result<(), String> {
        let span = span.filter(|span| self.summary.events == 0 && span.to() <= self.checkpoint.size);
        let joined = span.and_then(|span| std::mem::take(&mut self.tree).join(&span));
        self.tree = joined.ok_or("these trimmed events do not follow on from the line before")?;
        self.summary.trimmed = self.tree.to();
        self.summary.between_exports = self.exported.map_or(0, |end| self.tree.to().saturating_sub(end));
        self.compare_with_earlier()
    }

    /// Whether an event with this number comes next.
    pub fn expect(&self, sequence: u64) -> Result<(), String> {
        let (stream, due) = (self.summary.stream, self.tree.to());
        if due == self.checkpoint.size {
            return Err(format!("an event was added: the checkpoint of stream {stream} ends before this line"));
        }
        match sequence == due {
            true => Ok(()),
            false => Err(format!(
                "event {due} of stream {stream} is due, but this is event {sequence}: one was removed, added or moved"
            )),
        }
    }

    pub fn event(&mut self, event: &Event, leaf: Hash) -> Result<(), String> {
        self.recorded_start = event.action.trim().map_or(self.recorded_start, |trim| trim.to);
        self.summary.events += 1;
        self.tree.push_leaf(leaf);
        self.compare_with_earlier()
    }

    pub fn finish(self) -> Result<StreamSummary, String> {
        let Self { line, recorded_start, summary: StreamSummary { stream, size, trimmed, .. }, .. } = self;
        if self.tree.to() < size {
            let reached = self.tree.to();
            return Err(format!("stream {stream} is cut: it stops after {reached} of its {size} events"));
        }
        if self.tree.root() != self.checkpoint.root {
            return Err(format!(
                "stream {stream} does not match its checkpoint: between line {line} and this one, something was \
                 changed along with its hash"
            ));
        }
        if trimmed != recorded_start {
            return Err(format!(
                "the head of stream {stream} is cut: after line {line} it begins at event {trimmed}, but by its own \
                 records of trimming it begins at event {recorded_start}"
            ));
        }
        Ok(self.summary)
    }

    fn compare_with_earlier(&mut self) -> Result<(), String> {
        let (stream, reached) = (self.summary.stream, self.tree.to());
        while let Some((size, root)) = self.earlier.pop_if(|&mut (size, _)| size <= reached) {
            if size < reached {
                return Err(format!(
                    "the earlier checkpoint of stream {stream} at {size} events cannot be checked, because this line \
                     passes over it: the log was rewritten, or has forgotten a checkpoint that old"
                ));
            }
            if root != self.tree.root() {
                return Err(format!(
                    "the log was rewritten: the first {size} events of stream {stream}, which end here, are not those \
                     of the earlier checkpoint"
                ));
            }
        }
        Ok(())
    }
}
