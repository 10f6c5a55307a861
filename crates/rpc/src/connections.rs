//! Decides which connection makes room for a new one, so that clients with no credential cannot use them all up.
//!
//! A connection is *known* once a request on it has passed a credential check. One whose request is being answered is
//! never closed.

use std::{
    collections::BTreeMap,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use hyper::body::{Body, Frame, SizeHint};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

const MOST: usize = 10_000;
/// Few enough that their buffers fit in memory, however much of a request each has sent.
const MOST_UNKNOWN: usize = 2048;
/// The least time that a new connection has for its request. Further clients wait in the listener's backlog meanwhile.
const GRACE: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub struct Connections(Arc<Mutex<Table>>);

/// Both maps are in the order of acceptance.
#[derive(Default)]
struct Table {
    unknown: BTreeMap<u64, Arc<State>>,
    known: BTreeMap<u64, Arc<State>>,
    accepted: u64,
}

struct State {
    number: u64,
    accepted_at: Instant,
    is_known: AtomicBool,
    /// Its requests that are being answered, less those that wait for the client's bytes.
    working: AtomicIsize,
    evicted: CancellationToken,
}

/// One connection's place, which is free again when the last clone is dropped.
#[derive(Clone)]
pub struct Admission(Arc<Place>);

struct Place {
    state: Arc<State>,
    connections: Connections,
}

/// Adds to a connection's count of working requests until it is dropped.
pub struct Working(Arc<State>, isize);

/// A request's body. While it waits for the client, its request does not count as being answered.
pub struct WatchedBody<B> {
    body: B,
    state: Arc<State>,
    stalled: Option<Working>,
}

impl Connections {
    /// Waits until there is room, which it makes by closing the oldest connection that does nothing.
    pub async fn admit(&self) -> Admission {
        loop {
            let attempt = self.0.lock().admit();
            match attempt {
                Ok(state) => return Admission(Arc::new(Place { state, connections: self.clone() })),
                Err(later) => sleep_until(later).await,
            }
        }
    }
}

impl Table {
    /// The error says when to try again.
    fn admit(&mut self) -> Result<Arc<State>, Instant> {
        let (now, is_full) = (Instant::now(), self.unknown.len() + self.known.len() >= MOST);
        if is_full || self.unknown.len() >= MOST_UNKNOWN {
            let candidates = self.unknown.values().chain(self.known.values().take_while(|_| is_full));
            match candidates.into_iter().find(|state| state.working.load(Relaxed) <= 0).cloned() {
                Some(idle) if now < idle.accepted_at + GRACE => return Err(idle.accepted_at + GRACE),
                Some(idle) => {
                    self.remove(idle.number);
                    idle.evicted.cancel();
                }
                None if is_full => return Err(now + GRACE),
                None => {}
            }
        }
        self.accepted += 1;
        let (is_known, working, evicted) = Default::default();
        let state = Arc::new(State { number: self.accepted, accepted_at: now, is_known, working, evicted });
        self.unknown.insert(state.number, state.clone());
        Ok(state)
    }

    fn remove(&mut self, number: u64) -> Option<Arc<State>> {
        self.unknown.remove(&number).or_else(|| self.known.remove(&number))
    }
}

impl Admission {
    /// Cancelled when the connection must close.
    pub fn evicted(&self) -> CancellationToken {
        self.0.state.evicted.clone()
    }

    /// Counts a request as being answered, until the first of the two is dropped.
    pub fn begin<B>(&self, body: B) -> (Working, WatchedBody<B>) {
        let state = &self.0.state;
        (Working::add(state, 1), WatchedBody { body, state: state.clone(), stalled: None })
    }

    /// Tells this connection from the others, if it is known.
    pub fn known_as(&self) -> Option<u64> {
        self.0.state.is_known.load(Relaxed).then_some(self.0.state.number)
    }

    pub fn mark_known(&self) {
        if !self.0.state.is_known.swap(true, Relaxed) {
            let mut table = self.0.connections.0.lock();
            let moved = table.remove(self.0.state.number);
            table.known.extend(moved.map(|state| (state.number, state)));
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.connections.0.lock().remove(self.state.number);
    }
}

impl Working {
    fn add(state: &Arc<State>, count: isize) -> Self {
        state.working.fetch_add(count, Relaxed);
        Self(state.clone(), count)
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        self.0.working.fetch_sub(self.1, Relaxed);
    }
}

impl<B: Body + Unpin> Body for WatchedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        let frame = Pin::new(&mut self.body).poll_frame(cx);
        self.stalled = frame.is_pending().then(|| Working::add(&self.state, -1));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, stream};
    use http_body_util::{BodyExt, StreamBody};
    use hyper::body::Bytes;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_closes_only_connections_that_are_unknown_and_do_nothing() {
        let connections = Connections::default();
        let mut early = Vec::new();
        for _ in 0..4 {
            early.push(connections.admit().await);
        }
        let [known, answered, stalled, _silent] = early.as_slice() else { unreachable!() };
        known.mark_known();
        let _answering = answered.begin(());
        let (_reading, mut body) = stalled.begin(StreamBody::new(stream::pending::<Result<Frame<Bytes>, ()>>()));
        assert!(body.frame().now_or_never().is_none());

        let mut flood = Vec::new();
        for _ in 0..MOST {
            flood.push(connections.admit().await);
        }
        assert_eq!(early.iter().map(|it| it.evicted().is_cancelled()).collect::<Vec<_>>(), [false, false, true, true]);
        assert_eq!(connections.0.lock().unknown.len(), MOST_UNKNOWN);
        drop(flood);
        assert_eq!(connections.0.lock().unknown.len(), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn once_all_are_known_the_oldest_idle_one_goes() {
        let (connections, mut all) = (Connections::default(), Vec::new());
        for _ in 0..=MOST {
            all.push(connections.admit().await);
            all.last().unwrap().mark_known();
        }
        assert!(all[0].evicted().is_cancelled() && !all[1].evicted().is_cancelled());
    }
}
