//! Shrinks the tree's trimmed part to the few hashes that still prove each checkpoint that somebody was given.

use toolgate_proof::{Span, TileKey, Tiles, pack, unpack};

use super::{StoreError, session::Session};

/// How many given checkpoints stay provable in a stream's trimmed part. Past that, the oldest is forgotten.
const MAX_TRIMMED_CHECKPOINTS: i64 = 10_000;

const DAMAGED: StoreError = StoreError::Damaged("hash of the tree");

/// Replaces the `tiles` of the events `from..to`. The caller has locked the stream.
pub async fn fold_trimmed(
    session: &mut Session,
    stream_key: i64,
    tiles: &Tiles,
    from: u64,
    to: u64,
) -> Result<(), StoreError> {
    let passed = session.statement("DELETE FROM given_checkpoints WHERE stream_key = ").bind(stream_key);
    let passed = passed.sql(" AND size < ").bind(to.cast_signed()).sql(" RETURNING size");
    let passed: Vec<(i64,)> = passed.fetch(session).await?;
    let mut ends: Vec<_> = passed.into_iter().map(|(size,)| size.unsigned_abs()).filter(|&size| size >= from).collect();
    ends.sort_unstable();
    ends.push(to);

    // The last span grows until it meets a given checkpoint, and a new one begins there.
    let (mut growing, mut start) = (read_spans(session, stream_key, "DESC LIMIT 1").await?.pop(), from);
    for &end in &ends {
        let next = tiles.span(start, end).ok_or(DAMAGED)?;
        let span = match growing.take() {
            Some(last) => last.join(&next).ok_or(DAMAGED)?,
            None => next,
        };
        if start < end {
            store_span(session, stream_key, &span).await?;
        }
        start = end;
    }
    if ends.len() > 1 {
        forget_oldest(session, stream_key).await?;
    }
    let delete = session.statement("DELETE FROM tiles WHERE stream_key = ").bind(stream_key);
    delete.sql(" AND tile_key < ").bind(TileKey::least_needed(to).0.cast_signed()).execute(session).await?;
    Ok(())
}

async fn forget_oldest(session: &mut Session, stream_key: i64) -> Result<(), StoreError> {
    let count = session.statement("SELECT COUNT(*) FROM trimmed_spans WHERE stream_key = ").bind(stream_key);
    let (spans,): (i64,) = count.fetch(session).await?.pop().unwrap_or_default();
    for _ in MAX_TRIMMED_CHECKPOINTS + 1..spans {
        let [oldest, next] = read_spans(session, stream_key, "LIMIT 2").await?.try_into().map_err(|_| DAMAGED)?;
        store_span(session, stream_key, &oldest.join(&next).ok_or(DAMAGED)?).await?;
        let delete = session.statement("DELETE FROM trimmed_spans WHERE stream_key = ").bind(stream_key);
        delete.sql(" AND first_event = ").bind(next.from().cast_signed()).execute(session).await?;
    }
    Ok(())
}

/// Oldest first, unless `rest` of the statement says otherwise.
pub async fn read_spans(session: &mut Session, stream_key: i64, rest: &str) -> Result<Vec<Span>, StoreError> {
    let select = session.statement("SELECT first_event, next_event, hashes FROM trimmed_spans WHERE stream_key = ");
    let rows: Vec<(i64, i64, Vec<u8>)> =
        select.bind(stream_key).sql(" ORDER BY first_event ").sql(rest).fetch(session).await?;
    let spans = rows.iter().map(|(from, to, hashes)| Span::new(from.unsigned_abs(), to.unsigned_abs(), unpack(hashes)));
    spans.collect::<Option<_>>().ok_or(DAMAGED)
}

async fn store_span(session: &mut Session, stream_key: i64, span: &Span) -> Result<(), StoreError> {
    let statement = session
        .statement("INSERT INTO trimmed_spans (stream_key, first_event, next_event, hashes)")
        .values([span], |row, span| {
            row.bind(stream_key).bind(span.from().cast_signed()).bind(span.to().cast_signed()).bind(pack(span.hashes()))
        })
        .sql(" ON CONFLICT (stream_key, first_event)")
        .sql(" DO UPDATE SET next_event = excluded.next_event, hashes = excluded.hashes");
    statement.execute(session).await.map(drop)
}
