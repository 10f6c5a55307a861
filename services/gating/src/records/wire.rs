//! A record as a protobuf message, which is how audit takes it and how a parked call stores it.

use std::str::FromStr;

use anyhow::Context;
use tokio::time::Instant;
use toolgate_proto as pb;

use super::record::{Event, Provenance, Record, Stream};

impl From<Record> for pb::Action {
    fn from(record: Record) -> Self {
        let Provenance { source, token, client, session_id, trace_id } = record.provenance;
        Self {
            id: record.id.to_string(),
            time: Some(record.time.into()),
            source: pb::Source::encode(source),
            workspace: record.workspace,
            user: record.user,
            token_id: token.map(|token| token.to_string()).unwrap_or_default(),
            session_id,
            tool: record.tool,
            risk: record.risk.map_or(0, pb::Risk::encode),
            status: pb::ActionStatus::encode(record.status),
            reason: record.reason.map_or(0, pb::Reason::encode),
            argument_names: record.argument_names,
            arguments_digest: record.arguments_digest,
            arguments_json: record.arguments_json,
            approved_by: record.approved_by,
            result_summary: record.result_summary,
            record_count: record.record_count,
            duration_ms: record.duration_ms,
            trace_id,
            count: record.count,
            preview_id: record.preview.map(|preview| preview.to_string()).unwrap_or_default(),
            client,
            target: record.target,
            effect: record.effect.map_or(0, pb::Effect::encode),
            approvers: record.approvers,
            lapsed_approvers: record.lapsed_approvers,
            asked_groups: record.asked_groups,
            skipped_by: record.skipped_by,
            notifies: record.notifies,
        }
    }
}

impl TryFrom<pb::Action> for Record {
    type Error = anyhow::Error;

    fn try_from(action: pb::Action) -> anyhow::Result<Self> {
        let provenance = Provenance {
            source: pb::Source::decode(action.source)?,
            token: optional(&action.token_id)?,
            client: action.client,
            session_id: action.session_id,
            trace_id: action.trace_id,
        };
        Ok(Self {
            id: action.id.parse()?,
            time: action.time.context("an action needs a time")?.try_into()?,
            workspace: action.workspace,
            user: action.user,
            provenance,
            tool: action.tool,
            status: pb::ActionStatus::decode(action.status)?,
            reason: pb::Reason::decode_optional(action.reason)?,
            arguments_digest: action.arguments_digest,
            risk: pb::Risk::decode_optional(action.risk)?,
            argument_names: action.argument_names,
            arguments_json: action.arguments_json,
            approved_by: action.approved_by,
            preview: optional(&action.preview_id)?,
            result_summary: action.result_summary,
            record_count: action.record_count,
            duration_ms: action.duration_ms,
            count: action.count,
            target: action.target,
            effect: pb::Effect::decode_optional(action.effect)?,
            approvers: action.approvers,
            lapsed_approvers: action.lapsed_approvers,
            asked_groups: action.asked_groups,
            skipped_by: action.skipped_by,
            notifies: action.notifies,
            started: Instant::now(),
            follows: None,
        })
    }
}

impl TryFrom<pb::Event> for Event {
    type Error = anyhow::Error;

    fn try_from(event: pb::Event) -> anyhow::Result<Self> {
        Ok(Self {
            stream: Stream::decode(event.stream)?,
            sequence: event.sequence,
            time: event.time.context("an event needs a time")?.try_into()?,
            record: event.action.unwrap_or_default().try_into()?,
        })
    }
}

fn optional<Id: FromStr>(id: &str) -> Result<Option<Id>, Id::Err> {
    (!id.is_empty()).then(|| id.parse()).transpose()
}

impl Stream {
    pub(crate) fn encode(self) -> i32 {
        match self {
            Self::Changes => pb::Stream::Changes.into(),
            Self::Others => pb::Stream::Others.into(),
        }
    }

    pub(crate) fn decode(number: i32) -> anyhow::Result<Self> {
        match pb::Stream::try_from(number)? {
            pb::Stream::Changes => Ok(Self::Changes),
            pb::Stream::Others => Ok(Self::Others),
            pb::Stream::Unspecified => anyhow::bail!("an event needs a stream"),
        }
    }
}
