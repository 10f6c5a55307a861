//! A message in the outbox, and its stored form: the name of audit's method, and the request as protobuf.

use std::time::SystemTime;

use anyhow::{Context, bail};
use prost::Message as _;
use serde_json::Value;
use sqlx::AnyConnection;
use toolgate_clock::whole_ms;
use toolgate_ids::{ActionId, OutboxId};
use toolgate_manifest::AuditSettings;
use toolgate_proto::{Action, ActionStatus, AppendRequest, SetRetentionRequest, Source, Stream, Transition};

const APPEND: &str = "Append";
const SET_RETENTION: &str = "SetRetention";

pub(crate) struct OutboxMessage {
    pub id: OutboxId,
    pub request: AuditRequest,
}

pub(crate) enum AuditRequest {
    Append(Box<AppendRequest>),
    SetRetention(SetRetentionRequest),
}

impl AuditRequest {
    pub(crate) fn set_retention(workspace: &str, audit: &AuditSettings, revision: u64) -> Self {
        let (keep, keep_for_ms) = (audit.keep, Some(whole_ms(audit.keep_for)));
        Self::SetRetention(SetRetentionRequest { workspace: workspace.to_owned(), keep, revision, keep_for_ms })
    }
}

impl OutboxMessage {
    pub(crate) fn new(now: SystemTime, request: AuditRequest) -> Self {
        Self { id: OutboxId::new(now), request }
    }

    pub(crate) async fn store(&self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        let (method, request) = match &self.request {
            AuditRequest::Append(request) => (APPEND, request.encode_to_vec()),
            AuditRequest::SetRetention(request) => (SET_RETENTION, request.encode_to_vec()),
        };
        let insert = sqlx::query("INSERT INTO outbox (id, method, request) VALUES ($1, $2, $3)");
        insert.bind(self.id.to_string()).bind(method).bind(request).execute(connection).await.map(drop)
    }

    pub(super) fn from_row((id, method, request): &(String, String, Vec<u8>)) -> anyhow::Result<Self> {
        let request = match method.as_str() {
            APPEND => AuditRequest::Append(Box::new(AppendRequest::decode(request.as_slice())?)),
            SET_RETENTION => AuditRequest::SetRetention(SetRetentionRequest::decode(request.as_slice())?),
            _ => bail!("{id} in the outbox is for an unknown method, {method}"),
        };
        Ok(Self { id: id.parse().with_context(|| format!("{id} in the outbox is not an id"))?, request })
    }
}

/// The audit record of a change of type `kind`, such as `user.add`.
pub(crate) fn admin_record(
    now: SystemTime,
    stream: Stream,
    workspace: &str,
    user: &str,
    kind: &str,
    details: Value,
) -> AuditRequest {
    let action = Action {
        id: ActionId::new(now).to_string(),
        time: Some(now.into()),
        source: Source::Admin.into(),
        workspace: workspace.to_owned(),
        user: user.to_owned(),
        tool: kind.to_owned(),
        status: ActionStatus::AutoRun.into(),
        argument_names: details.as_object().into_iter().flat_map(|object| object.keys().cloned()).collect(),
        arguments_json: details.to_string(),
        ..Action::default()
    };
    AuditRequest::Append(Box::new(AppendRequest {
        action: Some(action),
        stream: stream.into(),
        transition: Transition::WholeIfNew.into(),
        ..AppendRequest::default()
    }))
}
