//! Files in a chat: those of answers, which the model is given up to a bound, and those of calls, which are not kept.

use base64::{Engine, prelude::BASE64_STANDARD};
use toolgate_manifest::{Arguments, Described};
use toolgate_models::{Api, File, FileContent, ModelTurn, Turn};
use toolgate_proto as pb;

use super::{Entry, Replacement, Told};
use crate::{
    limits::{CHAT_FILE_BYTES, CHAT_FILES, KEPT_CALL_BYTES},
    wording,
};

/// What a chat has stored of files, as base64.
#[derive(Clone, Copy, Default)]
pub(crate) struct FileUsage {
    pub bytes: usize,
    count: usize,
}

impl FileUsage {
    pub(crate) fn add(&mut self, entry: &Entry) {
        if let Some(Told::Turn(Turn::Files { files, .. })) = &entry.told {
            files.iter().map(File::encoded_bytes).filter(|bytes| *bytes > 0).for_each(|bytes| self.take(bytes));
        }
    }

    fn take(&mut self, bytes: usize) {
        (self.bytes, self.count) = (self.bytes + bytes, self.count + 1);
    }

    /// The entry that gives the model `files`. They are of the result of its call `call_id`, or else of a card's.
    pub(crate) fn entry(mut self, files: Vec<pb::File>, call_id: Option<&str>, api: Option<Api>) -> Option<Entry> {
        let told = |pb::File { name, media_type, data, .. }| {
            let bytes = data.len().div_ceil(3) * 4;
            let content = if api.is_some_and(|api| !api.takes(&media_type)) {
                FileContent::LeftOut(File::OF_ANOTHER_TYPE.into())
            } else if self.count >= CHAT_FILES || self.bytes + bytes > CHAT_FILE_BYTES {
                FileContent::LeftOut(wording::NO_ROOM_FOR_FILE.into())
            } else {
                self.take(bytes);
                FileContent::Base64(BASE64_STANDARD.encode(data))
            };
            File { name, media_type, content }
        };
        let files = Some(Vec::from_iter(files.into_iter().map(told))).filter(|files| !files.is_empty())?;
        Some(Entry { shown: None, told: Some(Told::Turn(Turn::Files { call_id: call_id.map(String::from), files })) })
    }
}

/// `turn` with a note in place of each file. `None` if it gives the model none.
pub(super) fn without_files(turn: &Turn) -> Option<Turn> {
    let Turn::Files { call_id, files } = turn else { return None };
    let withheld = |file: &File| match file.content {
        FileContent::Base64(_) => File {
            name: String::new(),
            media_type: file.media_type.clone(),
            content: FileContent::LeftOut(wording::FILE_REFUSED.into()),
        },
        FileContent::LeftOut(_) => file.clone(),
    };
    let has_any = files.iter().any(|file| file.encoded_bytes() > 0);
    has_any.then(|| Turn::Files { call_id: call_id.clone(), files: files.iter().map(withheld).collect() })
}

/// What to withhold in each further try of a request with files: first those that the provider has not taken yet, and
/// then all, since the model may have been changed.
pub(crate) fn retries_without_files(told: Vec<Told>) -> Vec<Vec<Replacement>> {
    let turns = Told::placed(told);
    let first_new = turns.iter().rposition(|turn| matches!(turn, Some(Turn::Model(turn)) if turn.is_finished()));
    let replaced = |(position, turn): (_, &Option<Turn>)| {
        Some(Replacement { position, turn: Some(without_files(turn.as_ref()?)?) })
    };
    let all: Vec<_> = turns.iter().enumerate().filter_map(replaced).collect();
    let new: Vec<_> = all.iter().filter(|it| Some(it.position) > first_new).cloned().collect();
    let mut ways = if new.len() < all.len() { vec![new, all] } else { vec![all] };
    ways.retain(|way| !way.is_empty());
    ways
}

/// A call's arguments with each file's name, type and size in its place. `None` if they have no file.
pub(super) fn described(arguments_json: &str) -> Option<String> {
    let arguments = arguments_json.contains("base64").then(|| Arguments::parse(arguments_json).ok())??;
    Described::of(&arguments, None).map(|described| described.value.to_string())
}

/// Takes the files out of a turn's long calls, which would fill the chat and the model's context.
pub(super) fn shorten_calls(turn: &mut ModelTurn) {
    turn.replace_arguments(|arguments| {
        let mut shown: serde_json::Value =
            (arguments.len() > KEPT_CALL_BYTES).then(|| described(arguments))??.parse().ok()?;
        shown.as_object_mut()?.insert("[toolgate]".into(), wording::FILES_NOT_KEPT.into());
        Some(shown.to_string())
    });
}
