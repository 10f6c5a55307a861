//! A transcript's entries as protobuf messages, which is how they are both stored and sent to a client.

use toolgate_ids::BadId;
use toolgate_proto::{self as pb, transcript_entry};

use super::{Answer, Call, CallId, CallResult, Card, Label, ModelMessage, Shown, UserMessage};

/// A stored entry with an id or a status that this version cannot read.
#[derive(Debug)]
pub(crate) struct UnreadableEntry;

impl From<BadId> for UnreadableEntry {
    fn from(_: BadId) -> Self {
        Self
    }
}

impl From<Shown> for transcript_entry::Entry {
    fn from(shown: Shown) -> Self {
        match shown {
            Shown::User(UserMessage { id, text }) => Self::User(pb::UserMessage { id, text }),
            Shown::Model(ModelMessage { id, text, calls, unfinished }) => Self::Model(pb::ModelMessage {
                id: id.to_string(),
                text,
                calls: calls.into_iter().map(Into::into).collect(),
                unfinished,
            }),
            Shown::ToolResult(result) => Self::ToolResult(result.into()),
            Shown::Card(card) => Self::Card((*card).into()),
        }
    }
}

impl From<Call> for pb::ChatToolCall {
    fn from(Call { id, message_id, name, arguments_json, label: Label { title, read_only } }: Call) -> Self {
        Self { id: id.0, message_id: message_id.to_string(), name, title, arguments_json, read_only }
    }
}

impl From<CallResult> for pb::ChatToolResult {
    fn from(CallResult { call_id: CallId(call_id), answer }: CallResult) -> Self {
        Self {
            message_id: format!("{call_id}_result"),
            call_id,
            text: answer.text,
            is_error: answer.is_error,
            reason: answer.reason.map_or(pb::Reason::Unspecified, Into::into).into(),
            action_id: answer.action_id.map(|id| id.to_string()).unwrap_or_default(),
            notes: answer.notes,
            items: answer.items,
            untrusted_tool: answer.untrusted_tool,
        }
    }
}

impl From<Card> for pb::Card {
    fn from(Card { call_id, action }: Card) -> Self {
        Self { call_id: call_id.0, action: Some(action.into()) }
    }
}

impl TryFrom<transcript_entry::Entry> for Shown {
    type Error = UnreadableEntry;

    fn try_from(entry: transcript_entry::Entry) -> Result<Self, UnreadableEntry> {
        use transcript_entry::Entry;
        Ok(match entry {
            Entry::User(pb::UserMessage { id, text }) => Self::User(UserMessage { id, text }),
            Entry::Model(pb::ModelMessage { id, text, calls, unfinished }) => {
                let calls = calls.into_iter().map(Call::try_from).collect::<Result<_, _>>()?;
                Self::Model(ModelMessage { id: id.parse()?, text, calls, unfinished })
            }
            Entry::ToolResult(pb::ChatToolResult {
                call_id,
                text,
                is_error,
                reason,
                action_id,
                notes,
                items,
                untrusted_tool,
                ..
            }) => {
                // A run decides nothing by a stored reason, so one that a newer version wrote must not close the chat.
                let reason = pb::Reason::decode(reason).ok();
                let action_id = (!action_id.is_empty()).then(|| action_id.parse()).transpose()?;
                Self::ToolResult(CallResult {
                    call_id: CallId(call_id),
                    answer: Answer {
                        text,
                        is_error,
                        reason,
                        action_id,
                        notes,
                        items,
                        untrusted_tool,
                        files: Vec::new(),
                    },
                })
            }
            Entry::Card(pb::Card { call_id, action }) => {
                let action = action.and_then(|action| action.try_into().ok()).ok_or(UnreadableEntry)?;
                Self::Card(Box::new(Card { call_id: CallId(call_id), action }))
            }
        })
    }
}

impl TryFrom<pb::ChatToolCall> for Call {
    type Error = BadId;

    fn try_from(call: pb::ChatToolCall) -> Result<Self, BadId> {
        let pb::ChatToolCall { id, message_id, name, title, arguments_json, read_only } = call;
        Ok(Self {
            id: CallId(id),
            message_id: message_id.parse()?,
            name,
            arguments_json,
            label: Label { title, read_only },
        })
    }
}

#[cfg(test)]
mod tests {
    use transcript_entry::Entry;

    use super::*;

    const MESSAGE: &str = "msg_01a2b3c4d5e67000800000000000000a";
    const ACTION: &str = "act_01a2b3c4d5e67000800000000000000b";

    fn card(id: &str, status: i32, approval_token: &str) -> Entry {
        let (id, approval_token) = (id.into(), approval_token.into());
        let action =
            pb::OwnAction { id, status, approval_token, summary: "Publish page 3".into(), ..Default::default() };
        Entry::Card(pb::Card { call_id: format!("{MESSAGE}_call0"), action: Some(action) })
    }

    fn rewritten(entry: Entry) -> Option<Entry> {
        Shown::try_from(entry).ok().map(Entry::from)
    }

    #[test]
    fn every_kind_of_entry_is_written_as_it_was_read() {
        let call = pb::ChatToolCall {
            id: format!("{MESSAGE}_call0"),
            message_id: MESSAGE.into(),
            name: "get_page".into(),
            title: "Read a page".into(),
            arguments_json: "{}".into(),
            read_only: true,
        };
        let success = pb::ChatToolResult {
            message_id: format!("{MESSAGE}_call0_result"),
            call_id: call.id.clone(),
            text: "[]".into(),
            untrusted_tool: "get_page".into(),
            notes: vec!["One item failed.".into()],
            items: vec![pb::ItemOutcome { name: "7".into(), failed: true, message: "It is locked.".into() }],
            ..Default::default()
        };
        let refusal = pb::ChatToolResult {
            is_error: true,
            reason: pb::Reason::Rule.into(),
            action_id: ACTION.into(),
            ..success.clone()
        };
        for entry in [
            Entry::User(pb::UserMessage { id: "the client's own".into(), text: "Hello".into() }),
            Entry::Model(pb::ModelMessage {
                id: MESSAGE.into(),
                text: "One moment".into(),
                calls: vec![call],
                unfinished: true,
            }),
            Entry::ToolResult(success),
            Entry::ToolResult(refusal),
            card(ACTION, pb::ActionStatus::Pending.into(), ""),
        ] {
            assert_eq!(rewritten(entry.clone()), Some(entry));
        }
    }

    #[test]
    fn a_card_loses_its_approval_token_and_needs_a_known_status_and_an_id() {
        let pending = pb::ActionStatus::Pending.into();
        assert_eq!(rewritten(card(ACTION, pending, "tga_secret")), Some(card(ACTION, pending, "")));
        for unreadable in [card(ACTION, 0, ""), card(ACTION, 99, ""), card(MESSAGE, pending, "")] {
            assert_eq!(rewritten(unreadable), None);
        }
    }
}
