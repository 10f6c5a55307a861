//! Requests that share a batch, between a real client and a real server.

use futures::{FutureExt, future::join_all};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::Notify};
use tonic::{Code, Request, Response};
use toolgate_proto::{
    BatchedRequest, Bearer, SendBatchRequest, TakeRequest, TakeResponse, Wrapped, batch::methods,
    batch_service_server::BatchService, bearer_token, is_own_unavailable, ratelimit_service_server::RatelimitService,
};

use super::*;
use crate::{GrpcServer, Shutdown};

/// Answers with the key and the token that it was sent. It is served only from batches.
#[derive(Default)]
struct Echo {
    seen: Mutex<Vec<String>>,
    release: Notify,
}

#[tonic::async_trait]
impl RatelimitService for Echo {
    async fn take(&self, request: Request<TakeRequest>) -> Result<Response<TakeResponse>, Status> {
        let key = request.get_ref().key.clone();
        self.seen.lock().push(key.clone());
        match key.as_str() {
            "slow" => self.release.notified().await,
            "down" => return Err(Status::unavailable("the store is down: 100% señor")),
            _ => {}
        }
        let window = format!("{key} {}", bearer_token(&request).unwrap_or_default());
        Ok(Response::new(TakeResponse { window, ..Default::default() }))
    }
}

async fn serve(deadline: Duration) -> (Arc<Echo>, Remote) {
    let (echo, listener) = (Arc::<Echo>::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let peer = Peer::new(&format!("http://{}", listener.local_addr().unwrap()), None, false).unwrap();
    let mut server = GrpcServer::new(Shutdown { announced: Default::default(), due: Default::default() });
    let wrapped = Wrapped { service: echo.clone(), wrapper: toolgate_telemetry::trace::Service::Ratelimit };
    server.add_batched(methods::ratelimit_service(&Arc::new(wrapped)));
    tokio::spawn(server.serve(listener, None));
    (echo, peer.remote(deadline))
}

async fn take(remote: &Remote, key: &str) -> Result<String, Status> {
    let request =
        Bearer::new(&format!("of-{}", key.len()))?.request(TakeRequest { key: key.into(), ..Default::default() });
    Ok(remote.take(request).await?.into_inner().window)
}

#[tokio::test]
async fn each_request_has_its_own_credential_and_answer_however_many_and_large_they_are() {
    let (_, remote) = serve(Duration::from_secs(60)).await;
    let mut random = fastrand::Rng::with_seed(20);
    let keys: Vec<_> =
        (0..300).map(|number| format!("{number}{}", "k".repeat(random.usize(..8) << (number / 30)))).collect();
    let answers = tokio::task::unconstrained(join_all(keys.iter().map(|key| take(&remote, key)))).await;
    for (key, answer) in keys.iter().zip(answers) {
        assert_eq!(answer.unwrap(), format!("{key} of-{}", key.len()));
    }
}

#[tokio::test]
async fn a_slow_or_failed_request_holds_up_no_other() {
    let (echo, remote) = serve(Duration::from_secs(60)).await;
    let others = async {
        let (down, fine) = tokio::join!(take(&remote, "down"), take(&remote, "fine"));
        echo.release.notify_one();
        (down.unwrap_err(), fine.unwrap())
    };
    let (slow, (down, fine)) = tokio::join!(take(&remote, "slow"), others);
    assert_eq!([slow.unwrap(), fine], ["slow of-4", "fine of-4"]);
    assert!(is_own_unavailable(&down) && down.message().ends_with("100% señor"), "{down:?}");
}

#[tokio::test]
async fn a_request_whose_caller_has_gone_is_not_sent_and_the_others_are() {
    let (echo, remote) = serve(Duration::from_secs(60)).await;
    let [mut first, mut gone, mut waiting] = ["first", "gone", "waiting"].map(|key| take(&remote, key).boxed());
    assert!([&mut first, &mut gone, &mut waiting].into_iter().all(|it| it.now_or_never().is_none()));
    drop((gone, first));
    assert_eq!(waiting.await.unwrap(), "waiting of-7");
    assert_eq!(*echo.seen.lock(), ["waiting"]);
}

#[tokio::test]
async fn only_a_batch_that_reached_no_replica_counts_as_never_sent() {
    let (_, remote) = serve(Duration::from_secs(2)).await;
    let (slow, fine) = tokio::join!(take(&remote, "slow"), take(&remote, "fine"));
    assert!(fine.is_ok() && !Remote::never_sent(&slow.unwrap_err()));

    let closed = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let remote = Peer::new(&format!("http://{closed}"), None, false).unwrap().remote(Duration::from_secs(60));
    for answer in join_all(["one", "two"].map(|key| take(&remote, key))).await {
        assert!(Remote::never_sent(&answer.unwrap_err()));
    }
}

#[tokio::test]
async fn a_batch_is_bounded_and_names_only_batched_methods() {
    let (_, remote) = serve(Duration::from_secs(60)).await;
    let other = BatchedRequest { method: "toolgate.v1.RatelimitService/Refund".into(), ..Default::default() };
    let send = |count| remote.send_batch(Request::new(SendBatchRequest { requests: vec![other.clone(); count] }));
    for count in [0, 65] {
        assert_eq!(send(count).await.err().map(|status| status.code()), Some(Code::InvalidArgument));
    }
    let answer = send(1).await.unwrap().into_inner().next().await.unwrap().unwrap();
    assert!(answer.headers.iter().any(|header| header.name == "grpc-status" && header.value == b"12"), "{answer:?}");
}
