//! Compares the tools that a server lists with the manifest's pins.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use toolgate_limits::parsed_size;
use toolgate_manifest::{
    MAX_PARSED_ANSWER_BYTES, ResultShape,
    mcp::{self, ServerTool, pin},
};
use toolgate_policy::{Definitions, Refusal, Tool, text::cut_short};

use super::{listing::name_of, protocol::Mirrored};
use crate::results::{Filter, in_turn, json_items};

const MOST_DIFFERENCE_CHARACTERS: usize = 2000;

pub(super) struct Pins {
    definitions: Arc<Definitions>,
    upstream: String,
    /// By the server's name. Two of the manifest's tools may pin one of the server's differently.
    by_name: HashMap<String, Vec<Pinned>>,
    count: usize,
}

struct Pinned {
    pin: String,
    /// Its place among a listing's standings.
    index: usize,
    /// The manifest's name for it.
    tool: String,
    /// These follow from the pin, so they are the same for every user.
    mirrored: OnceLock<Vec<Mirrored>>,
    /// Kept so that users who meet the same difference hold one copy of it.
    last_difference: Mutex<Arc<str>>,
}

#[derive(Clone)]
pub(super) enum Standing {
    Missing,
    Same,
    Changed(Arc<str>),
}

impl Pins {
    pub fn new(definitions: &Arc<Definitions>, upstream: &str) -> Self {
        let (mut by_name, mut count) = (HashMap::<_, Vec<Pinned>>::new(), 0);
        for tool in definitions.tools.values() {
            let route = tool.route().filter(|route| route.upstream.name == upstream);
            let Some(ServerTool { name, pin }) = route.and_then(|route| route.server_tool()).cloned() else { continue };
            let pinned = by_name.entry(name).or_default();
            if pinned.iter().all(|other| other.pin != pin) {
                let (mirrored, last_difference) = Default::default();
                pinned.push(Pinned { pin, index: count, tool: tool.name.clone(), mirrored, last_difference });
                count += 1;
            }
        }
        Self { definitions: definitions.clone(), upstream: upstream.into(), by_name, count }
    }

    pub fn none_listed(&self) -> Vec<Standing> {
        vec![Standing::Missing; self.count]
    }

    /// Returns the arguments that a call also sends in headers.
    pub fn check(&self, tool: &ServerTool, standings: &[Standing]) -> Result<&[Mirrored], Refusal> {
        let pinned = self.by_name.get(&tool.name).into_iter().flatten().find(|pinned| pinned.pin == tool.pin);
        match pinned.and_then(|pinned| Some((pinned, standings.get(pinned.index)?))) {
            Some((pinned, Standing::Same)) => Ok(pinned.mirrored.get().map_or(&[], Vec::as_slice)),
            Some((_, Standing::Changed(difference))) => {
                Err(Refusal::PinMismatch { tool: tool.name.clone(), difference: difference.clone() })
            }
            Some((_, Standing::Missing)) | None => Err(Refusal::NotOffered(tool.name.clone())),
        }
    }

    /// `page` is a JSON list of tools. A name that is listed twice has to fit its pin both times.
    pub fn compare(&self, page: &str, mut standings: Vec<Standing>, secret: Option<&SecretString>) -> Vec<Standing> {
        for json in json_items(page) {
            let Some(pins) = name_of(json).and_then(|name| self.by_name.get(&name)) else { continue };
            in_turn(json, || {
                let fits_in_memory = parsed_size(json.as_bytes()) <= MAX_PARSED_ANSWER_BYTES;
                let definition = fits_in_memory.then(|| json.parse().ok()).flatten().unwrap_or(Value::Null);
                let listed_pin = pin(&definition);
                for pinned in pins {
                    let open = standings.get_mut(pinned.index).filter(|it| !matches!(it, Standing::Changed(_)));
                    let Some(standing) = open else { continue };
                    *standing = if pinned.pin == listed_pin {
                        pinned.mirrored.get_or_init(|| Mirrored::all_in(&definition));
                        Standing::Same
                    } else {
                        Standing::Changed(self.difference(pinned, &definition, secret))
                    };
                }
            });
        }
        standings
    }

    fn difference(&self, pinned: &Pinned, definition: &Value, secret: Option<&SecretString>) -> Arc<str> {
        let (reviewed, shape) = (self.definitions.tools.get(&pinned.tool), ResultShape::default());
        let filter = Filter::new(&shape, secret.map(ExposeSecret::expose_secret));
        let words = reviewed.map(|tool| in_words(tool, &pinned.pin, definition, &filter)).unwrap_or_default();
        let mut last = pinned.last_difference.lock();
        if last.is_empty() {
            let (upstream, tool) = (&self.upstream, &pinned.tool);
            tracing::warn!(upstream, tool, "an MCP server's tool no longer fits its pin; the log has the difference");
        }
        if **last != words {
            *last = words.into();
        }
        last.clone()
    }
}

/// For an administrator to read in the log.
fn in_words(tool: &Tool, pin: &str, listed: &Value, filter: &Filter<'_>) -> String {
    let (other, before) = match tool.reviewed.as_deref().and_then(|copy| mcp::reviewed(copy, pin)) {
        Some(reviewed) => ("the one that was reviewed", reviewed),
        None => (
            "its pin, of which the manifest has no copy. Against the manifest's description and input",
            json!({ "name": listed.get("name"), "description": tool.description, "inputSchema": tool.input }),
        ),
    };
    let lines = mcp::differences(&before, listed, &|text| filter.words(text)).join("; ");
    cut_short(&format!("the server's tool differs from {other}: {lines}."), MOST_DIFFERENCE_CHARACTERS)
}
