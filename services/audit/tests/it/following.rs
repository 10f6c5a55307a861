//! The stream of events: whole and in order across replicas, honest about trimming, and bounded.

use futures::{StreamExt, future::join_all};
use tonic::{Code, codegen::BoxStream};
use toolgate_proto::{audit_service_server::AuditService, *};
use toolgate_store::{Location, testing::Scratch};

use crate::log::{Log, WORKSPACE, close, open, read};

async fn follow(log: &Log, workspace: &str, cursor: &str) -> Result<BoxStream<FollowEventsResponse>, Code> {
    let request = FollowEventsRequest { workspace: workspace.into(), cursor: cursor.into(), from_oldest: true };
    let answer = log.audit.follow_events(log.operator.request(request)).await;
    answer.map(tonic::Response::into_inner).map_err(|status| status.code())
}

async fn first_page(log: &Log, cursor: &str) -> FollowEventsResponse {
    follow(log, WORKSPACE, cursor).await.unwrap().next().await.unwrap().unwrap()
}

async fn gives_each_event_once_across_replicas(location: &Location) {
    let first = Log::start(location).await;
    let replicas = [Log::start_on(location, first.clock.clone()).await, first];
    let appends = join_all(replicas.iter().map(async |log| {
        for _ in 0..20 {
            let write = log.action(ActionStatus::AutoRun);
            log.append_all(log.reads(20).into_iter().chain([open(&write), close(&write)])).await;
        }
    }));
    let follower = async {
        let (mut random, mut cursor, mut next) = (fastrand::Rng::with_seed(6), String::new(), [0, 0]);
        while next != [80, 800] {
            let mut pages = follow(&replicas[random.usize(..2)], WORKSPACE, &cursor).await.unwrap();
            for _ in 0..random.usize(1..4) {
                let page = pages.next().await.unwrap().unwrap();
                for event in page.events {
                    let next = &mut next[usize::from(event.stream() == Stream::Others)];
                    assert_eq!(event.sequence, std::mem::replace(next, *next + 1));
                }
                cursor = page.cursor;
                if next == [80, 800] {
                    break;
                }
            }
        }
        cursor
    };
    let (_, cursor) = tokio::join!(appends, follower);
    assert_eq!(first_page(&replicas[0], &cursor).await.events, []);
}

#[tokio::test]
async fn sqlite_gives_each_event_once() {
    gives_each_event_once_across_replicas(&Scratch::sqlite().await.location).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn postgres_gives_each_event_once() {
    gives_each_event_once_across_replicas(&Scratch::postgres().await.location).await;
}

#[tokio::test]
async fn stalled_followers_hold_nothing_up_and_learn_what_was_trimmed() {
    let scratch = Scratch::sqlite().await;
    let log = Log::start(&scratch.location).await;
    let mut stalled = join_all((0..32).map(async |_| follow(&log, WORKSPACE, "").await.unwrap())).await;
    assert_eq!(follow(&log, WORKSPACE, "").await.err(), Some(Code::ResourceExhausted));
    log.append_all(log.reads(30)).await;
    log.keep(10, 1).await.unwrap();
    log.audit.trim().await.unwrap();

    let page = stalled.pop().unwrap().skip(1).next().await.unwrap().unwrap();
    assert_eq!(page.trimmed, [TrimmedEvents { stream: Stream::Others.into(), first_sequence: 0, count: 20 }]);
    let others = page.events.iter().filter(|event| event.stream() == Stream::Others);
    assert_eq!(others.map(|event| event.sequence).take(10).collect::<Vec<_>>(), (20..30).collect::<Vec<_>>());
    assert_eq!(follow(&log, "other", &page.cursor).await.err(), Some(Code::FailedPrecondition));
    assert_eq!(follow(&log, WORKSPACE, &page.cursor[..page.cursor.len() - 1]).await.err(), Some(Code::InvalidArgument));
}

#[tokio::test]
async fn a_page_is_bounded_in_bytes() {
    let scratch = Scratch::sqlite().await;
    let log = Log::start(&scratch.location).await;
    let arguments_json = format!(r#"{{"text":"{}"}}"#, "x".repeat(1 << 20));
    let large = || read(&Action { arguments_json: arguments_json.clone(), ..log.action(ActionStatus::AutoRun) });
    log.append_all([large(), large(), large()]).await;
    let page = first_page(&log, "").await;
    assert_eq!((page.events.len(), first_page(&log, &page.cursor).await.events.len()), (2, 1));
}
