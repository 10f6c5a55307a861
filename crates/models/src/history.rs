//! Puts a conversation in the order that every API demands, and decides which turns go back as they came.

use std::{borrow::Cow, collections::HashSet};

use aws_lc_rs::digest::{Context, SHA256};
use serde_json::{Value, json};

use crate::file::Attached;
use crate::step::{CallResult, Step, claim_id};
use crate::tools::plain_name;
use crate::{Api, Endpoint, File, ModelTurn, Prompt, ToolCall, Turn, api};

const NO_RESULT: &str = "This call was interrupted, and may or may not have run. Check before calling it again.";
/// The lowest limit of the three APIs.
const MAX_ID_LENGTH: usize = 40;

pub(crate) struct History<'a> {
    pub(crate) steps: Vec<Step<'a>>,
    pub(crate) call_ids: HashSet<String>,
    /// The digest that is stored with the next turn, to tell later whether it can be sent back as it came.
    pub(crate) binding: String,
}

impl<'a> History<'a> {
    pub(crate) fn new(endpoint: &Endpoint, prompt: Prompt<'a>) -> Self {
        let mut binding = Binding::new(endpoint);
        binding.extend(|| json!([prompt.system, prompt.tools]));
        let (mut steps, mut call_ids) = (Vec::new(), HashSet::new());
        let mut turns = prompt.turns.iter();
        while let Some(turn) = turns.next() {
            match turn {
                Turn::User(text) if !text.trim().is_empty() => {
                    binding.extend(|| json!(text));
                    steps.push(Step::User(text.into()));
                }
                Turn::Files { call_id: None, files } => {
                    let (files, notes) = attach(files, endpoint.api);
                    binding.extend(|| json!(notes));
                    binding.add_files(&files);
                    steps.extend(notes.into_iter().map(|note| Step::User(note.into())));
                    steps.extend((!files.is_empty()).then_some(Step::Files(files)));
                }
                Turn::Model(turn) if !turn.text.trim().is_empty() || !turn.calls.is_empty() => {
                    let original = turn.original.as_ref().filter(|original| original.binding == binding.digest());
                    let original = original.filter(|_| turn.calls.iter().all(|call| !call_ids.contains(&call.id)));
                    let (parts, ids) = match original.and_then(|original| serde_json::from_str(&original.parts).ok()) {
                        Some(parts) => (parts, turn.calls.iter().map(|call| call.id.clone()).collect()),
                        None => rebuild(endpoint.api, turn, &mut call_ids),
                    };
                    call_ids.extend(ids.iter().cloned());
                    let later = turns.as_slice();
                    let results: Vec<_> =
                        turn.calls.iter().zip(ids).map(|(call, id)| result(call, id, later, endpoint.api)).collect();
                    binding.extend(|| json!([parts, Vec::from_iter(results.iter().map(|r| (&r.text, r.is_error)))]));
                    results.iter().for_each(|result| binding.add_files(&result.files));
                    steps.push(Step::Model { parts, results });
                }
                // An empty message is refused, and a result has been sent with its call.
                Turn::User(_) | Turn::Model(_) | Turn::ToolResult { .. } | Turn::Files { .. } => {}
            }
        }
        Self { steps, call_ids, binding: binding.digest() }
    }
}

/// Writes a turn in `api`'s form from its text and calls alone, and gives the ids that its calls now have.
fn rebuild(api: Api, turn: &ModelTurn, taken: &mut HashSet<String>) -> (Vec<Value>, Vec<String>) {
    let portable = |call: &ToolCall| {
        let fits = call.id.len() <= MAX_ID_LENGTH && call.id == plain_name(&call.id);
        // Mistral's models take nothing but nine letters or digits, which is the form of a new id.
        let is_short = call.id.len() == 9 && call.id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let fits = fits && (api != Api::OpenaiChat || is_short);
        let id = claim_id(if fits { &call.id } else { "" }, taken);
        ToolCall { id, name: plain_name(&call.name), arguments: call.arguments.clone() }
    };
    let calls: Vec<_> = turn.calls.iter().map(portable).collect();
    (api::rebuild(api, &turn.text, &calls), calls.into_iter().map(|call| call.id).collect())
}

fn result<'a>(call: &ToolCall, id: String, later: &'a [Turn], api: Api) -> CallResult<'a> {
    let later = || later.iter().take_while(|turn| !matches!(turn, Turn::Model(_)));
    let found = later().find_map(|turn| match turn {
        Turn::ToolResult { call_id, text, is_error } if *call_id == call.id => Some((text.as_str(), *is_error)),
        _ => None,
    });
    let (text, is_error) = found.unwrap_or((NO_RESULT, true));
    let files = later().find_map(|turn| match turn {
        Turn::Files { call_id: Some(call_id), files } if *call_id == call.id => Some(attach(files, api)),
        _ => None,
    });
    let (files, notes) = files.unwrap_or_default();
    let text = notes.iter().fold(Cow::from(text), |text, note| format!("{text}\n{note}").into());
    CallResult { id, text, files, is_error }
}

/// The files that `api` is given, and a note for each of the others.
fn attach(files: &[File], api: Api) -> (Vec<Attached<'_>>, Vec<String>) {
    let each = || files.iter().map(|file| file.attached(api));
    (each().filter_map(Result::ok).collect(), each().filter_map(Result::err).collect())
}

/// Every turn is bound to its API and model. Anthropic also binds its thinking to all that came before it.
struct Binding {
    seen: Context,
    covers_prefix: bool,
}

impl Binding {
    fn new(endpoint: &Endpoint) -> Self {
        let mut seen = Context::new(&SHA256);
        seen.update(json!([endpoint.api.name(), endpoint.name]).to_string().as_bytes());
        Self { seen, covers_prefix: endpoint.api == Api::Anthropic }
    }

    fn extend(&mut self, part: impl FnOnce() -> Value) {
        if self.covers_prefix {
            self.seen.update(part().to_string().as_bytes());
        }
    }

    fn add_files(&mut self, files: &[Attached<'_>]) {
        if self.covers_prefix {
            files.iter().for_each(|file| self.seen.update(file.base64.as_bytes()));
        }
    }

    fn digest(&self) -> String {
        hex::encode(self.seen.clone().finish())
    }
}
