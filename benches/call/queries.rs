//! How long `ListActions` takes on a full log, for each kind of filter and for pairs that share no action.

use std::time::{Duration, Instant, SystemTime};

use toolgate_proto::{ActionStatus, ListActionsRequest, audit_service_client::AuditServiceClient};

use crate::{fill::fill_and_index, server::Server, services::Separate, upstream::Upstream};

const REPEATS: usize = 8;

type Times = [Duration; 1 + REPEATS];

pub async fn run(upstream: &Upstream, actions: u32, only_reads: bool) -> anyhow::Result<()> {
    let queries = if only_reads { queries_of_reads() } else { queries() };
    let measure = async |server: &Server| {
        fill_and_index(server, actions, only_reads).await?;
        times(server, &queries).await
    };
    let on_sqlite = measure(&Server::start(&upstream.manifest()).await?).await?;
    let on_postgres = measure(&Separate::start(&upstream.manifest()).await?.server).await?;
    println!("| Query | Found | SQLite: first | Slowest repeat | PostgreSQL: first | Slowest repeat |");
    println!("|---|--:|--:|--:|--:|--:|");
    let cells =
        |[first, later @ ..]: Times| format!("{first:.1?} | {:.1?}", later.into_iter().max().unwrap_or_default());
    for (((name, _), (found, sqlite)), (_, postgres)) in queries.iter().zip(on_sqlite).zip(on_postgres) {
        println!("| {name} | {found} | {} | {} |", cells(sqlite), cells(postgres));
    }
    Ok(())
}

fn queries() -> Vec<(&'static str, ListActionsRequest)> {
    let days_ago = |days: u64| Some((SystemTime::now() - Duration::from_hours(24 * days)).into());
    let all = || ListActionsRequest { workspace: "bench".into(), ..Default::default() };
    let at = |target: &str| ListActionsRequest { target: target.into(), ..all() };
    let with = |status: ActionStatus, request| ListActionsRequest { status: status.into(), ..request };
    vec![
        ("No filter", all()),
        (
            "One repository's changes last week",
            ListActionsRequest { changes: true, since: days_ago(7), ..at("/repos/acme/repo_7") },
        ),
        ("Every repository", at("/repos")),
        ("One issue", at("/repos/acme/repo_7/issues/7")),
        ("A target that has no action", at("/orgs")),
        (
            "An approver, a target and a user",
            ListActionsRequest { approved_by: "user_7".into(), user: "user_8".into(), ..at("/repos") },
        ),
        (
            "Approved, until two weeks ago",
            with(ActionStatus::Approved, ListActionsRequest { until: days_ago(14), ..all() }),
        ),
        (
            "Changes by a user and a tool",
            ListActionsRequest { changes: true, user: "user_7".into(), tool: "tool_7".into(), ..all() },
        ),
        ("Every repository, and a common status that none has", with(ActionStatus::Errored, at("/repos"))),
        (
            "Changes, and a common status that none has",
            with(ActionStatus::Refused, ListActionsRequest { changes: true, ..all() }),
        ),
        (
            "Every repository, and a user who has only read",
            ListActionsRequest { user: "reader".into(), ..at("/repos") },
        ),
        (
            "Changes by a user who made the oldest tenth of them",
            ListActionsRequest { changes: true, user: "retired".into(), ..all() },
        ),
    ]
}

/// Each also counts its matches, as the console does.
fn queries_of_reads() -> Vec<(&'static str, ListActionsRequest)> {
    let by = |user: &str, tool: &str| {
        let (workspace, user, tool) = ("bench".into(), user.into(), tool.into());
        ListActionsRequest { workspace, user, tool, count: true, ..Default::default() }
    };
    let until = Some((SystemTime::now() - Duration::from_hours(24 * 14)).into());
    vec![
        ("Reads, no filter", by("", "")),
        ("Reads by a user", by("user_7", "")),
        ("Reads by a user, until two weeks ago", ListActionsRequest { until, ..by("user_7", "") }),
        ("Reads by a user and a tool, one in 8,000", by("user_7", "tool_7")),
        ("Reads by a user who has none", by("nobody", "")),
    ]
}

/// For each query, how many actions its first page has, and its times.
async fn times(server: &Server, queries: &[(&str, ListActionsRequest)]) -> anyhow::Result<Vec<(usize, Times)>> {
    let (channel, service) = server.as_a_service().await?;
    let mut audit = AuditServiceClient::new(channel);
    let mut times = Vec::new();
    for (_, query) in queries {
        let (mut found, mut rounds) = (0, Times::default());
        for round in &mut rounds {
            let started = Instant::now();
            found = audit.list_actions(service.request(query.clone())).await?.into_inner().actions.len();
            *round = started.elapsed();
        }
        times.push((found, rounds));
    }
    Ok(times)
}
