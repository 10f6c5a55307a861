//! Cards and parked calls as protobuf messages. These are stored, so their encoding must not change.

use anyhow::Context;
use prost::Message;
use toolgate_proto::{self as pb, own_action::Ending};

use super::{
    HeldAction,
    card::{Card, Run},
};
use crate::records::Stream;

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub(super) struct StoredCall {
    #[prost(message, required, tag = "1")]
    action: pb::Action,
    #[prost(message, required, tag = "2")]
    card: pb::OwnAction,
    #[prost(bytes, tag = "3")]
    fingerprint: Vec<u8>,
    #[prost(enumeration = "pb::Stream", tag = "4")]
    stream: i32,
}

impl StoredCall {
    /// `card` takes the place of the action's own.
    pub(super) fn new(held: &HeldAction, card: &Card) -> Self {
        let (action, card) = (held.record.clone().into(), card.clone().into());
        Self { action, card, fingerprint: held.fingerprint.clone(), stream: held.stream.encode() }
    }
}

impl TryFrom<StoredCall> for HeldAction {
    type Error = anyhow::Error;

    fn try_from(StoredCall { action, card, fingerprint, stream }: StoredCall) -> anyhow::Result<Self> {
        let card = pb::OwnAction { user: action.user.clone(), ..card }.try_into()?;
        Ok(Self { record: action.try_into()?, stream: Stream::decode(stream)?, card, fingerprint })
    }
}

impl From<Card> for pb::OwnAction {
    fn from(card: Card) -> Self {
        let ending = card.ending.map(|ending| match ending {
            Ok(result) => Ending::Result(result.into()),
            Err(error) => Ending::Refusal(error.into()),
        });
        Self {
            id: card.id.to_string(),
            time: Some(card.time.into()),
            source: pb::Source::encode(card.source),
            user: card.user,
            session_id: card.session_id,
            tool: card.tool,
            title: card.title,
            status: pb::ActionStatus::encode(card.status),
            reason: card.reason.map_or(0, pb::Reason::encode),
            arguments_json: card.arguments_json,
            expire_time: card.expires.map(Into::into),
            client: card.client,
            approval_token: card.approval_token,
            ending,
            summary: card.summary,
            effects: card.effects,
            last_run: card.last_run.map(Into::into),
        }
    }
}

impl TryFrom<pb::OwnAction> for Card {
    type Error = anyhow::Error;

    fn try_from(card: pb::OwnAction) -> anyhow::Result<Self> {
        let ending = match card.ending {
            Some(Ending::Result(result)) => Some(Ok(result.into())),
            Some(Ending::Refusal(refusal)) => Some(Err(refusal.try_into()?)),
            None => None,
        };
        Ok(Self {
            id: card.id.parse()?,
            time: card.time.context("a card needs a time")?.try_into()?,
            source: pb::Source::decode(card.source)?,
            user: card.user,
            session_id: card.session_id,
            tool: card.tool,
            title: card.title,
            status: pb::ActionStatus::decode(card.status)?,
            reason: pb::Reason::decode_optional(card.reason)?,
            arguments_json: card.arguments_json,
            expires: card.expire_time.map(TryInto::try_into).transpose()?,
            client: card.client,
            approval_token: card.approval_token,
            ending,
            summary: card.summary,
            effects: card.effects,
            last_run: card.last_run.map(TryInto::try_into).transpose()?,
        })
    }
}

impl From<Run> for pb::LastRun {
    fn from(Run { time, status }: Run) -> Self {
        Self { time: Some(time.into()), status: pb::ActionStatus::encode(status) }
    }
}

impl TryFrom<pb::LastRun> for Run {
    type Error = anyhow::Error;

    fn try_from(pb::LastRun { time, status }: pb::LastRun) -> anyhow::Result<Self> {
        Ok(Self { time: time.context("a run needs a time")?.try_into()?, status: pb::ActionStatus::decode(status)? })
    }
}
