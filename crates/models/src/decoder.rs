//! Turns the bytes of an event stream into pieces. It does no I/O, and where the bytes are split makes no difference.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use crate::api::{self, Reader};
use crate::draft::Draft;
use crate::failure_log::Labels;
use crate::{Api, ModelError, ModelTurn, Piece};

/// Larger than a turn, as the last event of the Responses API repeats the turn, the instructions and the tools.
const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(8 << 20).unwrap();
const MAX_STREAM_BYTES: usize = 64 << 20;

pub struct Decoder {
    events: SseDecoder,
    /// `None` once the turn has ended or failed.
    reader: Option<Box<dyn Reader>>,
    draft: Draft,
    ending: Option<Result<ModelTurn, ModelError>>,
    bytes_left: usize,
    /// From the event that failed the turn.
    pub(crate) labels: Labels,
}

impl Decoder {
    /// `call_ids` are those of the conversation so far, which an id that has to be made up must avoid.
    pub fn new(api: Api, call_ids: HashSet<String>) -> Self {
        Self {
            events: SseDecoder::with_limit(MAX_EVENT_BYTES),
            reader: Some(api::reader(api, call_ids)),
            draft: Draft::default(),
            ending: None,
            bytes_left: MAX_STREAM_BYTES,
            labels: Labels::default(),
        }
    }

    /// Names the tools that take no arguments, whose calls are whole without any.
    pub fn with_tools_without_arguments(mut self, names: HashSet<String>) -> Self {
        self.draft.without_arguments = names;
        self
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let (mut allowed, excess) = bytes.split_at(bytes.len().min(self.bytes_left));
        self.bytes_left -= allowed.len();
        while let Some(reader) = &mut self.reader {
            let read = match self.events.next(&mut allowed) {
                None if excess.is_empty() => return,
                None | Some(Err(_)) => Err(ModelError::TooLong),
                Some(Ok(SseEvent::Retry(_))) => continue,
                Some(Ok(SseEvent::Message(event))) => match event.data.trim() {
                    "" => continue,
                    "[DONE]" => Ok(api::Flow::End),
                    data => serde_json::from_str::<Value>(data).or(Err(ModelError::Malformed)).and_then(|event| {
                        reader.read(&event, &mut self.draft).inspect_err(|_| self.labels = Labels::of(&event))
                    }),
                },
            };
            match read {
                Ok(api::Flow::More) => {}
                Ok(api::Flow::End) => self.finish(true),
                Err(error) => (self.reader, self.ending) = (None, Some(Err(error))),
            }
        }
    }

    /// Says that no more bytes will come.
    pub fn close(&mut self) {
        self.finish(false);
    }

    fn finish(&mut self, has_last_event: bool) {
        if let Some(reader) = self.reader.take() {
            self.ending = Some(reader.finish(&mut self.draft, has_last_event));
        }
    }

    /// The next piece, or `None` if that takes more bytes. After the last piece there are only errors.
    pub fn take(&mut self) -> Option<Result<Piece, ModelError>> {
        match self.draft.fresh_text() {
            Some(text) => Some(Ok(Piece::Text(text))),
            None if self.reader.is_some() => None,
            None => Some(self.ending.take().unwrap_or(Err(ModelError::CutOff)).map(Piece::Done)),
        }
    }
}
