//! Checks an export in one pass, in memory that does not grow with it.

use std::io::BufRead;

use serde::Serialize;
use tlog_tiles::{Hash, record_hash};

use crate::{
    checkpoint::Checkpoint,
    earlier::Earlier,
    export::{EVENT_START, EventLine, Header, Line, STREAMS, VERSION, closing_text},
    key::PublicKey,
    lines::{Flaw, each_line},
    span::Span,
    stream_check::{Action, Event, StreamCheck, StreamSummary},
};

/// What a valid export holds.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    pub workspace: String,
    /// Set if it proves one action alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    #[serde(flatten)]
    pub latest: Option<LatestEvent>,
    /// When it was made.
    pub time: String,
    pub events: u64,
    /// Empty if it proves one action alone.
    pub streams: Vec<StreamSummary>,
}

/// The last event in an export of one action.
#[derive(Debug, PartialEq, Serialize)]
pub struct LatestEvent {
    pub user: String,
    pub tool: String,
    pub status: String,
}

pub fn verify(file: impl BufRead, key: &PublicKey, earlier: &Earlier) -> Result<Summary, Flaw> {
    let mut verifier =
        Verifier { key, earlier, section: Section::Start, frame: Span::default(), summary: Summary::default() };
    let line = each_line(file, |text, line| verifier.read(text, line))?;
    let problem = match verifier.section {
        Section::End => return Ok(verifier.summary),
        Section::Start => "the file is empty",
        _ => "the export is cut: the file ends before its signed last line",
    };
    Err(Flaw { line, problem: problem.into() })
}

/// Whether an RFC 6962 audit path leads from a leaf at `index` to the checkpoint's root.
pub fn is_included(leaf: Hash, index: u64, proof: Vec<Hash>, checkpoint: &Checkpoint) -> bool {
    proof.len() <= 64 && tlog_tiles::check_record(&proof, checkpoint.size, checkpoint.root, index, leaf).is_ok()
}

enum Section {
    Start,
    BetweenStreams,
    Stream(StreamCheck),
    Action(Checkpoint),
    End,
}

struct Verifier<'a> {
    key: &'a PublicKey,
    earlier: &'a Earlier,
    section: Section,
    frame: Span,
    summary: Summary,
}

impl Verifier<'_> {
    fn read(&mut self, text: &str, line: u64) -> Result<(), String> {
        match self.section {
            Section::End => return Err("this was added after the end of the export".into()),
            Section::Start => self.header(text)?,
            _ if text.starts_with(EVENT_START) => return self.event(text),
            _ => match (serde_json::from_str(text).map_err(malformed)?, &mut self.section) {
                (Line::Checkpoint(note), _) => self.checkpoint(&note, line)?,
                (Line::Trimmed { from, to, hashes }, Section::Stream(check)) => {
                    check.trimmed(Span::new(from, to, hashes))?
                }
                (Line::End(note), _) => self.end(&note)?,
                _ => return Err(OUT_OF_PLACE.into()),
            },
        }
        self.frame.push_leaf(record_hash(text.as_bytes()));
        Ok(())
    }

    fn header(&mut self, text: &str) -> Result<(), String> {
        let Ok(Line::Export(Header { version, workspace, action })) = serde_json::from_str(text) else {
            return Err("this is not the line with which `toolgate audit export` begins".into());
        };
        if version != VERSION {
            return Err(format!("the export has format {version}, and this toolgate reads {VERSION}; use a newer one"));
        }
        if !self.earlier.checkpoints.is_empty() {
            if action.is_some() {
                return Err("one action's proof cannot show that the log only grew; export the whole log".into());
            }
            let origins = STREAMS.map(|stream| Checkpoint::origin(&workspace, stream));
            if !self.earlier.checkpoints.iter().any(|earlier| origins.contains(&earlier.origin)) {
                return Err(format!("no earlier checkpoint is of this export's workspace, {workspace:?}"));
            }
        }
        (self.section, self.summary.workspace, self.summary.action) = (Section::BetweenStreams, workspace, action);
        Ok(())
    }

    fn checkpoint(&mut self, note: &str, line: u64) -> Result<(), String> {
        let checkpoint = Checkpoint::open(note, self.key)?;
        if self.summary.action.is_some() {
            self.section = Section::Action(checkpoint);
            return Ok(());
        }
        let stream = self.finish_stream()?.ok_or(OUT_OF_PLACE)?;
        if checkpoint.origin != Checkpoint::origin(&self.summary.workspace, stream) {
            return Err(format!("stream {stream} is left out: this is the checkpoint of {}", checkpoint.origin));
        }
        self.section = Section::Stream(StreamCheck::new(stream, checkpoint, line, self.earlier)?);
        Ok(())
    }

    fn event(&mut self, text: &str) -> Result<(), String> {
        let EventLine { event: body, hash, proof } = serde_json::from_str(text).map_err(malformed)?;
        let event: Event = serde_json::from_str(body.get()).map_err(malformed)?;
        let intact = || match record_hash(body.get().as_bytes()) == hash {
            true => Ok(()),
            false => Err(format!("event {} was edited: it does not match its hash", event.sequence)),
        };
        self.summary.events += 1;
        match (&mut self.section, proof) {
            (Section::Stream(check), None) => {
                check.expect(event.sequence).and_then(|()| intact())?;
                check.event(&event, hash)
            }
            (Section::Action(checkpoint), Some(proof)) => {
                intact()?;
                if self.summary.action.as_deref() != Some(event.action.id) {
                    return Err("this event is of another action".into());
                }
                self.frame.push_leaf(record_hash(text.as_bytes()));
                let Action { user, tool, status, .. } = event.action;
                self.summary.latest = Some(LatestEvent { user, tool, status: status.into() });
                let is_proved = is_included(hash, event.sequence, proof, checkpoint);
                is_proved.then_some(()).ok_or_else(|| "this event is not in the log that the checkpoint signs".into())
            }
            _ => Err(OUT_OF_PLACE.into()),
        }
    }

    fn end(&mut self, note: &str) -> Result<(), String> {
        match (self.finish_stream()?, &self.summary.action) {
            (Some(stream), None) => return Err(format!("stream {stream} is left out")),
            (_, Some(_)) if self.summary.events == 0 => return Err("the action's events are left out".into()),
            _ => {}
        }
        let signed = self.key.open(note).map_err(|why| format!("the export's last line {why}"))?;
        let signed = String::from_utf8_lossy(&signed);
        let time = signed.lines().last().unwrap_or_default();
        if signed != closing_text(&self.frame, time) {
            return Err("this is not the export that was signed: a line above was changed, removed or added".into());
        }
        (self.section, self.summary.time) = (Section::End, time.into());
        Ok(())
    }

    /// Gives the stream that is due next.
    fn finish_stream(&mut self) -> Result<Option<&'static str>, String> {
        if let Section::Stream(check) = std::mem::replace(&mut self.section, Section::BetweenStreams) {
            self.summary.streams.push(check.finish()?);
        }
        Ok(STREAMS.get(self.summary.streams.len()).copied())
    }
}

const OUT_OF_PLACE: &str = "this line is out of place: one was removed, added or moved";

/// serde's own message would quote the file, whose text is untrusted and could hold terminal escapes.
fn malformed(error: serde_json::Error) -> String {
    match error.is_eof() {
        true => "the line is cut short".into(),
        false => "the line was edited or added: it is not one that an export has".into(),
    }
}
