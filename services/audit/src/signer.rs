//! Follows each stream, adding its events to the tree and signing the result. It extends only a tree that matches its
//! last checkpoint, so a store that was tampered with never gets a signature. Any number of replicas may do it at once.

use std::{collections::HashMap, sync::Arc};

use anyhow::ensure;
use parking_lot::Mutex;
use tonic::Status;
use toolgate_proof::{Checkpoint, SigningKey, record_hash};
use toolgate_proto::{Named, Stream};

use crate::{
    keys::stream_key,
    store::{Store, StoredTree},
};

/// A checkpoint's size, and its note.
pub struct Signed {
    pub size: u64,
    pub note: String,
}

#[derive(Clone)]
pub struct CheckpointSigner {
    store: Store,
    pub key: Arc<SigningKey>,
    seen: Arc<Mutex<Seen>>,
}

struct Seen {
    /// The largest checkpoint of each stream. A store that falls behind it was rolled back.
    sizes: HashMap<i64, u64>,
    /// The last resume, at which the sizes were forgotten.
    resumed_ms: i64,
}

impl CheckpointSigner {
    pub async fn start(store: Store, key: SigningKey) -> anyhow::Result<Self> {
        let public_key = key.public().to_string();
        ensure!(
            store.adopt_signer(&public_key).await? == public_key,
            "the audit key is not the one that this log was signed with; set TOOLGATE_AUDIT_KEY to the original key"
        );
        let resumed_ms = store.check_recovery(false).await?.resumed_ms;
        let sizes =
            store.signed_sizes().await?.into_iter().map(|(stream, size)| (stream, size.unsigned_abs())).collect();
        Ok(Self { store, key: Arc::new(key), seen: Arc::new(Mutex::new(Seen { sizes, resumed_ms })) })
    }

    /// Checks the store for lost events. Once an operator has accepted a log that went back, it is signed again.
    pub async fn follow_recovery(&self) -> Result<(), Status> {
        let resumed_ms = self.store.check_recovery(false).await?.resumed_ms;
        let mut seen = self.seen.lock();
        if resumed_ms > seen.resumed_ms {
            *seen = Seen { sizes: HashMap::new(), resumed_ms };
        }
        Ok(())
    }

    /// Signs all that is committed. One stream's failure or backlog does not hold up another.
    pub async fn sign_all(&self) -> Result<(), Status> {
        let mut outcome = Ok(());
        let mut behind = self.store.unsigned_streams().await?;
        while !behind.is_empty() {
            let mut has_more = Vec::new();
            for (workspace, name) in behind {
                let Some(stream) = Stream::from_name(&name) else {
                    outcome = Err(tampered(&Checkpoint::origin(&workspace, &name), "no stream has this name"));
                    continue;
                };
                match self.step(&workspace, stream).await {
                    Ok((signed, head)) if signed.size < head => has_more.push((workspace, name)),
                    Ok(_) => {}
                    Err(status) => outcome = Err(status),
                }
            }
            behind = has_more;
        }
        outcome
    }

    /// A checkpoint of at least `size` events.
    pub async fn sign_up_to(&self, workspace: &str, stream: Stream, size: u64) -> Result<Signed, Status> {
        loop {
            let (signed, head) = self.step(workspace, stream).await?;
            if signed.size >= size.min(head) {
                return Ok(signed);
            }
        }
    }

    /// Signs some more events. Gives a checkpoint that is or was stored, and how many events the stream had.
    async fn step(&self, workspace: &str, stream: Stream) -> Result<(Signed, u64), Status> {
        let (stream_key, origin) = (stream_key(workspace, stream), Checkpoint::origin(workspace, stream.name()));
        let known = || {
            let seen = self.seen.lock();
            (seen.sizes.get(&stream_key).copied().unwrap_or(0), seen.resumed_ms)
        };
        let (mut seen, resumed_ms) = known();
        let mut tree = self.store.stored_tree(stream_key).await?;
        if tree.size < seen {
            self.store.note_loss(resumed_ms).await?;
            self.follow_recovery().await?;
            seen = seen.min(known().0);
        }
        let key = self.key.clone();
        let hashing = tokio::task::spawn_blocking(move || {
            let notes = grow(&mut tree, &origin, seen, &key).map_err(|cause| tampered(&origin, &cause));
            notes.map(|notes| (tree, notes))
        });
        let (tree, [before, after]) =
            hashing.await.map_err(|_| Status::unavailable("the audit service is stopping"))??;
        let sizes @ (from, to) = (tree.size, tree.next.to);
        let signed = match from < to && self.store.store_growth(stream_key, sizes, &after, &tree.tiles).await? {
            true => Signed { size: to, note: after },
            false => Signed { size: from, note: before },
        };
        self.seen
            .lock()
            .sizes
            .entry(stream_key)
            .and_modify(|seen| *seen = signed.size.max(*seen))
            .or_insert(signed.size);
        Ok((signed, tree.head))
    }
}

/// Checks the stored tree, and adds the next events to its tiles. Gives the notes from before and after that.
fn grow(tree: &mut StoredTree, origin: &str, seen: u64, key: &SigningKey) -> Result<[String; 2], String> {
    const MISMATCH: &str = "its stored tree does not match its last checkpoint";
    let StoredTree { size, note, tiles, head, next } = tree;
    if *size < seen || *head < *size {
        return Err(format!("it has gone back from a checkpoint of {} events", seen.max(*size)));
    }
    let stored = Checkpoint { origin: origin.into(), size: *size, root: tiles.root(*size).ok_or(MISMATCH)? };
    let before = match note.take() {
        Some(note) if Checkpoint::open(&note, key.public())? == stored => note,
        Some(_) => return Err(MISMATCH.into()),
        None => stored.sign(key).map_err(|error| error.to_string())?,
    };
    let mut sequence = *size;
    for body in next.bodies() {
        tiles.push(sequence, record_hash(body)).ok_or(MISMATCH)?;
        sequence += 1;
    }
    if sequence != next.to {
        return Err(format!("of its events from {size} to {}, some are missing or changed", next.to));
    }
    let grown = Checkpoint { size: sequence, root: tiles.root(sequence).ok_or(MISMATCH)?, ..stored };
    Ok([before, grown.sign(key).map_err(|error| error.to_string())?])
}

pub fn tampered(origin: &str, cause: &str) -> Status {
    let message = format!(
        "the log {origin} was changed or damaged in its store, and is not signed any further: {cause}; \
         keep a copy of the store as evidence, then restore it from a backup"
    );
    tracing::error!("{message}");
    Status::data_loss(message)
}
