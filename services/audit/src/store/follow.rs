//! Reads the events after a cursor. A stream's sequences are committed in order, so none appears behind a reader.

use toolgate_proto::{FollowEventsResponse, Stream, TrimmedEvents};

use super::{
    Store, StoreError,
    body::{SIZE, STORED, unpack},
    session::Session,
};
use crate::{
    cursor::{Cursor, Position, STREAMS, fingerprint},
    keys::stream_key,
    record,
};

const EVENTS_PER_STREAM: i64 = 256;
const PAGE_BYTES: i64 = 3 << 20;

impl Store {
    /// A cursor before the oldest events that are kept, or after the newest.
    pub async fn start_cursor(&self, workspace: &str, oldest: bool) -> Result<Cursor, StoreError> {
        let workspace = workspace.to_owned();
        self.read(async move |mut session| {
            let mut positions = [Position::default(); 2];
            for (stream, position) in STREAMS.into_iter().zip(&mut positions) {
                let key = stream_key(&workspace, stream);
                let (first, end) = extent(&mut session, key).await?;
                position.next = if oldest { first } else { end };
                position.after = fingerprint_before(&mut session, key, position.next).await?.unwrap_or(0);
            }
            session.commit().await?;
            Ok(Cursor { workspace: fingerprint(workspace.as_bytes()), positions })
        })
        .await
    }

    /// Gives the next page and the cursor past it, or `None` if the cursor does not belong to this log.
    pub async fn events_after(
        &self,
        workspace: &str,
        mut cursor: Cursor,
    ) -> Result<Option<(FollowEventsResponse, Cursor)>, StoreError> {
        let workspace = workspace.to_owned();
        self.read(async move |mut session| {
            let mut page = Page::default();
            let mut fits = true;
            for (stream, position) in STREAMS.into_iter().zip(&mut cursor.positions) {
                fits &= page.read(&mut session, stream, stream_key(&workspace, stream), position).await?;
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
    /// Adds one stream's events, and says whether `position` is in that stream.
    async fn read(
        &mut self,
        session: &mut Session,
        stream: Stream,
        key: i64,
        position: &mut Position,
    ) -> Result<bool, StoreError> {
        let (first, end) = extent(session, key).await?;
        if position.next < first {
            let (first_sequence, count) = (position.next.cast_unsigned(), first.abs_diff(position.next));
            self.response.trimmed.push(TrimmedEvents { stream: stream.into(), first_sequence, count });
            *position = Position { next: first, after: 0 };
        }
        if position.next >= end {
            return Ok(position.next == end);
        }
        if position.after != 0
            && fingerprint_before(session, key, position.next)
                .await?
                .is_some_and(|fingerprint| fingerprint != position.after)
        {
            return Ok(false);
        }

        let from = position.next;
        let range = |session: &Session, column, end: i64| {
            let select = session.statement("SELECT ").sql(column).sql(" FROM events WHERE stream_key = ").bind(key);
            select.sql(" AND sequence >= ").bind(from).sql(" AND sequence < ").bind(end).sql(" ORDER BY sequence")
        };
        let sizes = range(session, SIZE, from + EVENTS_PER_STREAM);
        let mut until = from;
        for (size,) in sizes.fetch::<(i64,), _>(session).await? {
            if self.bytes > 0 && self.bytes + size > PAGE_BYTES {
                break;
            }
            self.bytes += size;
            until += 1;
        }
        let stored: Vec<(Vec<u8>,)> = range(session, STORED, until).fetch(session).await?;
        let bodies: Vec<_> = stored.into_iter().map(|(stored,)| unpack(stored)).collect();
        for body in &bodies {
            self.response.events.push(record::decode(body)?);
        }
        if let Some(last) = bodies.last() {
            *position = Position { next: until, after: fingerprint(last) };
        }
        Ok(true)
    }
}

/// A stream's first kept sequence, and its next.
async fn extent(session: &mut Session, key: i64) -> Result<(i64, i64), StoreError> {
    let select = session.statement("SELECT first_event, next_event FROM streams WHERE stream_key = ").bind(key);
    Ok(select.fetch(session).await?.pop().unwrap_or((0, 0)))
}

async fn fingerprint_before(session: &mut Session, key: i64, sequence: i64) -> Result<Option<u64>, StoreError> {
    let select = session.statement("SELECT ").sql(STORED).sql(" FROM events WHERE stream_key = ").bind(key);
    let body: Option<(Vec<u8>,)> = select.sql(" AND sequence = ").bind(sequence - 1).fetch(session).await?.pop();
    Ok(body.map(|(body,)| fingerprint(&unpack(body))))
}
