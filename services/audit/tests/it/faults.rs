//! A full queue, and a PostgreSQL whose connections are cut or go silent for good.

use futures::{FutureExt, future::join_all};
use tonic::Code;
use toolgate_proto::ActionStatus::AutoRun;
use toolgate_store::testing::{Fault, Scratch};

use crate::log::*;

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn appends_go_on_after_connections_are_cut_or_go_silent() {
    let scratch = Scratch::postgres().await;
    let (location, faults) = scratch.relayed().await;
    let log = Log::start(&location).await;
    let append = || log.append(read(&log.action(AutoRun)));
    assert_eq!(append().await, Ok(()));

    assert!(faults.send(Fault::Cut).is_ok());
    assert_eq!(append().await, Ok(()));
    assert_eq!(log.all().await.len(), 2);

    assert!(faults.send(Fault::Silence).is_ok());
    assert_eq!(append().await, Err(Code::Unavailable));
    // Each silent connection costs one append, and the pool holds four.
    let mut tries = 0;
    while append().await.is_err() {
        tries += 1;
        assert!(tries < 4, "the writer is wedged");
    }
    assert!(Log::start(&scratch.location).await.all().await.len() >= 3);
}

#[tokio::test]
async fn a_full_queue_refuses_at_once_and_then_recovers() {
    let scratch = Scratch::sqlite().await;
    let log = Log::start(&scratch.location).await;
    // The writer shares this thread, so it cannot run before the first await.
    let mut waiting: Vec<_> = log.reads(8193).into_iter().map(|event| Box::pin(log.append(event))).collect();
    let at_once: Vec<_> = waiting.iter_mut().filter_map(|append| append.now_or_never()).collect();
    assert_eq!(at_once, [Err(Code::Unavailable)]);
    waiting.pop();
    join_all(waiting).await;
    assert_eq!(log.append(read(&log.action(AutoRun))).await, Ok(()));
}
