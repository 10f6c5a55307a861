//! Stores each stream's tree and latest checkpoint. Nothing here takes the lock on a stream's head.

use toolgate_proof::{TileKey, Tiles, pack, unpack};
use toolgate_store::Dialect;

use super::{Store, StoreError, session::Session};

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

    pub async fn stored_tree(&self, stream_key: i64) -> Result<StoredTree, StoreError> {
        self.read(async move |mut session| {
            let select = session.statement("SELECT size, note FROM checkpoints WHERE stream_key = ").bind(stream_key);
            let (size, note) = select.fetch::<(i64, String)>(&mut session).await?.pop().unzip();
            let select = session.statement("SELECT next_event FROM streams WHERE stream_key = ").bind(stream_key);
            let (head,): (i64,) = select.fetch(&mut session).await?.pop().unwrap_or_default();
            let (size, head) = (size.unwrap_or(0).unsigned_abs(), head.unsigned_abs());
            let tiles = read_tiles(&mut session, stream_key, TileKey::path(size)).await?;
            let next = read_run(&mut session, stream_key, size, head).await?;
            session.commit().await?;
            Ok(StoredTree { size, note, tiles, head, next })
        })
        .await
    }

    /// Of the replicas that have grown the tree from `from`, one alone stores it. Says whether this one did.
    pub async fn store_growth(
        &self,
        stream_key: i64,
        (from, to): (u64, u64),
        note: &str,
        tiles: &Tiles,
    ) -> Result<bool, StoreError> {
        let changed: Vec<_> = tiles.changed().map(|(key, hashes)| (key.0.cast_signed(), pack(hashes))).collect();
        let note = note.to_owned();
        self.write(async move |mut session| {
            let advance = session
                .statement("INSERT INTO checkpoints (stream_key, size, note)")
                .values([&*note], |row, note| row.bind(stream_key).bind(to.cast_signed()).bind(note))
                .sql(" ON CONFLICT (stream_key) DO UPDATE SET size = excluded.size, note = excluded.note")
                .sql(" WHERE checkpoints.size = ")
                .bind(from.cast_signed());
            let won = advance.execute(&mut session).await? == 1;
            for run in session.runs(if won { &changed } else { &[] }) {
                let statement = session
                    .statement("INSERT INTO tiles (stream_key, tile_key, hashes)")
                    .values(run, |row, (key, hashes)| row.bind(stream_key).bind(*key).bind(hashes.clone()))
                    .sql(" ON CONFLICT (stream_key, tile_key) DO UPDATE SET hashes = excluded.hashes");
                statement.execute(&mut session).await?;
            }
            session.commit().await.map(|()| won)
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
    let select = select.sql(" AND tile_key").among_values(keys.into_iter());
    async move {
        let rows: Vec<(i64, Vec<u8>)> = select.fetch(session).await?;
        Ok(rows.into_iter().map(|(key, hashes)| (TileKey(key.cast_unsigned()), unpack(&hashes))).collect())
    }
}

/// A run from the start of the events `from..limit`. The database concatenates the bodies, because fetching a row for
/// each would cost more than hashing it.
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
        let sum = select(session, "SELECT CAST(COALESCE(SUM(length(body)), 0) AS BIGINT)", count);
        match sum.fetch::<(i64,)>(session).await?.pop() {
            Some((bytes,)) if bytes > RUN_BYTES => count /= 2,
            _ => break,
        }
    }
    let joined = match session.dialect() {
        Dialect::Sqlite => {
            select(session, "SELECT CAST(group_concat(body, char(10)) AS BLOB) FROM (SELECT body", count)
                .sql(" ORDER BY sequence)")
        }
        Dialect::Postgres => select(session, "SELECT string_agg(body, decode('0a', 'hex') ORDER BY sequence)", count),
    };
    let (lines,): (Option<Vec<u8>>,) = joined.fetch(session).await?.pop().unwrap_or_default();
    Ok(Run { to: from + count, lines: lines.unwrap_or_default() })
}
