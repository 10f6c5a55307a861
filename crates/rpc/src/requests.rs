//! What every gRPC request passes: the time and memory that its message may take to arrive, and what its answer holds.

use std::{
    any::Any,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::{FutureExt, StreamExt, TryFutureExt, future::BoxFuture, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Bytes;
use tokio::time::{Instant, timeout_at};
use tonic::{Status, body::Body};
use toolgate_limits::{Budget, Charge};
use toolgate_proto::batch::NotAdmitted;
use tower::Service;

use crate::connections::Admission;

const MESSAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// This much of each message is not charged to the budget, so that large messages cannot crowd out small ones.
const UNCOUNTED_BYTES: usize = 64 << 10;
/// The services, and the one other method, that answer without a credential.
const OPEN_PATHS: [&str; 4] =
    ["/grpc.", "/toolgate.v1.SignInService/", "/toolgate.v1.OauthService/", "/toolgate.v1.GatingService/GetPublicKeys"];

/// In a response's extensions, this is kept until the client has read the response.
#[derive(Clone)]
pub struct UntilRead(pub Arc<dyn Any + Send + Sync>);

struct Unread {
    bytes: Bytes,
    _kept: UntilRead,
}

impl AsRef<[u8]> for Unread {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[derive(Clone)]
pub(crate) struct Bounded<S>(pub S);

impl<S: Service<Request<Body>, Response = Response<Body>, Future: Send + 'static>> Service<Request<Body>>
    for Bounded<S>
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Body>, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let (mut head, body) = request.into_parts();
        let Some(connection) = head.extensions.remove::<Admission>() else {
            return self.0.call(Request::from_parts(head, body)).boxed();
        };
        let (path, (working, body)) = (head.uri.path(), connection.begin(body));
        let takes_credential = !OPEN_PATHS.iter().any(|open| path.starts_with(open));
        // Reflection is the only method whose client keeps its request stream open.
        let body = match path.ends_with("/ServerReflectionInfo") {
            true => Body::new(body),
            // The credential is checked after the message has arrived, so all unknown connections are one holder.
            false => bound_message(body, Budget::of_process().open(connection.known_as())),
        };
        let answered = move |response: Response<Body>| {
            // A method that fails says so in the headers.
            let has_failed = response.headers().contains_key(Status::GRPC_STATUS);
            if takes_credential && !has_failed && response.extensions().get::<NotAdmitted>().is_none() {
                connection.mark_known();
            }
            drop(working);
            keep_until_read(response)
        };
        self.0.call(Request::from_parts(head, body)).map_ok(answered).boxed()
    }
}

/// Sets a deadline for a request's message, and charges its bytes until all of it has arrived.
fn bound_message<B>(body: B, charge: Charge) -> Body
where
    B: hyper::body::Body<Data = Bytes, Error = Status> + Unpin + Send + 'static,
{
    let deadline = Instant::now() + MESSAGE_TIMEOUT;
    let frames = stream::try_unfold((body, charge, 0), move |(mut body, mut charge, before)| async move {
        let late = |_| Status::deadline_exceeded(format!("the message did not arrive within {MESSAGE_TIMEOUT:?}"));
        let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(late)?.transpose()? else {
            return Ok(None);
        };
        let length = before + frame.data_ref().map_or(0, |data| data.len());
        if length > UNCOUNTED_BYTES && !charge.grow(length - before.max(UNCOUNTED_BYTES)) {
            return Err(Status::unavailable("too many large messages are on their way; try again shortly"));
        }
        Ok(Some((frame, (body, charge, length))))
    });
    Body::new(StreamBody::new(frames.fuse()))
}

fn keep_until_read(mut response: Response<Body>) -> Response<Body> {
    let Some(kept) = response.extensions_mut().remove::<UntilRead>() else { return response };
    let with_kept = move |bytes| Bytes::from_owner(Unread { bytes, _kept: kept.clone() });
    response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(&with_kept))))
}

#[cfg(test)]
mod tests {
    use http_body_util::Full;
    use tonic::Code;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_message_that_stalls_or_finds_no_room_is_refused() {
        let budget = Budget::default();
        let receive = async |body| bound_message(body, budget.open("client")).collect().await.map(drop);
        let of_size = |bytes| Body::new(Full::new(Bytes::from(vec![0; bytes])));
        let stalled = Body::new(StreamBody::new(stream::pending::<Result<_, Status>>()));
        assert_eq!(receive(stalled).await.unwrap_err().code(), Code::DeadlineExceeded);

        let mut others = budget.open("client");
        others.settle(1 << 30);
        assert_eq!(receive(of_size(UNCOUNTED_BYTES + 1)).await.unwrap_err().code(), Code::Unavailable);
        receive(of_size(UNCOUNTED_BYTES)).await.unwrap();
        drop(others);
        receive(of_size(toolgate_proto::MAX_MESSAGE_BYTES)).await.unwrap();
    }
}
