//! Follows each stream, adding its events to the tree and signing the result. It extends only a tree that matches its
//! last checkpoint, so a store that was tampered with never gets a signature. Any number of replicas may do it at once.

use std::{
    collections::{HashMap, VecDeque},
    iter::zip,
    sync::Arc,
};

use anyhow::ensure;
use parking_lot::Mutex;
use tonic::Status;
use toolgate_proof::{Checkpoint, SigningKey, record_hash};
use toolgate_proto::{Named, Stream};

use crate::{
    keys::stream_key,
    store::{Growth, Store, StoredTree},
};

/// How many streams share a commit. Appends to SQLite wait for it.
const STREAMS_PER_STEP: usize = 64;

/// A checkpoint's size, and its note.
#[derive(Clone, Default)]
pub struct Signed {
    pub size: u64,
    pub note: String,
    /// What the note says. `None` if only the size is known.
    checkpoint: Option<Checkpoint>,
}

/// One stream of one workspace.
#[derive(Clone)]
struct Log {
    stream_key: i64,
    origin: String,
}

impl Log {
    fn new(workspace: &str, stream: Stream) -> Self {
        Self { stream_key: stream_key(workspace, stream), origin: Checkpoint::origin(workspace, stream.name()) }
    }
}

/// A tree that was found sound. `after` and `growth` are set if it had events to add.
struct Grown {
    before: Signed,
    after: Option<Signed>,
    growth: Option<Growth>,
    head: u64,
}

#[derive(Clone)]
pub struct CheckpointSigner {
    store: Store,
    pub key: Arc<SigningKey>,
    seen: Arc<Mutex<Seen>>,
}

struct Seen {
    /// The largest checkpoint of each stream. A store that falls behind it was rolled back.
    checkpoints: HashMap<i64, Signed>,
    /// The last resume, at which those were forgotten.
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
        let of_size = |(stream, size): (i64, i64)| (stream, Signed { size: size.unsigned_abs(), ..Signed::default() });
        let checkpoints = store.signed_sizes().await?.into_iter().map(of_size).collect();
        Ok(Self { store, key: Arc::new(key), seen: Arc::new(Mutex::new(Seen { checkpoints, resumed_ms })) })
    }

    /// Checks the store for lost events. Once an operator has accepted a log that went back, it is signed again.
    pub async fn follow_recovery(&self) -> Result<(), Status> {
        let resumed_ms = self.store.check_recovery(false).await?.resumed_ms;
        let mut seen = self.seen.lock();
        if resumed_ms > seen.resumed_ms {
            *seen = Seen { checkpoints: HashMap::new(), resumed_ms };
        }
        Ok(())
    }

    /// Signs all that is committed. One stream's failure or backlog does not hold up another.
    pub async fn sign_all(&self) -> Result<(), Status> {
        let (mut outcome, mut behind) = (Ok(()), VecDeque::new());
        for (workspace, name) in self.store.unsigned_streams().await? {
            match Stream::from_name(&name) {
                Some(stream) => behind.push_back(Log::new(&workspace, stream)),
                None => outcome = Err(tampered(&Checkpoint::origin(&workspace, &name), "no stream has this name")),
            }
        }
        let mut at_once = STREAMS_PER_STEP;
        while !behind.is_empty() {
            let mut logs: Vec<_> = behind.drain(..behind.len().min(at_once)).collect();
            logs.sort_by_key(|log| log.stream_key);
            let mut steps = match self.step(&logs).await {
                Ok(steps) => steps,
                Err(status) if logs.len() == 1 => vec![Err(status)],
                // One stream's unreadable row fails the transaction of all, so each is tried by itself.
                Err(_) => {
                    at_once = 1;
                    Vec::new()
                }
            }
            .into_iter();
            for log in logs {
                match steps.next() {
                    None => behind.push_front(log),
                    Some(Ok((signed, head))) if signed.size < head => behind.push_back(log),
                    Some(Ok(_)) => {}
                    Some(Err(status)) => outcome = Err(status),
                }
            }
        }
        outcome
    }

    /// A checkpoint of at least `size` events.
    pub async fn sign_up_to(&self, workspace: &str, stream: Stream, size: u64) -> Result<Signed, Status> {
        loop {
            for step in self.step(&[Log::new(workspace, stream)]).await? {
                let (signed, head) = step?;
                if signed.size >= size.min(head) {
                    return Ok(signed);
                }
            }
        }
    }

    /// Signs some more events of the first few `logs`, in one commit. Gives for each of those a checkpoint that is or
    /// was stored, and how many events its stream had.
    async fn step(&self, logs: &[Log]) -> Result<Vec<Result<(Signed, u64), Status>>, Status> {
        let known = || {
            let seen = self.seen.lock();
            let of_log = |log: &Log| seen.checkpoints.get(&log.stream_key).cloned().unwrap_or_default();
            (logs.iter().map(of_log).collect::<Vec<_>>(), seen.resumed_ms)
        };
        let (mut seen, resumed_ms) = known();
        let trees = self.store.stored_trees(logs.iter().map(|log| log.stream_key).collect()).await?;
        if zip(&trees, &seen).any(|(tree, seen)| tree.size < seen.size) {
            self.store.note_loss(resumed_ms).await?;
            self.follow_recovery().await?;
            zip(&mut seen, known().0).for_each(|(seen, now)| seen.size = seen.size.min(now.size));
        }
        let (key, owned_logs) = (self.key.clone(), logs.to_vec());
        let hashing = tokio::task::spawn_blocking(move || {
            let each = zip(owned_logs, zip(trees, seen));
            let grow =
                |(log, (tree, seen)): (Log, _)| grow(&log, tree, &seen, &key).map_err(|it| tampered(&log.origin, &it));
            each.map(grow).collect::<Vec<_>>()
        });
        let mut grown = hashing.await.map_err(|_| Status::unavailable("the audit service is stopping"))?;
        let growth = grown.iter_mut().flatten().filter_map(|grown| grown.growth.take()).collect();
        let mut verdicts = self.store.store_growth(growth).await?.into_iter();
        let mut seen = self.seen.lock();
        let steps = zip(logs, grown).map(|(log, grown)| {
            let Grown { before, after, head, .. } = grown?;
            let stored = after.filter(|_| verdicts.next() == Some(true)).unwrap_or(before);
            let known = seen.checkpoints.entry(log.stream_key).or_default();
            if stored.size >= known.size {
                *known = stored.clone();
            }
            Ok((stored, head))
        });
        Ok(steps.collect())
    }
}

