//! What an export reads, in short transactions, and the lease that keeps trimming away from it meanwhile.

use toolgate_proof::{Span, TileKey, Tiles};

use super::{
    Store, StoreError,
    spans::read_spans,
    tree::{Run, read_run, read_tiles},
};

/// Events, and the tiles that hold their hashes.
pub struct Page {
    pub run: Run,
    pub tiles: Tiles,
}

impl Store {
    /// Stops the stream from being trimmed any further. Gives the stream's first event, and how many it has had.
    pub async fn lease(&self, stream_key: i64, export: &str, deadline_ms: i64) -> Result<(u64, u64), StoreError> {
        let export = export.to_owned();
        self.write(async move |mut session| {
            let lock = session.statement("UPDATE streams SET first_event = first_event WHERE stream_key = ");
            let lock = lock.bind(stream_key).sql(" RETURNING first_event, next_event");
            let (first, next): (i64, i64) = lock.fetch(&mut session).await?.pop().unwrap_or_default();
            let insert = session.statement("INSERT INTO export_leases (stream_key, export, first_event, deadline_ms)");
            let insert =
                insert.values([&*export], |row, id| row.bind(stream_key).bind(id).bind(first).bind(deadline_ms));
            insert.execute(&mut session).await?;
            session.commit().await?;
            Ok((first.unsigned_abs(), next.unsigned_abs()))
        })
        .await
    }

    /// Renews all of an export's leases, and lets one stream be trimmed up to `sent`.
    pub async fn renew(&self, export: &str, deadline_ms: i64, stream_key: i64, sent: u64) -> Result<(), StoreError> {
        let export = export.to_owned();
        self.write(async move |mut session| {
            let update = session.statement("UPDATE export_leases SET deadline_ms = ").bind(deadline_ms);
            let update = update.sql(", first_event = CASE stream_key WHEN ").bind(stream_key).sql(" THEN ");
            let update = update.bind(sent.cast_signed()).sql(" ELSE first_event END WHERE export = ").bind(&*export);
            update.execute(&mut session).await?;
            session.commit().await
        })
        .await
    }

    pub async fn release(&self, export: &str) -> Result<(), StoreError> {
        let export = export.to_owned();
        self.write(async move |mut session| {
            session.statement("DELETE FROM export_leases WHERE export = ").bind(&*export).execute(&mut session).await?;
            session.commit().await
        })
        .await
    }

    /// Makes trimming keep the hashes that prove a checkpoint of this size. The caller holds a lease.
    pub async fn note_given(&self, stream_key: i64, size: u64) -> Result<(), StoreError> {
        self.write(async move |mut session| {
            let insert = session.statement("INSERT INTO given_checkpoints (stream_key, size)");
            let insert = insert.values([size.cast_signed()], |row, size| row.bind(stream_key).bind(size));
            insert.sql(" ON CONFLICT (stream_key, size) DO NOTHING").execute(&mut session).await?;
            session.commit().await
        })
        .await
    }

    pub async fn trimmed_spans(&self, stream_key: i64) -> Result<Vec<Span>, StoreError> {
        self.read(async move |mut session| {
            let spans = read_spans(&mut session, stream_key, "").await?;
            session.commit().await.map(|()| spans)
        })
        .await
    }

    /// The first page of the events `from..size`, which must not be an empty range. `None` if `from` is trimmed.
    pub async fn page(&self, stream_key: i64, from: u64, size: u64) -> Result<Option<Page>, StoreError> {
        self.read(async move |mut session| {
            let select = session.statement("SELECT first_event FROM streams WHERE stream_key = ").bind(stream_key);
            let (first,): (i64,) = select.fetch(&mut session).await?.pop().unwrap_or_default();
            let run = read_run(&mut session, stream_key, from, size).await?;
            let tiles = read_tiles(&mut session, stream_key, TileKey::leaves(from, run.to)).await?;
            session.commit().await?;
            Ok((first.unsigned_abs() <= from).then_some(Page { run, tiles }))
        })
        .await
    }

    /// One event, and the tiles that prove it in a tree of this size.
    pub async fn proving(&self, stream_key: i64, sequence: u64, size: u64) -> Result<Page, StoreError> {
        self.read(async move |mut session| {
            let run = read_run(&mut session, stream_key, sequence, sequence + 1).await?;
            let tiles =
                read_tiles(&mut session, stream_key, TileKey::path(sequence).chain(TileKey::path(size))).await?;
            session.commit().await?;
            Ok(Page { run, tiles })
        })
        .await
    }
}
