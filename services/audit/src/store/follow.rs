//! Reads the events after a cursor. A stream's sequences are committed in order, so none appears behind a reader.

use toolgate_proto::{FollowEventsResponse, Stream, TrimmedEvents};

use super::{Store, StoreError, session::Session};
use crate::{
    cursor::{Cursor, Place, STREAMS, mark},
    keys::stream_key,
    record,
};

const EVENTS_PER_STREAM: i64 = 256;
const PAGE_BYTES: i64 = 3 << 20;

impl Store {
    /// The place before the oldest events that are kept, or after the newest.
    pub async fn edge(&self, workspace: &str, oldest: bool) -> Result<Cursor, StoreError> {
        let workspace = workspace.to_owned();
        self.read(async move |mut session| {
            let mut places = [Place::default(); 2];
            for (stream, place) in STREAMS.into_iter().zip(&mut places) {
                let key = stream_key(&workspace, stream);
                let (first, end) = extent(&mut session, key).await?;
                place.next = if oldest { first } else { end };
                place.after = mark_before(&mut session, key, place.next).await?.unwrap_or(0);
            }
            session.commit().await?;
            Ok(Cursor { workspace: mark(workspace.as_bytes()), places })
        })
        .await
    }

    /// Gives the next page and the cursor past it, or `None` if this log never came by that place.
    pub async fn events_after(
        &self,
        workspace: &str,
        mut cursor: Cursor,
    ) -> Result<Option<(FollowEventsResponse, Cursor)>, StoreError> {
        let workspace = workspace.to_owned();
        self.read(async move |mut session| {
            let mut page = Page::default();
            let mut fits = true;
            for (stream, place) in STREAMS.into_iter().zip(&mut cursor.places) {
                fits &= page.read(&mut session, stream, stream_key(&workspace, stream), place).await?;
            }
            session.commit().await?;
            Ok(fits.then(|| (FollowEventsResponse { cursor: cursor.to_string(), ..page.response }, cursor)))
        })
        .await
    }
}

#[derive(Default)]
struct Page {
    response: FollowEventsResponse,
    bytes: i64,
}

impl Page {
    /// Adds one stream's events, and says whether `place` is in that stream.
    async fn read(
        &mut self,
        session: &mut Session,
        stream: Stream,
        key: i64,
        place: &mut Place,
    ) -> Result<bool, StoreError> {
        let (first, end) = extent(session, key).await?;
        if place.next < first {
            let (first_sequence, count) = (place.next.cast_unsigned(), first.abs_diff(place.next));
            self.response.trimmed.push(TrimmedEvents { stream: stream.into(), first_sequence, count });
            *place = Place { next: first, after: 0 };
        }
        if place.next >= end {
            return Ok(place.next == end);
        }
        if place.after != 0 && mark_before(session, key, place.next).await?.is_some_and(|mark| mark != place.after) {
            return Ok(false);
        }

        let from = place.next;
        let range = |session: &Session, column, end: i64| {
            let select = session.statement("SELECT ").sql(column).sql(" FROM events WHERE stream_key = ").bind(key);
            select.sql(" AND sequence >= ").bind(from).sql(" AND sequence < ").bind(end).sql(" ORDER BY sequence")
        };
        let sizes = range(session, "CAST(length(body) AS BIGINT)", from + EVENTS_PER_STREAM);
        let mut until = from;
        for (size,) in sizes.fetch::<(i64,)>(session).await? {
            if self.bytes > 0 && self.bytes + size > PAGE_BYTES {
                break;
            }
            self.bytes += size;
            until += 1;
        }
        let bodies: Vec<(Vec<u8>,)> = range(session, "body", until).fetch(session).await?;
        for (body,) in &bodies {
            self.response.events.push(record::decode(body)?);
        }
        if let Some((last,)) = bodies.last() {
            *place = Place { next: until, after: mark(last) };
        }
        Ok(true)
    }
}

/// A stream's first kept sequence, and its next.
async fn extent(session: &mut Session, key: i64) -> Result<(i64, i64), StoreError> {
    let select = session.statement("SELECT first_event, next_event FROM streams WHERE stream_key = ").bind(key);
    Ok(select.fetch(session).await?.pop().unwrap_or((0, 0)))
}

async fn mark_before(session: &mut Session, key: i64, sequence: i64) -> Result<Option<u64>, StoreError> {
    let select = session.statement("SELECT body FROM events WHERE stream_key = ").bind(key);
    let body: Option<(Vec<u8>,)> = select.sql(" AND sequence = ").bind(sequence - 1).fetch(session).await?.pop();
    Ok(body.map(|(body,)| mark(&body)))
}
