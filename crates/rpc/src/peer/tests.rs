//! Which URLs make a peer, and which failed calls move to another replica.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use h2::Reason;
use tokio::net::{TcpListener, TcpStream};
use tonic::{Code, Request};
use toolgate_proto::{GetPublicKeysRequest, gating_service_server::GatingService};

use super::*;

// A peer connects at first use, so nothing is sent to these addresses.
#[tokio::test]
async fn plain_text_leaves_the_machine_only_on_a_private_network() {
    let fault = |urls, private_network| Peer::new(urls, None, private_network).err();
    for urls in ["http://127.0.0.1:1", "http://localhost:1/", "http://[::1]:1, http://localhost:2"] {
        assert_eq!(fault(urls, false), None, "{urls}");
    }
    for urls in ["http://gating.invalid:1", "http://localhost.invalid", "http://localhost:1,http://192.0.2.1:1"] {
        assert_eq!((fault(urls, false), fault(urls, true)), (Some(PeerError::OffLoopback), None), "{urls}");
    }
    for urls in ["localhost:1", "http://name:word@localhost", "http://localhost/path", "http://localhost,", ""] {
        assert_eq!(fault(urls, true), Some(PeerError::BadUrl), "{urls}");
    }
    assert_eq!(fault("https://localhost", true), Some(PeerError::NeedsTls));
}

/// What a scripted replica does once it has read a call's message.
#[derive(Clone, Copy, Debug)]
enum Behaviour {
    Reset(Reason),
    HangUp,
    /// Says that it will finish the calls in flight, and does not.
    GoAwayAndHangUp,
    Nothing,
}

async fn serve_one_call(stream: TcpStream, behaviour: Behaviour, calls: Arc<AtomicUsize>) -> Option<()> {
    let mut connection = h2::server::handshake(stream).await.ok()?;
    let (_, mut greeting) = connection.accept().await?.ok()?;
    let head = http::Response::builder().header("grpc-status", "12").body(()).unwrap();
    greeting.send_response(head, true).ok()?;
    let (mut call, mut answer) = connection.accept().await?.ok()?;
    tokio::select! { _ = call.body_mut().data() => {}, _ = connection.accept() => {} }
    calls.fetch_add(1, Relaxed);
    match behaviour {
        Behaviour::Reset(reason) => answer.send_reset(reason),
        Behaviour::HangUp => return None,
        Behaviour::GoAwayAndHangUp => {
            connection.graceful_shutdown();
            return futures::FutureExt::now_or_never(connection.accept()).map(drop);
        }
        Behaviour::Nothing => {}
    }
    connection.accept().await.map(drop)
}

/// How the call ended, and how often its message arrived.
async fn call_a_replica_that(behaviour: Behaviour) -> (Status, usize) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let peer = Peer::new(&format!("http://{}", listener.local_addr().unwrap()), None, false).unwrap();
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).unwrap();
            tokio::spawn(serve_one_call(stream, behaviour, counter.clone()));
        }
    });
    let remote = peer.remote(Duration::from_secs(if matches!(behaviour, Behaviour::Nothing) { 2 } else { 60 }));
    let status = remote.get_public_keys(Request::new(GetPublicKeysRequest {})).await.unwrap_err();
    (status, calls.load(Relaxed))
}

#[tokio::test]
async fn a_call_that_may_have_been_taken_is_never_repeated() {
    let resets = [Reason::NO_ERROR, Reason::CANCEL, Reason::INTERNAL_ERROR].map(Behaviour::Reset);
    for behaviour in resets.into_iter().chain([Behaviour::HangUp, Behaviour::GoAwayAndHangUp, Behaviour::Nothing]) {
        let (status, calls) = call_a_replica_that(behaviour).await;
        assert_eq!((Remote::never_sent(&status), calls), (false, 1), "{behaviour:?}: {status:?}");
    }
}

#[tokio::test]
async fn a_refused_call_is_tried_again_and_counts_as_never_sent() {
    let (status, calls) = call_a_replica_that(Behaviour::Reset(Reason::REFUSED_STREAM)).await;
    assert!(Remote::never_sent(&status) && status.code() == Code::Unavailable && calls > 1, "{status:?} {calls}");
}
