//! A closed loop of load: each connection sends a request, checks the answer, and sends the next.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use http_body_util::{BodyExt, Full};
use hyper::{HeaderMap, Request, body::Bytes, header::HOST};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

/// How long after a run's end its last answers may take.
const GRACE: Duration = Duration::from_secs(30);
/// How much of a wrong answer the error quotes.
const QUOTED_CHARS: usize = 4000;

/// A request, and the test of its answer's body.
pub struct Exchange {
    pub request: Request<Full<Bytes>>,
    pub check: fn(&[u8]) -> anyhow::Result<()>,
}

pub struct Load {
    pub address: SocketAddr,
    pub connections: usize,
    pub exchange: Exchange,
}

impl Load {
    /// Gives each call's latency. One wrong answer fails the run.
    pub async fn run(&self, duration: Duration) -> anyhow::Result<Vec<Duration>> {
        self.run_varied(duration, &|_| ()).await
    }

    /// The same, with each request's headers changed by `vary`.
    pub async fn run_varied(
        &self,
        duration: Duration,
        vary: &impl Fn(&mut HeaderMap),
    ) -> anyhow::Result<Vec<Duration>> {
        let until = Instant::now() + duration;
        let connections = futures::future::try_join_all((0..self.connections).map(|_| self.drive(until, vary)));
        Ok(tokio::time::timeout(duration + GRACE, connections).await.context("the server stopped answering")??.concat())
    }

    async fn drive(&self, until: Instant, vary: &impl Fn(&mut HeaderMap)) -> anyhow::Result<Vec<Duration>> {
        let stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let mut request = self.exchange.request.clone();
        request.headers_mut().insert(HOST, self.address.to_string().try_into()?);

        let (mut latencies, mut last_good) = (Vec::new(), None);
        loop {
            sender.ready().await?;
            let mut request = request.clone();
            vary(request.headers_mut());
            let sent = Instant::now();
            let (head, body) = sender.send_request(request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            latencies.push(sent.elapsed());

            let text = || String::from_utf8_lossy(&body).chars().take(QUOTED_CHARS).collect::<String>();
            ensure!(head.status.is_success(), "HTTP {}: {}", head.status, text());
            // Bytes that have passed once need no second parse, which would take CPU from the server.
            if last_good.as_ref() != Some(&body) {
                (self.exchange.check)(&body).with_context(|| format!("a wrong answer: {}", text()))?;
                last_good = Some(body);
            }
            if Instant::now() >= until {
                return Ok(latencies);
            }
        }
    }
}