/// Checks the stored tree, and adds the next events to it.
fn grow(log: &Log, tree: StoredTree, seen: &Signed, key: &SigningKey) -> Result<Grown, String> {
    const MISMATCH: &str = "its stored tree does not match its last checkpoint";
    let StoredTree { size, note, mut tiles, head, next } = tree;
    if size < seen.size || head < size {
        return Err(format!("it has gone back from a checkpoint of {} events", seen.size.max(size)));
    }
    let stored = Checkpoint { origin: log.origin.clone(), size, root: tiles.root(size).ok_or(MISMATCH)? };
    // A note that this replica has checked or made needs no second look at its signature.
    let is_seen = |note: &String| *note == seen.note && seen.checkpoint.as_ref() == Some(&stored);
    let note = match note {
        Some(note) if is_seen(&note) || Checkpoint::open(&note, key.public())? == stored => note,
        Some(_) => return Err(MISMATCH.into()),
        None => stored.sign(key).map_err(|error| error.to_string())?,
    };
    let mut to = size;
    for body in next.bodies() {
        tiles.push(to, record_hash(body)).ok_or(MISMATCH)?;
        to += 1;
    }
    if to != next.to {
        return Err(format!("of its events from {size} to {}, some are missing or changed", next.to));
    }
    let grown = Checkpoint { origin: log.origin.clone(), size: to, root: tiles.root(to).ok_or(MISMATCH)? };
    let before = Signed { size, note, checkpoint: Some(stored) };
    if to == size {
        return Ok(Grown { before, after: None, growth: None, head });
    }
    let note = grown.sign(key).map_err(|error| error.to_string())?;
    let growth = Growth { stream_key: log.stream_key, from: size, to, note: note.clone(), tiles };
    Ok(Grown { before, after: Some(Signed { size: to, note, checkpoint: Some(grown) }), growth: Some(growth), head })
}

pub fn tampered(origin: &str, cause: &str) -> Status {
    let message = format!(
        "the log {origin} was changed or damaged in its store, and is not signed any further: {cause}; \
         keep a copy of the store as evidence, then restore it from a backup"
    );
    tracing::error!("{message}");
    Status::data_loss(message)
}
