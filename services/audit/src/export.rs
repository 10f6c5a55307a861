//! Hands out checkpoints and exports. Each first stops trimming with a lease, then brings the tree up to date, so what
//! it gives is the log as it stood at one checkpoint, however long the sending takes.

use futures::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tonic::{Status, codegen::BoxStream};
use toolgate_clock::SharedClock;
use toolgate_ids::random_secret;
use toolgate_proof::{Checkpoint, ExportWriter};
use toolgate_proto::{Event, ExportLogRequest, ExportLogResponse, Named, Stream, Timestamp};

use crate::{
    entry::action_key,
    keys::stream_key,
    signer::{CheckpointSigner, Signed, tampered},
    store::{Page, Store},
};

/// How long trimming waits for an export that makes no progress.
const LEASE_MS: i64 = 120_000;
const RENEW_AFTER_MS: i64 = 5_000;
const CHUNK_BYTES: usize = 1 << 20;

type Chunks = mpsc::Sender<ExportLogResponse>;

/// A stream, from its first event to a checkpoint.
struct Snapshot {
    stream_key: i64,
    first: u64,
    signed: Signed,
}

pub struct Export {
    store: Store,
    signer: CheckpointSigner,
    clock: SharedClock,
    id: String,
    renewed_ms: i64,
}

impl Export {
    pub fn new(store: Store, signer: CheckpointSigner, clock: SharedClock) -> Self {
        Self { store, signer, id: random_secret(""), renewed_ms: clock.now_ms(), clock }
    }

    pub async fn checkpoints(self, workspace: &str) -> Result<Vec<String>, Status> {
        let snapshots = self.snapshot_all(workspace).await;
        self.finish().await;
        Ok(snapshots?.into_iter().map(|snapshot| snapshot.signed.note).collect())
    }

    /// The work has a task of its own, so that the lease is released when the reader goes.
    pub fn stream(mut self, request: ExportLogRequest, shutdown: CancellationToken) -> BoxStream<ExportLogResponse> {
        let stopping = || Status::unavailable("the audit service is stopping; export again");
        let (chunks, mut written) = mpsc::channel(1);
        let work = tokio::spawn(async move {
            let outcome = shutdown.run_until_cancelled(self.send(&request, &chunks)).await;
            self.finish().await;
            outcome
        });
        let outcome = stream::once(async move { work.await.ok().flatten().unwrap_or_else(|| Err(stopping())) });
        let failure = outcome.filter_map(|outcome| std::future::ready(outcome.err().map(Err)));
        stream::poll_fn(move |context| written.poll_recv(context)).map(Ok).chain(failure).boxed()
    }

    async fn send(&mut self, request: &ExportLogRequest, chunks: &Chunks) -> Result<(), Status> {
        let action = Some(request.action_id.as_str()).filter(|id| !id.is_empty());
        let mut writer = ExportWriter::new(&request.workspace, action);
        match action {
            Some(id) => self.write_action(&mut writer, &request.workspace, id, chunks).await?,
            None => {
                for snapshot in self.snapshot_all(&request.workspace).await? {
                    self.write_stream(&mut writer, snapshot, chunks).await?;
                }
            }
        }
        let time = Timestamp::from(self.clock.now()).to_string();
        writer.end(&self.signer.key, &time).map_err(|error| Status::internal(error.to_string()))?;
        flush(&mut writer, chunks).await
    }

    /// Lets trimming go on. If this fails, the lease runs out by itself.
    async fn finish(self) {
        let _ = self.store.release(&self.id).await;
    }

    async fn snapshot_all(&self, workspace: &str) -> Result<[Snapshot; 2], Status> {
        Ok([self.snapshot(workspace, Stream::Changes).await?, self.snapshot(workspace, Stream::Others).await?])
    }

    async fn snapshot(&self, workspace: &str, stream: Stream) -> Result<Snapshot, Status> {
        let stream_key = stream_key(workspace, stream);
        let (first, head) = self.store.lease(stream_key, &self.id, self.clock.now_ms() + LEASE_MS).await?;
        let signed = self.signer.sign_up_to(workspace, stream, head).await?;
        self.store.note_given(stream_key, signed.size).await?;
        Ok(Snapshot { stream_key, first, signed })
    }

    /// Sends what the store holds without checking it. The verifier checks it, and need not trust this service.
    async fn write_stream(
        &mut self,
        writer: &mut ExportWriter,
        snapshot: Snapshot,
        chunks: &Chunks,
    ) -> Result<(), Status> {
        let Snapshot { stream_key, first: mut sent, signed } = snapshot;
        writer.checkpoint(&signed.note);
        let spans = self.store.trimmed_spans(stream_key).await?;
        if spans.last().is_some_and(|span| span.to() > sent) {
            return Err(overtaken());
        }
        spans.iter().for_each(|span| writer.trimmed(span));
        while sent < signed.size {
            let Page { run, tiles } = self.store.page(stream_key, sent, signed.size).await?.ok_or_else(overtaken)?;
            for (sequence, body) in (sent..).zip(run.bodies()) {
                writer.event(body, tiles.leaf(sequence).unwrap_or_default());
            }
            flush(writer, chunks).await?;
            sent = run.to;
            let now_ms = self.clock.now_ms();
            if now_ms - self.renewed_ms >= RENEW_AFTER_MS {
                self.store.renew(&self.id, now_ms + LEASE_MS, stream_key, sent).await?;
                self.renewed_ms = now_ms;
            }
        }
        Ok(())
    }

    async fn write_action(
        &self,
        writer: &mut ExportWriter,
        workspace: &str,
        id: &str,
        chunks: &Chunks,
    ) -> Result<(), Status> {
        let key = action_key(workspace, "action_id", id)?;
        let unknown = || unknown_action(workspace, id);
        let history = self.store.history(workspace, key).await?;
        let stream = history.first().map(Event::stream).ok_or_else(unknown)?;
        let Snapshot { stream_key, first, signed } = self.snapshot(workspace, stream).await?;
        let kept: Vec<_> = history.iter().map(|event| event.sequence).filter(|&sequence| sequence >= first).collect();
        if kept.is_empty() {
            return Err(unknown());
        }
        writer.checkpoint(&signed.note);
        for sequence in kept {
            let Page { run, tiles } = self.store.proving(stream_key, sequence, signed.size).await?;
            let (Some(body), Some(leaf), Some(proof)) =
                (run.bodies().next(), tiles.leaf(sequence), tiles.inclusion_proof(sequence, signed.size))
            else {
                let origin = Checkpoint::origin(workspace, stream.name());
                return Err(tampered(&origin, &format!("event {sequence} or its hashes are missing")));
            };
            writer.proved_event(body, leaf, &proof);
            flush(writer, chunks).await?;
        }
        Ok(())
    }
}

async fn flush(writer: &mut ExportWriter, chunks: &Chunks) -> Result<(), Status> {
    for text in writer.take().chunks(CHUNK_BYTES) {
        let sent = chunks.send(ExportLogResponse { text: text.into() }).await;
        sent.map_err(|_| Status::cancelled("the export's reader has gone"))?;
    }
    Ok(())
}

pub fn unknown_action(workspace: &str, id: &str) -> Status {
    Status::not_found(format!(
        "the log of workspace {workspace} has no action {id}; if the id is right, the action may have been trimmed, \
         so look in an earlier export"
    ))
}

fn overtaken() -> Status {
    let seconds = LEASE_MS / 1000;
    Status::aborted(format!("the export was not read for {seconds} s, and trimming has overtaken it; export again"))
}
