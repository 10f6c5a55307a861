//! Fills a server's log through audit's own `Append`, with a month of calls by many users to many tools.

use std::time::{Duration, Instant, SystemTime};

use futures::{StreamExt, TryStreamExt, stream};
use toolgate_ids::ActionId;
use toolgate_proto::{
    Action, ActionStatus, AppendRequest, Effect, ListActionsRequest, Reason, Risk, Source, Stream, Transition,
    audit_service_client::AuditServiceClient,
};

use crate::server::Server;

/// The time that the calls cover, all of which lies within the chart's longest period.
const SPAN: Duration = Duration::from_secs(29 * 24 * 60 * 60);
const IN_FLIGHT: usize = 1024;
const READ: (Stream, ActionStatus, Reason) = (Stream::Others, ActionStatus::AutoRun, Reason::Unspecified);
/// The outcomes are equally likely, so every hour has each of them.
const OUTCOMES: [(Stream, ActionStatus, Reason); 10] = [
    READ,
    (Stream::Others, ActionStatus::Previewed, Reason::Unspecified),
    (Stream::Others, ActionStatus::Refused, Reason::Disabled),
    (Stream::Others, ActionStatus::Errored, Reason::UpstreamRefused),
    (Stream::Changes, ActionStatus::AutoRun, Reason::Unspecified),
    (Stream::Changes, ActionStatus::Confirmed, Reason::Unspecified),
    (Stream::Changes, ActionStatus::Approved, Reason::Unspecified),
    (Stream::Changes, ActionStatus::Skipped, Reason::Unspecified),
    (Stream::Changes, ActionStatus::Expired, Reason::Unspecified),
    (Stream::Changes, ActionStatus::Unknown, Reason::OutcomeUnknown),
];

/// Returns once every action can be searched for.
pub async fn fill_and_index(server: &Server, actions: u32, only_reads: bool) -> anyhow::Result<()> {
    let started = Instant::now();
    append(server, actions, if only_reads { &[READ] } else { &OUTCOMES }).await?;
    let filled = started.elapsed();
    let (channel, service) = server.as_a_service().await?;
    let mut audit = AuditServiceClient::new(channel);
    let indexed = ListActionsRequest { workspace: "bench".into(), changes: true, ..Default::default() };
    while audit.list_actions(service.request(indexed.clone())).await.is_err_and(|it| it.code() == tonic::Code::Aborted)
    {
    }
    eprintln!("{actions} actions appended in {filled:.1?}, and indexed {:.1?} later", started.elapsed() - filled);
    Ok(())
}

pub async fn fill(server: &Server, actions: u32) -> anyhow::Result<()> {
    append(server, actions, &OUTCOMES).await
}

async fn append(server: &Server, actions: u32, outcomes: &[(Stream, ActionStatus, Reason)]) -> anyhow::Result<()> {
    let (channel, service) = server.as_a_service().await?;
    let (audit, start) = (AuditServiceClient::new(channel), SystemTime::now() - SPAN);
    let appends = (1..=actions).zip(outcomes.iter().copied().cycle()).map(|(number, (stream, status, reason))| {
        let time = start + SPAN / actions * number;
        let (is_change, is_read) =
            (stream == Stream::Changes, stream == Stream::Others && status == ActionStatus::AutoRun);
        let target = format!("PATCH /repos/acme/repo_{}/issues/{}", number % 997, number % 89);
        let approvers =
            (status == ActionStatus::Approved).then(|| [7, 11].map(|many| format!("user_{}", number % many)));
        let user = match (is_read, is_change) {
            (true, _) if number % 3 == 0 => "reader".into(),
            (_, true) if number < actions / 10 => "retired".into(),
            _ => format!("user_{}", number % 101),
        };
        let action = Action {
            id: ActionId::new(time).to_string(),
            time: Some(time.into()),
            source: Source::Mcp.into(),
            workspace: "bench".into(),
            user,
            token_id: format!("tok_{:032x}", number % 101),
            tool: format!("tool_{}", number % 53),
            risk: Risk::Low.into(),
            effect: if is_read { Effect::Read } else { Effect::Publish }.into(),
            target: if is_change { target } else { String::new() },
            approved_by: approvers.iter().flatten().last().cloned().unwrap_or_default(),
            approvers: approvers.into_iter().flatten().collect(),
            status: status.into(),
            reason: reason.into(),
            argument_names: vec!["id".into()],
            arguments_digest: format!("{number:064x}"),
            duration_ms: 12,
            ..Action::default()
        };
        let (stream, transition) = (stream.into(), Transition::Whole.into());
        let request = service.request(AppendRequest { action: Some(action), stream, transition, ..Default::default() });
        let mut audit = audit.clone();
        async move { audit.append(request).await.map(drop) }
    });
    Ok(stream::iter(appends).buffer_unordered(IN_FLIGHT).try_collect().await?)
}
