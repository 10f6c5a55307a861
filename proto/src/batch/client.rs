//! Gathers the requests of one moment. The first of them waits for others, and goes as a plain request if none come.

use std::{mem, sync::Arc, time::Duration};

use futures::TryStreamExt;
use parking_lot::Mutex;
use prost::Message;
use tokio::{
    sync::{oneshot, watch},
    task::yield_now,
    time::{Instant, timeout, timeout_at},
};
use tonic::{Request, Response, Status, TimeoutExpired};

use super::{MAX_BATCH_BYTES, MOST_REQUESTS, decode_headers, encode_headers};
use crate::{
    BatchedHeader, BatchedRequest, Remote, SendBatchRequest, SendBatchResponse, TRACEPARENT,
    batch_service_server::BatchService,
};

/// A larger request goes alone.
const MAX_REQUEST_BYTES: usize = 8 << 10;
/// Others are gathered while the last exchange is open, but for no longer than this after it began.
const GATHERING: Duration = Duration::from_millis(2);

type Reply = oneshot::Sender<Result<SendBatchResponse, Status>>;

pub(crate) type Batcher = Mutex<State>;

#[derive(Default)]
pub(crate) struct State {
    /// Set while a first request waits.
    gathered: Option<Vec<(BatchedRequest, Reply)>>,
    /// When the last exchange began, and a channel that closes when it ends.
    last: Option<(Instant, watch::Receiver<()>)>,
}

/// Sends what has been gathered when it is dropped, so also if the first request's caller has given up.
struct Gathering<'a> {
    remote: &'a Remote,
    /// Closed when the exchange has ended.
    open: Arc<watch::Sender<()>>,
    is_over: bool,
}

impl Remote {
    /// `alone` sends the request in the plain way.
    pub(crate) async fn batched<In: Message, Out: Message + Default, Alone>(
        &self,
        method: &str,
        request: Request<In>,
        alone: impl FnOnce(Request<In>) -> Alone,
    ) -> Result<Response<Out>, Status>
    where
        Alone: Future<Output = Result<Response<Out>, Status>>,
    {
        let headers = request.metadata().as_ref();
        let bytes = request.get_ref().encoded_len() + headers.values().map(|value| value.len()).sum::<usize>();
        if bytes > MAX_REQUEST_BYTES || headers.contains_key("grpc-timeout") {
            return Box::pin(alone(request)).await;
        }
        let (reply, answer) = oneshot::channel();
        let first = {
            let mut state = self.batcher.lock();
            match &mut state.gathered {
                Some(gathered) => {
                    gathered.push((self.encode(method, &request), reply));
                    None
                }
                None => {
                    state.gathered = Some(Vec::new());
                    Some((reply, state.last.take()))
                }
            }
        };
        if let Some((reply, last)) = first {
            let mut gathering = Gathering { remote: self, open: Arc::default(), is_over: false };
            if let Some((began, mut open)) = last {
                let _ = timeout_at(began + GATHERING, open.changed()).await;
            }
            yield_now().await;
            let mut others = gathering.end();
            if others.is_empty() {
                return Box::pin(alone(request)).await;
            }
            others.insert(0, (self.encode(method, &request), reply));
            gathering.send(others);
        }
        let answer = answer.await.map_err(|_| Status::internal("a batch ended without this request's answer"))??;
        match Status::from_header_map(&decode_headers(answer.headers)?) {
            Some(status) => Err(status),
            None => Out::decode(answer.message).map(Response::new).map_err(|error| Status::internal(error.to_string())),
        }
    }

    fn encode(&self, method: &str, request: &Request<impl Message>) -> BatchedRequest {
        let mut headers = encode_headers(request.metadata().as_ref());
        headers.extend((self.traceparent)().map(|value| BatchedHeader { name: TRACEPARENT.into(), value }));
        BatchedRequest { method: method.into(), headers, message: request.get_ref().encode_to_vec().into() }
    }

    /// A failure of the exchange is that of each request which has no answer yet, so `never_sent` holds for each.
    async fn exchange(self, batch: Vec<(BatchedRequest, Reply)>, _open: Arc<watch::Sender<()>>) {
        let (requests, mut replies): (_, Vec<_>) = batch.into_iter().map(|(it, reply)| (it, Some(reply))).unzip();
        let answering = async {
            let mut answers = self.send_batch(Request::new(SendBatchRequest { requests })).await?.into_inner();
            while let Some(answer) = answers.try_next().await? {
                let reply = replies.get_mut(answer.index as usize).and_then(Option::take);
                // A caller that has gone needs no answer.
                let _ = reply.map(|reply| reply.send(Ok(answer)));
            }
            Ok(())
        };
        let late = |_| Status::from_error(Box::new(TimeoutExpired(())));
        if let Err(status) = timeout(self.deadline, answering).await.map_err(late).flatten() {
            replies.into_iter().flatten().for_each(|reply| drop(reply.send(Err(status.clone()))));
        }
    }
}

impl Gathering<'_> {
    /// Gives the requests whose callers still wait.
    fn end(&mut self) -> Vec<(BatchedRequest, Reply)> {
        let mut state = self.remote.batcher.lock();
        (self.is_over, state.last) = (true, Some((Instant::now(), self.open.subscribe())));
        let mut gathered = state.gathered.take().unwrap_or_default();
        gathered.retain(|(_, reply)| !reply.is_closed());
        gathered
    }

    fn send(&self, requests: Vec<(BatchedRequest, Reply)>) {
        let spawn = |batch| drop(tokio::spawn(self.remote.clone().exchange(batch, self.open.clone())));
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for request in requests {
            // With its tag and length.
            let size = request.0.encoded_len() + 4;
            if batch.len() == MOST_REQUESTS || bytes + size >= MAX_BATCH_BYTES - 4 {
                spawn(mem::take(&mut batch));
                bytes = 0;
            }
            bytes += size;
            batch.push(request);
        }
        if !batch.is_empty() {
            spawn(batch);
        }
    }
}

impl Drop for Gathering<'_> {
    fn drop(&mut self) {
        if !self.is_over {
            let others = self.end();
            self.send(others);
        }
    }
}
