//! Stores each stream's tree and latest checkpoint. Nothing here takes the lock on a stream's head.

use toolgate_proof::{TileKey, Tiles, pack, unpack};

use super::{
    Store, StoreError,
    body::{self, SIZE, STORED},
    session::Session,
};

/// The most events that are read at once, and the most bytes, unless one event is larger.
const RUN_EVENTS: u64 = 1024;
const RUN_BYTES: i64 = 1 << 20;

/// In a statement on `streams`, how many of that stream's events are under a checkpoint.
pub const SIGNED: &str =
    "COALESCE((SELECT size FROM checkpoints WHERE checkpoints.stream_key = streams.stream_key), 0)";

/// The bodies of a stream's events up to `to`, less any that are missing.
#[derive(Default)]
pub struct Run {
    pub to: u64,
    lines: Vec<u8>,
}

impl Run {
    pub fn bodies(&self) -> impl Iterator<Item = &[u8]> {
        let starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', &self.lines).map(|end| end + 1));
        let ends = memchr::memchr_iter(b'\n', &self.lines).chain([self.lines.len()]);
        starts.zip(ends).filter_map(|(start, end)| self.lines.get(start..end)).filter(|body| !body.is_empty())
    }
}

/// A tree as it is stored, not yet checked, and the events that come next.
pub struct StoredTree {
    pub size: u64,
    pub note: Option<String>,
    pub tiles: Tiles,
    /// How many events the stream has had.
    pub head: u64,
    pub next: Run,
}

/// A tree with more events, and its new checkpoint.
pub struct Growth {
    pub stream_key: i64,
    pub from: u64,
    pub to: u64,
    pub note: String,
    pub tiles: Tiles,
}

impl Store {
    /// Stores the key if the log has none yet, and gives the one that it has.
    pub async fn adopt_signer(&self, public_key: &str) -> Result<String, StoreError> {
        let public_key = public_key.to_owned();
        self.write(async move |mut session| {
            let insert = session.statement("INSERT INTO signer (id, public_key) VALUES (1, ").bind(&*public_key);
            insert.sql(") ON CONFLICT (id) DO NOTHING").execute(&mut session).await?;
            let stored =
                session.statement("SELECT public_key FROM signer WHERE id = 1").fetch(&mut session).await?.pop();
            session.commit().await?;
            stored.map(|(key,)| key).ok_or(StoreError::Damaged("signer"))
        })
        .await
    }

    /// Each stream's key, and the size of its checkpoint.
    pub async fn signed_sizes(&self) -> Result<Vec<(i64, i64)>, StoreError> {
        self.read(async move |mut session| {
            let sizes = session.statement("SELECT stream_key, size FROM checkpoints").fetch(&mut session).await?;
            session.commit().await.map(|()| sizes)
        })
        .await
    }

    /// The workspace and name of each stream whose checkpoint is not at its head.
    pub async fn unsigned_streams(&self) -> Result<Vec<(String, String)>, StoreError> {
        self.read(async move |mut session| {
            let select = session.statement("SELECT workspace, name FROM streams WHERE next_event <> ").sql(SIGNED);
            let rows: Vec<(String, String)> = select.fetch(&mut session).await?;
            session.commit().await.map(|()| rows)
        })
        .await
    }

    /// The trees of the first streams: at least one, and more while they hold less than a run's bytes together.
    pub async fn stored_trees(&self, stream_keys: Vec<i64>) -> Result<Vec<StoredTree>, StoreError> {
        self.read(async move |mut session| {
            let (mut trees, mut bytes) = (Vec::new(), 0);
            for stream_key in stream_keys {
                let select = session.statement("SELECT (SELECT next_event FROM streams WHERE stream_key = ");
                let select = select.bind(stream_key).sql("), size, note FROM (SELECT 1) AS one LEFT JOIN checkpoints");
                let row = select.sql(" ON stream_key = ").bind(stream_key).fetch(&mut session).await?.pop();
                let (head, size, note): (Option<i64>, Option<i64>, Option<String>) = row.unwrap_or_default();
                let [size, head] = [size, head].map(|number| number.unwrap_or(0).unsigned_abs());
                let tiles = read_tiles(&mut session, stream_key, TileKey::path(size)).await?;
                let next = read_run(&mut session, stream_key, size, head).await?;
                bytes += next.lines.len() as i64;
                trees.push(StoredTree { size, note, tiles, head, next });
                if bytes >= RUN_BYTES / 2 {
                    break;
                }
            }
            session.commit().await.map(|()| trees)
        })
        .await
    }

