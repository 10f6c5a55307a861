//! The index of one manifest's tools, in the order of its definitions.

use std::sync::{Arc, OnceLock};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use serde_json::{Value, json};
use toolgate_domain::Effect;
use toolgate_policy::{Definitions, Refusal};
use toolgate_search::{self as search, Index};

/// Built once, at the first search. A search that runs out of time leaves the build running for the next one.
#[derive(Default)]
pub(crate) struct SearchIndex(OnceLock<Shared<BoxFuture<'static, Option<Arc<Index>>>>>);

impl SearchIndex {
    pub(super) async fn of(&self, definitions: &Arc<Definitions>) -> Result<Arc<Index>, Refusal> {
        let building = self.0.get_or_init(|| {
            let definitions = definitions.clone();
            tokio::task::spawn_blocking(move || Arc::new(build(&definitions))).map(Result::ok).boxed().shared()
        });
        building.clone().await.ok_or(Refusal::Unavailable("search"))
    }
}

fn build(definitions: &Definitions) -> Index {
    let tools = definitions.tools.values().map(|tool| search::Tool {
        name: &tool.name,
        title: &tool.title,
        domain: &tool.domain,
        description: &tool.description,
        effect: match tool.effect {
            Effect::Read => search::Effect::Read,
            Effect::Write | Effect::Publish | Effect::Bulk | Effect::Approve => search::Effect::Change,
            Effect::Delete => search::Effect::Delete,
        },
        // The examples in a built-in tool's arguments would match requests that are meant for the app.
        input: if tool.is_built_in() { &Value::Null } else { &tool.input },
    });
    Index::new(tools, &json!(definitions.shared_schemas()))
}
