//! A chat's system prompt and tools. They are fixed at its first message, because some models bind their earlier
//! reasoning to them.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use prost::Message;
use toolgate_ids::sha256;
use toolgate_models::{ToolCall, ToolSpec};
use toolgate_proto as pb;

use crate::{store::StoreError, transcript::Label};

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
    /// The tools that call another, which their `name` argument names.
    wrappers: HashSet<String>,
}

impl From<&pb::Tool> for Label {
    fn from(tool: &pb::Tool) -> Self {
        let title = if tool.title.is_empty() { &tool.name } else { &tool.title };
        Self { title: title.clone(), read_only: tool.read_only }
    }
}

impl Preamble {
    pub(crate) fn encode(system: String, tools: Vec<pb::Tool>) -> Vec<u8> {
        Stored { system, tools }.encode_to_vec()
    }

    fn decode(body: Vec<u8>) -> Result<Self, StoreError> {
        let Stored { system, tools: listed } = Stored::decode(body.as_slice())?;
        let labels = listed.iter().map(|tool| (tool.name.clone(), tool.into())).collect();
        let wrappers = listed.iter().filter(|tool| tool.wraps).map(|tool| tool.name.clone()).collect();
        let mut tools = Vec::new();
        for pb::Tool { name, description, input_schema_json, .. } in listed {
            tools.push(ToolSpec { name, description, input_schema: serde_json::from_str(&input_schema_json)? });
        }
        Ok(Self { body, system, tools, labels, wrappers })
    }

    /// The name of the tool that a call is meant for, if the preamble has no label for it.
    pub(crate) fn unlisted_target(&self, call: &ToolCall) -> Option<String> {
        match self.labels.get(&call.name) {
            None => Some(call.name.clone()),
            Some(_) if !self.wrappers.contains(&call.name) => None,
            Some(_) => {
                Some(serde_json::from_str::<serde_json::Value>(&call.arguments).ok()?.get("name")?.as_str()?.into())
            }
        }
    }

    pub(crate) fn label(&self, tool: &str) -> Label {
        self.labels.get(tool).cloned().unwrap_or_else(|| Label { title: tool.into(), read_only: false })
    }
}

/// Runs with equal preambles share one, since parsed schemas would be most of a run's memory.
#[derive(Default)]
pub(crate) struct Preambles(Mutex<HashMap<[u8; 32], Weak<Preamble>>>);

impl Preambles {
    pub(crate) fn share(&self, body: Vec<u8>) -> Result<Arc<Preamble>, StoreError> {
        let digest = sha256(&body);
        if let Some(shared) = self.0.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(shared);
        }
        let preamble = Arc::new(Preamble::decode(body)?);
        let mut known = self.0.lock();
        known.retain(|_, preamble| preamble.strong_count() > 0);
        known.insert(digest, Arc::downgrade(&preamble));
        Ok(preamble)
    }
}
