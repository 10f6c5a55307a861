//! A TCP relay between a service and its store, so that a test can take away a store that other tests share.

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use url::Url;

pub struct Relay {
    /// The store's URL, with the relay's address in it.
    pub url: String,
    cut: watch::Sender<bool>,
    _listener: JoinSet<()>,
}

impl Relay {
    pub async fn to(store: &str) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut url = Url::parse(store).unwrap();
        let target = (url.host_str().unwrap().to_owned(), url.port().expect("a test store's URL names its port"));
        url.set_host(Some("127.0.0.1")).unwrap();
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
