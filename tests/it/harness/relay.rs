//! A TCP relay, by which a test takes away a store that other tests share, or gives a server a fixed address.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::{Notify, watch},
    task::JoinSet,
};
use url::Url;

use super::eventually;

type Target = (String, u16);

pub struct Relay {
    /// The server's URL, with the relay's address in it.
    pub url: String,
    cut: watch::Sender<bool>,
    silence: Arc<Notify>,
    target: watch::Sender<Target>,
    connections: Arc<Mutex<JoinSet<()>>>,
    _listener: JoinSet<()>,
}

impl Relay {
    pub async fn to(server: &str) -> Self {
        Self::listening_on(([127, 0, 0, 1], 0).into(), server).await
    }

    /// Waits for `address` while it is taken, as it is when the same test runs in another checkout.
    pub async fn listening_on(address: SocketAddr, server: &str) -> Self {
        let socket = eventually(&format!("{address} is free"), async || TcpListener::bind(address).await.ok()).await;
        let mut url = Url::parse(server).unwrap();
        let (target, current) = watch::channel(target_of(server));
        url.set_host(Some(&address.ip().to_string())).unwrap();
        url.set_port(Some(socket.local_addr().unwrap().port())).unwrap();
        let (cut, is_cut) = watch::channel(false);
        let mut listener = JoinSet::new();
        let connections = Arc::new(Mutex::new(JoinSet::new()));
        let silence = Arc::new(Notify::new());
        let (open, silenced) = (connections.clone(), silence.clone());
        listener.spawn(async move {
            while let Ok((service, _)) = socket.accept().await {
                open.lock().unwrap().spawn(carry(service, current.borrow().clone(), is_cut.clone(), silenced.clone()));
            }
        });
        Self { url: url.into(), cut, silence, target, connections, _listener: listener }
    }

    /// New connections lead to `server`, and open ones stay where they are, as when a name's address changes.
    pub fn point_to(&self, server: &str) {
        self.target.send_replace(target_of(server));
    }

    pub fn close_connections(&self) {
        self.connections.lock().unwrap().abort_all();
    }

    /// Open connections go silent for good, and new ones work.
    pub fn silence_connections(&self) {
        self.silence.notify_waiters();
    }

    /// Nothing passes from now on, and neither side is told.
    pub fn cut(&self) {
        self.cut.send_replace(true);
    }

    /// New connections work again, and those that were cut close.
    pub fn mend(&self) {
        self.cut.send_replace(false);
    }
}

fn target_of(server: &str) -> Target {
    let url = Url::parse(server).unwrap();
    (url.host_str().unwrap().to_owned(), url.port().expect("a test server's URL names its port"))
}

async fn carry(mut service: TcpStream, target: Target, mut is_cut: watch::Receiver<bool>, silenced: Arc<Notify>) {
    let Ok(mut store) = TcpStream::connect(target).await else { return };
    for stream in [&service, &store] {
        stream.set_nodelay(true).unwrap();
    }
    tokio::select! {
        biased;
        _ = async { drop(is_cut.wait_for(|cut| *cut).await) } => {}
        () = silenced.notified() => std::future::pending().await,
        _ = copy_bidirectional(&mut service, &mut store) => return,
    }
    is_cut.wait_for(|cut| !cut).await.ok();
}
