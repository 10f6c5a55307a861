//! Cards and parked calls as protobuf messages. These are stored, so their encoding must not change.

use std::collections::BTreeMap;

use anyhow::Context;
use prost::Message;
use toolgate_policy::{Previewed, Question, Quorum, target::Pins};
use toolgate_proto::{self as pb, own_action::Ending};

use super::{
    HeldAction,
    card::{Card, Run},
    shown::Shown,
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
    #[prost(btree_map = "string, bytes", tag = "5")]
    pins: BTreeMap<String, Vec<u8>>,
    #[prost(string, repeated, tag = "6")]
    excluded: Vec<String>,
    #[prost(bool, tag = "7")]
    excludes_admins: bool,
    #[prost(message, optional, tag = "8")]
    apart: Option<Apart>,
}

/// Says that the card only describes the arguments.
#[derive(Clone, PartialEq, Message)]
struct Apart {
    #[prost(uint64, tag = "1")]
    bytes: u64,
    #[prost(uint32, optional, tag = "2")]
    place: Option<u32>,
    /// It is here alone, so that a release which would run the card's arguments refuses the call.
    #[prost(bytes, tag = "3")]
    fingerprint: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub(super) struct StoredPreview {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(btree_map = "string, bytes", tag = "2")]
    pins: BTreeMap<String, Vec<u8>>,
}

impl From<&HeldAction> for StoredPreview {
    fn from(held: &HeldAction) -> Self {
        Self { id: held.record.id.to_string(), pins: held.pins.0.clone() }
    }
}

impl TryFrom<StoredPreview> for Previewed {
    type Error = anyhow::Error;

    fn try_from(StoredPreview { id, pins }: StoredPreview) -> anyhow::Result<Self> {
        Ok(Self { action: id.parse()?, pins: Some(Pins(pins)) })
    }
}

impl StoredCall {
    /// `card` takes the place of the action's own.
    pub(super) fn new(held: &HeldAction, card: &Card) -> Self {
        let mut fingerprint = held.fingerprint.clone();
        let apart = (held.bytes_apart > 0).then(|| Apart {
            bytes: held.bytes_apart as u64,
            place: held.place,
            fingerprint: std::mem::take(&mut fingerprint),
        });
        Self {
            action: held.record.clone().into(),
            card: card.clone().into(),
            fingerprint,
            apart,
            stream: held.stream.encode(),
            pins: held.pins.0.clone(),
            excluded: held.quorum.excluded.clone(),
            excludes_admins: held.quorum.excludes_admins,
        }
    }
}

impl TryFrom<StoredCall> for HeldAction {
    type Error = anyhow::Error;

    fn try_from(stored: StoredCall) -> anyhow::Result<Self> {
        let StoredCall { action, card, fingerprint, stream, pins, excluded, excludes_admins, apart } = stored;
        let Apart { bytes, place, fingerprint } = apart.unwrap_or(Apart { fingerprint, ..Apart::default() });
        let card: Card = pb::OwnAction { user: action.user.clone(), ..card }.try_into()?;
        let quorum = Quorum { excluded, excludes_admins, ..Quorum::new(&action.user, card.questions.clone()) };
        Ok(Self {
            record: action.try_into()?,
            stream: Stream::decode(stream)?,
            card,
            fingerprint,
            pins: Pins(pins),
            quorum,
            bytes_apart: bytes.try_into()?,
            place,
        })
    }
}

impl From<Card> for pb::OwnAction {
    fn from(card: Card) -> Self {
        let ending = card.ending.map(|ending| match ending {
            Ok(result) => Ending::Result(result.into()),
            Err(error) => Ending::Refusal(error.into()),
        });
        let Shown { description, app, request, target, dry_run_json, dry_run_failures } = card.shown;
        let question =
            |Question { group, count, because }| pb::Question { group: group.unwrap_or_default(), count, because };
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
            files: card.files,
            expire_time: card.expires.map(Into::into),
            client: card.client,
            approval_token: card.approval_token,
            ending,
            summary: card.summary,
            effects: card.effects,
            last_run: card.last_run.map(Into::into),
            description,
            app,
            request,
            target,
            dry_run_json,
            dry_run_failures,
            questions: card.questions.into_iter().map(question).collect(),
            approvers: card.approvers,
            lapsed_approvers: card.lapsed_approvers,
            skipped_by: card.skipped_by,
            can_approve: card.can_approve,
            is_own: card.is_own,
            effect: card.effect.map_or(0, pb::Effect::encode),
            path: card.path,
            failed_items: card.failed_items,
            caution: card.caution,
            is_untrusted: card.is_untrusted,
            obstacle: card.obstacle.map(Into::into),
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
        let pb::OwnAction { description, app, request, target, dry_run_json, dry_run_failures, .. } = card;
        let question = |pb::Question { group, count, because }| Question {
            group: Some(group).filter(|group| !group.is_empty()),
            count,
            because,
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
            files: card.files,
            expires: card.expire_time.map(TryInto::try_into).transpose()?,
            client: card.client,
            approval_token: card.approval_token,
            ending,
            summary: card.summary,
            effects: card.effects,
            last_run: card.last_run.map(TryInto::try_into).transpose()?,
            shown: Shown { description, app, request, target, dry_run_json, dry_run_failures },
            questions: card.questions.into_iter().map(question).collect(),
            approvers: card.approvers,
            lapsed_approvers: card.lapsed_approvers,
            skipped_by: card.skipped_by,
            can_approve: card.can_approve,
            is_own: card.is_own,
            effect: pb::Effect::decode_optional(card.effect)?,
            path: card.path,
            failed_items: card.failed_items,
            caution: card.caution,
            is_untrusted: card.is_untrusted,
            obstacle: None,
            parked_by: None,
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
