//! A chat's system prompt and tools. They are fixed at its first message, because some models bind their earlier
//! reasoning to them.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use prost::Message;
use toolgate_ids::sha256;
use toolgate_models::{ToolCall, ToolSpec};
use toolgate_proto as pb;

use crate::{person::Person, store::Fault, wording};

#[derive(Message)]
#[prost(skip_debug)]
struct Stored {
    #[prost(string, tag = "1")]
    system: String,
    #[prost(message, repeated, tag = "2")]
    tools: Vec<pb::Tool>,
}

pub(crate) struct Preamble {
    /// The form in which it is stored.
    pub body: Vec<u8>,
    pub system: String,
    pub tools: Vec<ToolSpec>,
    labels: HashMap<String, Label>,
}

/// What the person is shown of a call.
#[derive(Clone, Default)]
pub(crate) struct Label {
    pub title: String,
    pub read_only: bool,
    /// Whether the tool calls another, which its `name` argument names.
    wraps: bool,
}

impl From<&pb::Tool> for Label {
    fn from(tool: &pb::Tool) -> Self {
        let title = if tool.title.is_empty() { &tool.name } else { &tool.title };
        Self { title: title.clone(), read_only: tool.read_only, wraps: tool.wraps }
    }
}

impl Preamble {
    pub(crate) fn write(person: &Person, tools: Vec<pb::Tool>) -> Vec<u8> {
        Stored { system: wording::system(&person.caller.user, &person.settings.instructions), tools }.encode_to_vec()
    }

    fn read(body: Vec<u8>) -> Result<Self, Fault> {
        let Stored { system, tools: listed } = Stored::decode(body.as_slice())?;
        let labels = listed.iter().map(|tool| (tool.name.clone(), tool.into())).collect();
        let mut tools = Vec::new();
        for pb::Tool { name, description, input_schema_json, .. } in listed {
            tools.push(ToolSpec { name, description, input_schema: serde_json::from_str(&input_schema_json)? });
        }
        Ok(Self { body, system, tools, labels })
    }

    /// The tool that a call is meant for, unless this chat lists it.
    pub(crate) fn unlisted_target(&self, call: &ToolCall) -> Option<String> {
        match self.labels.get(&call.name) {
            None => Some(call.name.clone()),
            Some(Label { wraps: false, .. }) => None,
            Some(_) => {
                Some(serde_json::from_str::<serde_json::Value>(&call.arguments).ok()?.get("name")?.as_str()?.into())
            }
        }
    }

    pub(crate) fn label(&self, tool: &str) -> Label {
        self.labels.get(tool).cloned().unwrap_or_else(|| Label { title: tool.into(), ..Label::default() })
    }
}

/// Runs with equal preambles share one, since parsed schemas would be most of a run's memory.
#[derive(Default)]
pub(crate) struct Preambles(Mutex<HashMap<[u8; 32], Weak<Preamble>>>);

impl Preambles {
    pub(crate) fn share(&self, body: Vec<u8>) -> Result<Arc<Preamble>, Fault> {
        let digest = sha256(&body);
        if let Some(shared) = self.0.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(shared);
        }
        let preamble = Arc::new(Preamble::read(body)?);
        let mut known = self.0.lock();
        known.retain(|_, preamble| preamble.strong_count() > 0);
        known.insert(digest, Arc::downgrade(&preamble));
        Ok(preamble)
    }
}
