//! Opens connections to apps: directly or through a proxy, with or without TLS. No request is written here, so after
//! any failure nothing has been sent.

use std::{
    collections::HashSet,
    error::Error,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use http::{Uri, uri::Scheme};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::{
    client::{
        legacy::connect::{
            Connected, Connection, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::Intercept,
    },
    rt::TokioIo,
};
use parking_lot::Mutex;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::{BoxError, Service, ServiceExt, service_fn};

use super::proxy::Proxies;

const TCP_TIMEOUT: Duration = Duration::from_secs(5);
/// For all of connecting, with a proxy's tunnel and TLS.
const TIMEOUT: Duration = Duration::from_secs(15);
const MOST_REMEMBERED: usize = 1024;
const HTTP_1: &[u8] = b"http/1.1";
const HTTP_2: &[u8] = b"h2";

/// Reaches the app or its proxy. It has TLS only if the proxy asks for that.
type Transport = MaybeHttpsStream<TokioIo<TcpStream>>;

#[derive(Clone)]
pub(super) struct Connector {
    proxies: Arc<Proxies>,
    /// It trusts the system's CAs, whatever the app's are.
    transport: HttpsConnector<HttpConnector>,
    app_tls: Arc<ClientConfig>,
    is_http2_only: bool,
    /// The apps that did not agree to HTTP/1.1 when it was all that was offered.
    offered_both: Arc<Mutex<HashSet<Uri>>>,
}

/// An open connection.
pub(super) struct Link {
    stream: MaybeHttpsStream<Transport>,
    is_forwarded: bool,
}

impl Connector {
    pub(super) fn new(proxies: Arc<Proxies>, system_tls: ClientConfig, app_tls: ClientConfig) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(TCP_TIMEOUT));
        let (transport, app_tls) = ((tcp, system_tls).into(), app_tls.into());
        Self { proxies, transport, app_tls, is_http2_only: false, offered_both: Arc::default() }
    }

    pub(super) fn for_http2_only(&self) -> Self {
        Self { is_http2_only: true, ..self.clone() }
    }

    /// The proxy that reads and forwards requests to `app`. Proxies seldom allow a tunnel for plain HTTP/1.1.
    pub(super) fn forwarder(&self, app: &Uri) -> Option<Intercept> {
        let is_plain = app.scheme() == Some(&Scheme::HTTP) && !self.is_http2_only;
        is_plain.then(|| self.proxies.to(app)).flatten().filter(speaks_http)
    }

    /// HTTP/1.1 is preferred. On a shared HTTP/2 connection, one fault leaves the outcome of every open change unknown.
    async fn connect(&self, app: Uri) -> Result<MaybeHttpsStream<Transport>, BoxError> {
        if self.is_http2_only || app.scheme() == Some(&Scheme::HTTP) {
            return self.offer(&app, &[HTTP_2]).await;
        }
        if !self.offered_both.lock().contains(&app) {
            match self.offer(&app, &[HTTP_1]).await {
                Ok(MaybeHttpsStream::Https(tls)) if tls.inner().get_ref().1.alpn_protocol().is_none() => {}
                Err(error) if is_refused_handshake(&*error) => {}
                agreed_or_failed => return agreed_or_failed,
            }
        }
        let stream = self.offer(&app, &[HTTP_1, HTTP_2]).await?;
        let mut offered_both = self.offered_both.lock();
        if offered_both.len() >= MOST_REMEMBERED {
            offered_both.clear();
        }
        offered_both.insert(app);
        Ok(stream)
    }

    /// Connects, and offers `protocols` if the app has TLS.
    async fn offer(&self, app: &Uri, protocols: &[&[u8]]) -> Result<MaybeHttpsStream<Transport>, BoxError> {
        let mut tls = ClientConfig::clone(&self.app_tls);
        tls.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        let this = self.clone();
        let transport = service_fn(move |app| -> BoxFuture<'static, _> { Box::pin(this.clone().reach(app)) });
        open(HttpsConnector::from((transport, tls)), app.clone()).await
    }

    async fn reach(self, app: Uri) -> Result<Transport, BoxError> {
        let Some(proxy) = self.proxies.to(&app) else {
            let port = app.port_u16().unwrap_or(if app.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 });
            return open(self.transport, plain(&app, port)?).await;
        };
        let reached = self.reach_through(proxy, app).await;
        reached.map_err(|error| format!("through its proxy: {}", root_cause(&*error)).into())
    }

    async fn reach_through(self, proxy: Intercept, app: Uri) -> Result<Transport, BoxError> {
        let address = proxy.uri().clone();
        if self.forwarder(&app).is_some() {
            open(self.transport, address).await
        } else if speaks_http(&proxy) {
            let tunnel = Tunnel::new(address, self.transport);
            let tunnel = if let Some(login) = proxy.basic_auth() { tunnel.with_auth(login.clone()) } else { tunnel };
            open(tunnel, app).await
        } else if matches!(address.scheme_str(), Some("socks5" | "socks5h")) {
            let mut socks = SocksV5::new(plain(&address, address.port_u16().unwrap_or(1080))?, self.transport);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            open(socks.local_dns(address.scheme_str() == Some("socks5")), app).await
        } else {
            Err("SOCKS 4 is not supported; use an HTTP or SOCKS 5 proxy".into())
        }
    }
}

/// Boxed, because the compiler cannot prove that an `async fn` which holds such a future is `Send`.
fn open<S>(connector: S, address: Uri) -> BoxFuture<'static, Result<S::Response, BoxError>>
where
    S: Service<Uri, Future: Send, Error: Into<BoxError>> + Send + 'static,
{
    Box::pin(connector.oneshot(address).map(|opened| opened.map_err(Into::into)))
}

fn speaks_http(proxy: &Intercept) -> bool {
    matches!(proxy.uri().scheme_str(), Some("http" | "https"))
}

/// The address at which the transport opens bare TCP to the host of `uri`.
fn plain(uri: &Uri, port: u16) -> Result<Uri, BoxError> {
    Ok(format!("http://{}:{port}", uri.host().unwrap_or_default()).parse()?)
}

/// Whether the app ended the TLS handshake, as it does if it speaks none of the offered protocols.
fn is_refused_handshake(error: &(dyn Error + 'static)) -> bool {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().is_some_and(|inner| is_refused_handshake(inner)),
        None => matches!(error.downcast_ref(), Some(rustls::Error::AlertReceived(_))),
    }
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&cause| cause.source()).last().unwrap_or(error).to_string()
}

impl Service<Uri> for Connector {
    type Response = Link;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Link, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, app: Uri) -> Self::Future {
        let (this, is_forwarded) = (self.clone(), self.forwarder(&app).is_some());
        Box::pin(async move {
            let stream = tokio::time::timeout(TIMEOUT, this.connect(app)).await.or(Err("connecting timed out"))??;
            Ok(Link { stream, is_forwarded })
        })
    }
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        self.stream.connected().proxy(self.is_forwarded)
    }
}

impl Read for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl Write for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
