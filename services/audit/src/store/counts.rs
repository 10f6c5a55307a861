//! Follows each stream, adding its events' marks to the stored sums, and reads those sums.

use toolgate_proto::{CountedStep, Named, Stream};

use super::{
    Store, StoreError,
    retention::{DEFAULT_KEEP, KEEP},
    session::{Session, advance},
};
use crate::{
    counts::{GRAINS, Mark, Span, add_up, minute_of},
    keys::stream_key,
};

/// The most events of a stream that one step adds up, and that a reader adds to the stored sums by itself.
const EVENTS_PER_STEP: i64 = 16_384;

/// In a statement on `streams`, that stream's first event that is not in the sums.
pub const UNCOUNTED: &str =
    "COALESCE((SELECT next_event FROM counted WHERE counted.stream_key = streams.stream_key), 0)";

/// Some of a stream's events that are not in the sums.
struct Tail {
    from: i64,
    to: i64,
    marks: Vec<(Mark, i64)>,
}

impl Store {
    pub async fn uncounted_streams(&self, lag: i64) -> Result<Vec<i64>, StoreError> {
        self.streams_past(UNCOUNTED, lag).await
    }

    /// The streams that have over `lag` events from `position` on, which is SQL, or any there and too many in all.
    pub(super) async fn streams_past(&self, position: &'static str, lag: i64) -> Result<Vec<i64>, StoreError> {
        self.read(async move |mut session| {
            let select = session.statement("SELECT stream_key FROM streams WHERE next_event - ").sql(position);
            let select = select.sql(" > CASE WHEN action_count > COALESCE(").sql(KEEP).sql(", ").bind(DEFAULT_KEEP);
            let select = select.sql(") THEN 0 ELSE ").bind(lag).sql(" END");
            let rows: Vec<(i64,)> = select.fetch(&mut session).await?;
            session.commit().await?;
            Ok(rows.into_iter().map(|(stream_key,)| stream_key).collect())
        })
        .await
    }

    /// Adds some events to the sums, and says whether more may be due. It takes no lock on the stream's head.
    pub async fn count_step(&self, stream_key: i64, now_ms: i64) -> Result<bool, StoreError> {
        let reading = self.read(async move |mut session| {
            let tail = tail(&mut session, stream_key).await?;
            session.commit().await.map(|()| tail)
        });
        let Tail { from, to, marks } = reading.await?;
        // Of the replicas that have read the same events, only one advances `counted` and adds them.
        self.write(async move |mut session| {
            let won = advance(&mut session, "counted", stream_key, from, to).await?;
            for (grain, kept) in GRAINS.into_iter().filter(|_| won) {
                add_to_sums(&mut session, stream_key, &marks, grain, minute_of(now_ms) - kept).await?;
            }
            session.commit().await?;
            Ok(!won || to - from == EVENTS_PER_STEP)
        })
        .await
    }

    pub async fn count_calls(&self, workspace: &str, span: Span) -> Result<Vec<CountedStep>, StoreError> {
        let streams: Vec<_> = Stream::ALL.iter().map(|&stream| stream_key(workspace, stream)).collect();
        self.read(async move |mut session| {
            let mut sums: Vec<(i64, i64, i64)> = Vec::new();
            for stream_key in streams {
                let select =
                    session.statement("SELECT minute - (minute - ").bind(span.start).sql(") % ").bind(span.step);
                let select = select.sql(", status, CAST(SUM(calls) AS BIGINT) FROM call_counts WHERE stream_key = ");
                let select = select.bind(stream_key).sql(" AND grain = ").bind(span.grain);
                let select = select.sql(" AND minute >= ").bind(span.start).sql(" AND minute < ").bind(span.end);
                sums.extend(select.sql(" GROUP BY 1, 2").fetch::<(i64, i64, i64), _>(&mut session).await?);
                let recent = add_up(&tail(&mut session, stream_key).await?.marks, span.grain);
                sums.extend(recent.into_iter().map(|((minute, status), calls)| (minute, status, calls)));
            }
            session.commit().await?;
            Ok(span.steps(sums.into_iter()))
        })
        .await
    }
}

async fn tail(session: &mut Session, stream_key: i64) -> Result<Tail, StoreError> {
    let select = session.statement("SELECT next_event, ").sql(UNCOUNTED).sql(" FROM streams WHERE stream_key = ");
    let (head, from): (i64, i64) = select.bind(stream_key).fetch(session).await?.pop().unwrap_or_default();
    let to = head.min(from + EVENTS_PER_STEP);
    let select = session.statement("SELECT mark, COUNT(*) FROM events WHERE stream_key = ").bind(stream_key);
    let select = select.sql(" AND sequence >= ").bind(from).sql(" AND sequence < ").bind(to);
    let rows: Vec<(i64, i64)> = select.sql(" AND mark IS NOT NULL GROUP BY mark").fetch(session).await?;
    Ok(Tail { from, to, marks: rows.into_iter().map(|(mark, events)| (Mark::unpack(mark), events)).collect() })
}

/// Also forgets the sums from before the minute `oldest`.
async fn add_to_sums(
    session: &mut Session,
    stream_key: i64,
    marks: &[(Mark, i64)],
    grain: i64,
    oldest: i64,
) -> Result<(), StoreError> {
    let sums: Vec<_> = add_up(marks, grain).into_iter().filter(|&((minute, _), _)| minute >= oldest).collect();
    for run in session.runs(&sums) {
        let statement = session
            .statement("INSERT INTO call_counts (stream_key, grain, minute, status, calls)")
            .values(run, |row, &((minute, status), calls)| {
                row.bind(stream_key).bind(grain).bind(minute).bind(status).bind(calls)
            })
            .sql(" ON CONFLICT (stream_key, grain, minute, status)")
            .sql(" DO UPDATE SET calls = call_counts.calls + excluded.calls");
        statement.execute(session).await?;
    }
    let delete = session.statement("DELETE FROM call_counts WHERE stream_key = ").bind(stream_key);
    delete.sql(" AND grain = ").bind(grain).sql(" AND minute < ").bind(oldest).execute(session).await?;
    Ok(())
}
