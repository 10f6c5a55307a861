//! A TCP relay, by which a test takes away a store that other tests share, or gives a server a fixed address.

use std::net::SocketAddr;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use url::Url;

use super::eventually;

pub struct Relay {
    /// The server's URL, with the relay's address in it.
    pub url: String,
    cut: watch::Sender<bool>,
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
        let target = (url.host_str().unwrap().to_owned(), url.port().expect("a test server's URL names its port"));
        url.set_host(Some(&address.ip().to_string())).unwrap();
        url.set_port(Some(socket.local_addr().unwrap().port())).unwrap();
        let (cut, is_cut) = watch::channel(false);
        let mut listener = JoinSet::new();
        listener.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((service, _)) = socket.accept().await {
                connections.spawn(carry(service, target.clone(), is_cut.clone()));
            }
        });
        Self { url: url.into(), cut, _listener: listener }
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

async fn carry(mut service: TcpStream, target: (String, u16), mut is_cut: watch::Receiver<bool>) {
    let mut store = TcpStream::connect(target).await.unwrap();
    for stream in [&service, &store] {
        stream.set_nodelay(true).unwrap();
    }
    tokio::select! {
        biased;
        _ = is_cut.wait_for(|cut| *cut) => {}
        _ = copy_bidirectional(&mut service, &mut store) => return,
    }
    is_cut.wait_for(|cut| !cut).await.ok();
}
