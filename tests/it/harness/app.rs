//! A scripted app that notes every request. It speaks HTTP over bare TCP, so that it can misbehave.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
};

use flate2::{Compression, bufread::GzEncoder};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::{Barrier, watch},
    task::JoinSet,
};

use super::eventually;

/// Answers `{"ok":true}` unless it is told otherwise.
pub struct App {
    pub url: String,
    script: Arc<Script>,
    _listener: JoinSet<()>,
}

#[derive(Default)]
struct Script {
    replies: Mutex<HashMap<String, Reply>>,
    seen: Mutex<Vec<Seen>>,
    released: watch::Sender<bool>,
    connections: Mutex<JoinSet<io::Result<()>>>,
}

#[derive(Clone)]
pub enum Reply {
    /// These bytes, and the connection stays open.
    Bytes(Arc<[u8]>),
    /// These bytes, which may be none or half an answer, and the connection closes.
    CloseAfter(&'static str),
    Reset,
    /// The default answer, once the test calls [`App::release`].
    Held,
    /// These bytes, once the test calls [`App::release`].
    HeldBytes(Arc<[u8]>),
    /// The default answer, once the test has met the barrier twice: when the request has come, and to let it go.
    Between(Arc<Barrier>),
}

impl Reply {
    pub fn new(status: u16, headers: &[(&str, &str)], body: &str) -> Self {
        Self::of_bytes(status, headers, body.as_bytes())
    }

    pub fn of_bytes(status: u16, headers: &[(&str, &str)], body: &[u8]) -> Self {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {status} Scripted\r\n{headers}content-length: {}\r\n\r\n", body.len());
        Self::Bytes([head.as_bytes(), body].concat().into())
    }

    pub fn gzip(status: u16, headers: &[(&str, &str)], body: &str) -> Self {
        let mut compressed = Vec::new();
        io::Read::read_to_end(&mut GzEncoder::new(body.as_bytes(), Compression::fast()), &mut compressed).unwrap();
        Self::of_bytes(status, &[headers, &[("content-encoding", "gzip")]].concat(), &compressed)
    }

    pub fn held(self) -> Self {
        let Self::Bytes(answer) = self else { panic!("only a whole answer can be held") };
        Self::HeldBytes(answer)
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, &[("content-type", "application/json")], &body.to_string())
    }
}

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// Path and query, still encoded.
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}

impl App {
    pub async fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        let script = Arc::new(Script::default());
        let (mut listener, shared) = (JoinSet::new(), script.clone());
        listener.spawn(async move {
            while let Ok((stream, _)) = socket.accept().await {
                shared.connections.lock().unwrap().spawn(converse(stream, shared.clone()));
            }
        });
        Self { url, script, _listener: listener }
    }

    /// From now on, gives `reply` on `path`, whatever the method and query.
    pub fn on(&self, path: &str, reply: Reply) {
        self.script.replies.lock().unwrap().insert(path.into(), reply);
    }

    /// From now on, gives `reply` on each path that has none of its own.
    pub fn on_every_path(&self, reply: Reply) {
        self.on(EVERY_PATH, reply);
    }

    /// Answers every held request, and holds no more.
    pub fn release(&self) {
        self.script.released.send_replace(true);
    }

    /// Closes every open connection, as an app does with those that lie idle.
    pub async fn close_connections(&self) {
        let mut connections = std::mem::take(&mut *self.script.connections.lock().unwrap());
        connections.shutdown().await;
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Seen> {
        self.script.seen.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn last(&self) -> Seen {
        self.requests().pop().expect("the app has seen no request")
    }

    pub async fn until_seen(&self, count: usize) {
        eventually("the app has the request", async || (self.requests().len() >= count).then_some(())).await;
    }
}

async fn converse(stream: TcpStream, script: Arc<Script>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some(request) = read_request(&mut stream).await? {
        let paths = [request.target.split('?').next().unwrap(), EVERY_PATH];
        let scripted = paths.iter().find_map(|path| script.replies.lock().unwrap().get(*path).cloned());
        script.seen.lock().unwrap().push(request);
        if let Some(Reply::Held | Reply::HeldBytes(_)) = scripted {
            script.released.subscribe().wait_for(|released| *released).await.unwrap();
        }
        if let Some(Reply::Between(barrier)) = &scripted {
            barrier.wait().await;
            barrier.wait().await;
        }
        match scripted {
            Some(Reply::Bytes(answer) | Reply::HeldBytes(answer)) => stream.write_all(&answer).await?,
            Some(Reply::CloseAfter(answer)) => return stream.write_all(answer.as_bytes()).await,
            Some(Reply::Reset) => return stream.get_ref().set_zero_linger(),
            Some(Reply::Held | Reply::Between(_)) | None => stream.write_all(OK).await?,
        }
    }
    Ok(())
}

const EVERY_PATH: &str = "*";
const OK: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 11\r\n\r\n{\"ok\":true}";

async fn read_request(stream: &mut BufReader<TcpStream>) -> io::Result<Option<Seen>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head).await? == 0 {
            return Ok(None);
        }
    }
    let mut words = head.split(' ').map(String::from);
    let headers = head.lines().skip(1).filter_map(|line| line.split_once(':'));
    let mut request = Seen {
        method: words.next().unwrap(),
        target: words.next().unwrap(),
        headers: headers.map(|(name, value)| (name.to_lowercase(), value.trim().into())).collect(),
        body: String::new(),
    };
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    stream.take(length).read_to_string(&mut request.body).await?;
    Ok(Some(request))
}
