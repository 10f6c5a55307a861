//! Indexes plain reads by ranges of events, off the path of a call. An index entry for each would cost more than the
//! read's own row.

use std::collections::BTreeMap;

use super::{
    Store, StoreError,
    session::{Session, advance},
};

pub const RANGE_EVENTS: i64 = 4096;

/// In a statement on `streams`, that stream's first event that is kept and in no range.
pub const UNRANGED: &str = "COALESCE((SELECT next_event FROM ranged \
    WHERE ranged.stream_key = streams.stream_key AND ranged.next_event > streams.first_event), first_event)";

/// A read's sequence, and the keys of its action, user and tool.
type Read = (i64, Vec<u8>, i64, i64);

/// The keys in `read_names` of a user and a tool. They differ even if the names do not.
pub fn name_keys(user_key: Option<i64>, tool_key: Option<i64>) -> impl Iterator<Item = i64> {
    user_key.into_iter().chain(tool_key.map(|key| !key))
}

pub fn decode_offsets(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.as_chunks().0.iter().map(|&offset| u16::from_be_bytes(offset).into())
}

impl Store {
    /// Adds a range to each stream that has the events for one, and says whether there was any.
    pub async fn add_ranges(&self) -> Result<bool, StoreError> {
        let due = self.read(async move |mut session| {
            let select = session.statement("SELECT stream_key, ").sql(UNRANGED);
            let select =
                select.sql(", COALESCE((SELECT next_event FROM ranged r WHERE r.stream_key = streams.stream_key), 0)");
            let select = select.sql(" FROM streams WHERE name = 'others' AND next_event - ").sql(UNRANGED);
            let due: Vec<(i64, i64, i64)> = select.sql(" >= ").bind(RANGE_EVENTS).fetch(&mut session).await?;
            session.commit().await.map(|()| due)
        });
        let due = due.await?;
        for &(stream_key, from, position) in &due {
            let reads = self.read(async move |mut session| {
                let select = session.statement("SELECT sequence, action_key, user_key, tool_key FROM events");
                let select = select.sql(" WHERE user_key IS NOT NULL AND stream_key = ").bind(stream_key);
                let select = select.sql(" AND sequence >= ").bind(from).sql(" AND sequence < ");
                let reads = select.bind(from + RANGE_EVENTS).sql(" ORDER BY sequence").fetch(&mut session).await?;
                session.commit().await.map(|()| reads)
            });
            let reads: Vec<Read> = reads.await?;
            // Of the replicas that have read the same events, only one advances `ranged` and adds them.
            self.write(async move |mut session| {
                if advance(&mut session, "ranged", stream_key, position, from + RANGE_EVENTS).await? {
                    insert(&mut session, stream_key, from, &reads).await?;
                }
                session.commit().await
            })
            .await?;
        }
        Ok(!due.is_empty())
    }
}

async fn insert(session: &mut Session, stream_key: i64, from: i64, reads: &[Read]) -> Result<(), StoreError> {
    let keys = || reads.iter().map(|(_, key, ..)| key);
    let Some((oldest, newest)) = keys().min().zip(keys().max()) else { return Ok(()) };
    let range = session.statement("INSERT INTO read_ranges (stream_key, first_event, oldest, newest, reads) VALUES (");
    let range = range.bind(stream_key).bind(from).bind(oldest.clone()).bind(newest.clone());
    range.bind(reads.len() as i64).sql(")").execute(session).await?;

    let mut names = BTreeMap::<i64, Vec<u8>>::new();
    for &(sequence, _, user_key, tool_key) in reads {
        for name in name_keys(Some(user_key), Some(tool_key)) {
            names.entry(name).or_default().extend(((sequence - from) as u16).to_be_bytes());
        }
    }
    let names = Vec::from_iter(names);
    for run in session.runs(&names) {
        let insert = session.statement("INSERT INTO read_names (stream_key, first_event, name_key, offsets)");
        let insert = insert
            .values(run, |row, (name, offsets)| row.bind(stream_key).bind(from).bind(*name).bind(offsets.clone()));
        insert.execute(session).await?;
    }
    Ok(())
}

/// Removes the ranges that lie wholly before the event `cut`.
pub async fn remove_ranges(session: &mut Session, stream_key: i64, cut: i64) -> Result<(), StoreError> {
    for table in ["read_ranges", "read_names"] {
        let delete = session.statement("DELETE FROM ").sql(table).sql(" WHERE stream_key = ").bind(stream_key);
        delete.sql(" AND first_event <= ").bind(cut - RANGE_EVENTS).execute(session).await?;
    }
    Ok(())
}
