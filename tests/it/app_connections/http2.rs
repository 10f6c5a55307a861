//! An app that speaks only HTTP/2. Whatever it does to a stream or a connection, a change is sent once.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use futures::future::join_all;
use h2::Reason;
use hyper::{Response, body::Bytes};
use tokio::net::{TcpListener, TcpStream};

use crate::harness::{Authority, Fixture, Topology};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Reset(Reason),
    GoAway(Reason),
    /// A GOAWAY that lets open requests finish.
    Drain,
    Close,
}

/// Answers `{"ok":true}`, once its `faults` are used up.
#[derive(Default)]
struct Http2App {
    faults: Mutex<VecDeque<Fault>>,
    methods: Mutex<Vec<String>>,
}

impl Http2App {
    async fn start() -> (Arc<Self>, String) {
        let (app, listener) = (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, serving) = (format!("http://{}", listener.local_addr().unwrap()), app.clone());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().converse(stream));
            }
        });
        (app, url)
    }

    async fn converse(self: Arc<Self>, stream: TcpStream) -> Result<(), h2::Error> {
        let mut connection = h2::server::Builder::new().max_concurrent_streams(4).handshake(stream).await?;
        while let Some((request, mut respond)) = connection.accept().await.transpose()? {
            self.methods.lock().unwrap().push(request.method().to_string());
            let fault = self.faults.lock().unwrap().pop_front();
            match fault {
                Some(Fault::Reset(reason)) => respond.send_reset(reason),
                Some(Fault::GoAway(reason)) => connection.abrupt_shutdown(reason),
                Some(Fault::Close) => break,
                Some(Fault::Drain) | None => {
                    respond.send_response(Response::new(()), false)?.send_data(Bytes::from(r#"{"ok":true}"#), true)?;
                    if fault.is_some() {
                        connection.graceful_shutdown();
                    }
                }
            }
        }
        Ok(())
    }

    fn take_methods(&self) -> Vec<String> {
        std::mem::take(&mut self.methods.lock().unwrap())
    }
}

#[tokio::test]
async fn a_change_is_sent_once_whatever_becomes_of_its_stream() {
    let (fixture, (app, url)) = (Fixture::start(Topology::Embedded, Fixture::PAGES).await, Http2App::start().await);
    fixture.move_app(&url, "    http2: true").await;
    assert!(join_all((0..30).map(|_| fixture.write())).await.iter().all(|answer| answer.outcome() == "ok"));
    assert_eq!(app.take_methods(), ["POST"; 30]);

    for (fault, outcome, words) in [
        (Fault::Reset(Reason::REFUSED_STREAM), "upstream_failed", "nothing was sent"),
        (Fault::Reset(Reason::INTERNAL_ERROR), "outcome_unknown", "may have been made"),
        (Fault::Reset(Reason::CANCEL), "outcome_unknown", "may have been made"),
        (Fault::GoAway(Reason::NO_ERROR), "outcome_unknown", "may have been made"),
        (Fault::GoAway(Reason::REFUSED_STREAM), "outcome_unknown", "may have been made"),
        (Fault::Close, "outcome_unknown", "may have been made"),
        (Fault::Drain, "ok", "true"),
    ] {
        app.faults.lock().unwrap().push_back(fault);
        let answer = fixture.write().await.expect(outcome);
        assert!(answer.text().contains(words), "{fault:?}: {answer:?}");
        fixture.read().await.expect("ok");
        assert_eq!(app.take_methods(), ["POST", "GET"], "{fault:?}");
    }
    for fault in [Fault::Reset(Reason::REFUSED_STREAM), Fault::GoAway(Reason::NO_ERROR)] {
        app.faults.lock().unwrap().push_back(fault);
        fixture.read().await.expect("ok");
        assert_eq!(app.take_methods(), ["GET"; 2], "{fault:?}");
    }
}

#[tokio::test]
#[ignore = "needs openssl: run scripts/test"]
async fn over_tls_http2_is_used_where_the_app_speaks_nothing_else() {
    let (fixture, (app, url)) = (Fixture::start(Topology::Embedded, Fixture::PAGES).await, Http2App::start().await);
    let certificate = Authority::create().issue(&["127.0.0.1"]);
    let keys = format!("    ca_file: {}", certificate.ca.display());
    for (app_url, protocols) in [(&url, ["h2"].as_slice()), (&fixture.app.url, &["h2", "http/1.1"])] {
        fixture.move_app(&certificate.in_front_of(app_url, protocols).await, &keys).await;
        for answer in join_all((0..10).map(|_| fixture.write())).await {
            answer.expect("ok");
        }
    }
    assert_eq!((app.take_methods().len(), fixture.app.requests().len()), (10, 10));
}