    /// Of the replicas that have grown a tree from one size, one alone stores it. Says for each whether this one did.
    /// Checkpoints are locked in the order given, which must be that of their keys.
    pub async fn store_growth(&self, grown: Vec<Growth>) -> Result<Vec<bool>, StoreError> {
        if grown.is_empty() {
            return Ok(Vec::new());
        }
        self.write(async move |mut session| {
            let (mut verdicts, mut changed) = (Vec::new(), Vec::new());
            for Growth { stream_key, from, to, note, tiles } in grown {
                let advance = session
                    .statement("INSERT INTO checkpoints (stream_key, size, note)")
                    .values([&*note], |row, note| row.bind(stream_key).bind(to.cast_signed()).bind(note))
                    .sql(" ON CONFLICT (stream_key) DO UPDATE SET size = excluded.size, note = excluded.note")
                    .sql(" WHERE checkpoints.size = ")
                    .bind(from.cast_signed());
                let won = advance.execute(&mut session).await? == 1;
                let tiles = tiles.changed().filter(|_| won);
                changed.extend(tiles.map(|(key, hashes)| (stream_key, key.0.cast_signed(), pack(hashes))));
                verdicts.push(won);
            }
            for run in session.runs(&changed) {
                let statement = session
                    .statement("INSERT INTO tiles (stream_key, tile_key, hashes)")
                    .values(run, |row, (stream_key, key, hashes)| row.bind(*stream_key).bind(*key).bind(hashes.clone()))
                    .sql(" ON CONFLICT (stream_key, tile_key) DO UPDATE SET hashes = excluded.hashes");
                statement.execute(&mut session).await?;
            }
            session.commit().await.map(|()| verdicts)
        })
        .await
    }
}

/// `keys` is not empty.
pub fn read_tiles<'s, Keys: Iterator<Item = TileKey>>(
    session: &'s mut Session,
    stream_key: i64,
    keys: Keys,
) -> impl Future<Output = Result<Tiles, StoreError>> + use<'s, Keys> {
    let keys: Vec<_> = keys.map(|key| key.0.cast_signed()).collect();
    let select = session.statement("SELECT tile_key, hashes FROM tiles WHERE stream_key = ").bind(stream_key);
    let select = select.sql(" AND tile_key").among(keys);
    async move {
        let rows: Vec<(i64, Vec<u8>)> = select.fetch(session).await?;
        Ok(rows.into_iter().map(|(key, hashes)| (TileKey(key.cast_unsigned()), unpack(&hashes))).collect())
    }
}

/// A run from the start of the events `from..limit`.
pub async fn read_run(session: &mut Session, stream_key: i64, from: u64, limit: u64) -> Result<Run, StoreError> {
    if limit <= from {
        return Ok(Run { to: from, ..Run::default() });
    }
    let select = |session: &Session, columns: &str, count: u64| {
        let select = session.statement(columns).sql(" FROM events WHERE stream_key = ").bind(stream_key);
        select
            .sql(" AND sequence >= ")
            .bind(from.cast_signed())
            .sql(" AND sequence < ")
            .bind((from + count).cast_signed())
    };
    let mut count = RUN_EVENTS.min(limit - from);
    while count > 1 {
        let sum = select(session, &format!("SELECT CAST(COALESCE(SUM({SIZE}), 0) AS BIGINT)"), count);
        match sum.fetch::<(i64,), _>(session).await?.pop() {
            Some((bytes,)) if bytes > RUN_BYTES => count /= 2,
            _ => break,
        }
    }
    let stored = select(session, &format!("SELECT {STORED}"), count).sql(" ORDER BY sequence");
    let mut lines = Vec::new();
    for (stored,) in stored.fetch::<(Option<Vec<u8>>,), _>(session).await? {
        lines.extend(body::unpack(stored.unwrap_or_default()));
        lines.push(b'\n');
    }
    Ok(Run { to: from + count, lines })
}
