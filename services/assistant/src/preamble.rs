//! A chat's system prompt and tools. They are fixed at its first message, because some models bind their earlier
//! reasoning to them.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use prost::Message;
use toolgate_models::ToolSpec;
use toolgate_proto as pb;
use toolgate_serving::ids::sha256;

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
    titles: HashMap<String, String>,
    readers: HashSet<String>,
}

impl Preamble {
    pub(crate) fn write(person: &Person, tools: Vec<pb::Tool>) -> Vec<u8> {
        Stored { system: wording::system(&person.caller.user, &person.settings.instructions), tools }.encode_to_vec()
    }

    fn read(body: Vec<u8>) -> Result<Self, Fault> {
        let Stored { system, tools: listed } = Stored::decode(body.as_slice())?;
        let readers = listed.iter().filter(|tool| tool.read_only).map(|tool| tool.name.clone()).collect();
        let (mut tools, mut titles) = (Vec::new(), HashMap::new());
        for pb::Tool { name, title, description, input_schema_json, .. } in listed {
            titles.extend((!title.is_empty()).then(|| (name.clone(), title)));
            tools.push(ToolSpec { name, description, input_schema: serde_json::from_str(&input_schema_json)? });
        }
        Ok(Self { body, system, tools, titles, readers })
    }

    pub(crate) fn title_of(&self, tool: &str) -> String {
        self.titles.get(tool).map_or(tool, String::as_str).into()
    }

    pub(crate) fn only_reads(&self, tool: &str) -> bool {
        self.readers.contains(tool)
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
