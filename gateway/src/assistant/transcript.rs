//! A chat as AG-UI messages, and its cards as they stand now.

use axum::{Extension, Json};
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use tonic::{Code, Status};
use toolgate_proto::{self as pb, ActionStatus, transcript_entry::Entry};

use super::{
    card::Card,
    error::ApiError,
    events::{Failure, call_metadata, result_metadata},
    input::Id,
    person::Person,
};

const LOOKUPS_AT_ONCE: usize = 8;

#[derive(Serialize)]
pub struct Transcript {
    messages: Vec<Value>,
    cards: Vec<Card>,
    /// Where the model was told how a card ended, so that its reply can be shown with that card.
    endings: Vec<Value>,
    running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unfinished: Option<Failure>,
}

pub async fn read(person: Extension<Person>, Id(session_id): Id) -> Result<Json<Transcript>, ApiError> {
    let request = person.credential.request(pb::GetTranscriptRequest { session_id });
    let pb::GetTranscriptResponse { entries, running, unfinished } =
        person.assistant.get_transcript(request).await?.into_inner();
    let (mut messages, mut cards, mut endings) = (Vec::new(), IndexMap::new(), Vec::new());
    for entry in entries.into_iter().filter_map(|entry| entry.entry) {
        match entry {
            Entry::User(user) => messages.push(json!({ "id": user.id, "role": "user", "content": user.text })),
            Entry::Model(turn) => messages.push(model_message(turn)),
            Entry::ToolResult(result) => messages.push(tool_message(&result)),
            Entry::Card(card) => {
                let ended = card.action.as_ref().filter(|action| action.status() != ActionStatus::Pending);
                endings.extend(ended.map(|action| json!({ "actionId": action.id, "position": messages.len() })));
                cards.insert(card.action.as_ref().map(|action| action.id.clone()), card);
            }
        }
    }
    let cards = stream::iter(cards.into_values()).map(|card| refresh_card(&person, card));
    let cards = cards.buffered(LOOKUPS_AT_ONCE).try_collect().await?;
    Ok(Json(Transcript { messages, cards, endings, running, unfinished: unfinished.map(Failure::from) }))
}

fn model_message(turn: pb::ModelMessage) -> Value {
    let calls = turn.calls.iter().map(|call| {
        let function = json!({ "name": call.name, "arguments": call.arguments_json });
        json!({ "id": call.id, "type": "function", "function": function, "metadata": call_metadata(call) })
    });
    json!({
        "id": turn.id,
        "role": "assistant",
        "content": turn.text,
        "toolCalls": calls.collect::<Value>(),
        "metadata": { "unfinished": turn.unfinished },
    })
}

fn tool_message(result: &pb::ChatToolResult) -> Value {
    json!({
        "id": result.message_id,
        "role": "tool",
        "toolCallId": result.call_id,
        "content": result.text,
        "metadata": result_metadata(result),
    })
}

/// A card can be decided or expire outside its chat, which learns of that only in its next run.
async fn refresh_card(person: &Person, mut card: pb::Card) -> Result<Card, Status> {
    if let Some(action) = &mut card.action
        && matches!(action.status(), ActionStatus::Pending | ActionStatus::Running)
    {
        let request = person.credential.request(pb::GetOwnActionRequest { id: action.id.clone() });
        match person.gating.get_own_action(request).await {
            Ok(found) => action.update(found.into_inner().action.unwrap_or_default()),
            // The action has ended, and has since been trimmed from the log.
            Err(status) if status.code() == Code::NotFound => action.set_status(ActionStatus::Unknown),
            Err(status) => return Err(status),
        }
    }
    Ok(card.into())
}
