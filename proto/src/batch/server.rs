//! Hands each request of a batch to its method, which checks its credential as it would for a request that came alone.

use std::{collections::HashMap, task::Poll};

use futures::{
    FutureExt, StreamExt,
    future::{BoxFuture, ready},
    stream::{self, FuturesUnordered},
};
use prost::{Message, bytes::Bytes};
use tokio::sync::mpsc;
use tonic::{
    Extensions, Request, Response, Status,
    codegen::{BoxStream, http::HeaderMap},
    metadata::MetadataMap,
};

use super::{MOST_REQUESTS, decode_headers, encode_headers};
use crate::{BatchedRequest, SendBatchRequest, SendBatchResponse, batch_service_server::BatchService};

type Running = BoxFuture<'static, Result<Response<Bytes>, Status>>;

/// A method that takes and gives encoded messages.
pub struct Method {
    name: &'static str,
    run: Box<dyn Fn(Request<Bytes>) -> Running + Send + Sync>,
}

/// The methods that one server runs from batches.
#[derive(Default)]
pub struct Batches(HashMap<&'static str, Method>);

/// In a response's extensions, says that its success is no sign of a valid credential.
#[derive(Clone)]
pub struct NotAdmitted;

impl Method {
    pub(super) fn new<In: Message + Default, Out: Message, Answer>(
        name: &'static str,
        method: impl Fn(Request<In>) -> Answer + Send + Sync + 'static,
    ) -> Self
    where
        Answer: Future<Output = Result<Response<Out>, Status>> + Send + 'static,
    {
        let encode = |answer: Result<Response<Out>, _>| Ok(answer?.map(|message| message.encode_to_vec().into()));
        let run = move |request: Request<Bytes>| {
            let (metadata, extensions, message) = request.into_parts();
            match In::decode(message) {
                Ok(message) => method(Request::from_parts(metadata, extensions, message)).map(encode).boxed(),
                Err(error) => ready(Err(Status::invalid_argument(error.to_string()))).boxed(),
            }
        };
        Self { name, run: Box::new(run) }
    }
}

impl Batches {
    pub fn add(&mut self, methods: Vec<Method>) {
        self.0.extend(methods.into_iter().map(|method| (method.name, method)));
    }

    fn begin(&self, BatchedRequest { method, headers, message }: BatchedRequest) -> Result<Running, Status> {
        let method = self.0.get(&*method).ok_or_else(|| Status::unimplemented("no such method is run from a batch"))?;
        let metadata = MetadataMap::from_headers(decode_headers(headers)?);
        Ok((method.run)(Request::from_parts(metadata, Extensions::new(), message)))
    }
}

/// Also gives the answer's extensions, which may count its memory.
fn encode(index: u32, answer: Result<Response<Bytes>, Status>) -> (SendBatchResponse, Extensions) {
    match answer.map(Response::into_parts) {
        Ok((_, message, kept)) => (SendBatchResponse { index, headers: Vec::new(), message }, kept),
        Err(status) => {
            let mut headers = HeaderMap::new();
            // The code is added before anything that can fail.
            let _ = status.add_header(&mut headers);
            (SendBatchResponse { index, headers: encode_headers(&headers), message: Bytes::new() }, Extensions::new())
        }
    }
}

#[tonic::async_trait]
impl BatchService for Batches {
    async fn send_batch(
        &self,
        request: Request<SendBatchRequest>,
    ) -> Result<Response<BoxStream<SendBatchResponse>>, Status> {
        let requests = request.into_inner().requests;
        if !(1..=MOST_REQUESTS).contains(&requests.len()) {
            return Err(Status::invalid_argument(format!("a batch holds 1 to {MOST_REQUESTS} requests")));
        }
        let (sender, mut answers) = mpsc::unbounded_channel();
        let run = |(index, request)| {
            let running = self.begin(request);
            async move { encode(index, async { running?.await }.await) }
        };
        let running: FuturesUnordered<_> = (0..).zip(requests).map(run).collect();
        // In a task, because a method may hold a lock, and a client that reads no answers must not stop it there.
        tokio::spawn(async move {
            tokio::select! {
                _ = running.map(|answer| sender.send(answer)).count() => {}
                () = sender.closed() => {}
            }
        });
        let first = answers.recv().await.ok_or_else(|| Status::internal("the batch was interrupted"))?;
        let is_admitted = first.0.headers.is_empty();
        // An answer's memory stays counted until the connection has room for the next.
        let (mut first, mut sent) = (Some(first), None);
        let answers = stream::poll_fn(move |context| {
            drop(sent.take());
            let next = first.take().map_or_else(|| answers.poll_recv(context), |first| Poll::Ready(Some(first)));
            next.map(|next| {
                let (answer, kept) = next?;
                sent = Some(kept);
                Some(Ok(answer))
            })
        });
        let mut response = Response::new(answers.boxed());
        if !is_admitted {
            response.extensions_mut().insert(NotAdmitted);
        }
        Ok(response)
    }
}
