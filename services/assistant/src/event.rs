//! What a run streams to its client, and its protobuf form.

use toolgate_ids::MessageId;
use toolgate_proto::{self as pb, run_response};

use crate::{
    failure::Failure,
    peers::RateLimited,
    store::Unfinished,
    transcript::{Call, CallResult, Card},
};

pub(crate) enum Event {
    Started,
    RateLimited(RateLimited),
    Text { message_id: MessageId, text: String },
    ToolCall(Call),
    ToolResult(CallResult),
    Card(Box<Card>),
    Finished { waiting: Vec<Card> },
    Failed(Failure),
}

impl From<Event> for pb::RunResponse {
    fn from(event: Event) -> Self {
        use run_response::Event as Wire;
        let event = match event {
            Event::Started => Wire::Started(pb::RunStarted {}),
            Event::RateLimited(RateLimited { message, retry_after_ms }) => Wire::RateLimited(pb::Refusal {
                reason: pb::Reason::RateLimited.into(),
                message,
                retry_after_ms,
                ..Default::default()
            }),
            Event::Text { message_id, text } => Wire::Text(pb::TextDelta { message_id: message_id.to_string(), text }),
            Event::ToolCall(call) => Wire::ToolCall(call.into()),
            Event::ToolResult(result) => Wire::ToolResult(result.into()),
            Event::Card(card) => Wire::Card((*card).into()),
            Event::Finished { waiting } => {
                Wire::Finished(pb::RunFinished { waiting: waiting.into_iter().map(Into::into).collect() })
            }
            Event::Failed(failure) => Wire::Failed(Unfinished::from(&failure).into()),
        };
        Self { event: Some(event) }
    }
}
