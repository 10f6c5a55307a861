//! Finds the open and held actions whose deadline has come, and sets aside those that cannot be read.

use toolgate_proto::{self as pb, Event};

use super::{Store, StoreError, read::LATEST_EVENT};
use crate::{batch::Phase, holds::DOUBTED_MS, record};

pub struct Overdue {
    /// As it is stored, which may be no valid key.
    pub key: Vec<u8>,
    pub is_doubted: bool,
    /// `None` if that, or the action's row, is missing or damaged.
    pub latest: Option<Event>,
}

impl Store {
    pub async fn overdue(&self, now_ms: i64, limit: usize) -> Result<Vec<Overdue>, StoreError> {
        self.read(async move |mut session| {
            let select =
                session.statement("SELECT due.action_key, deadline_ms, phase, status, last_event, (SELECT body");
            let select = select.sql(LATEST_EVENT).sql(" FROM (SELECT action_key, deadline_ms FROM open_actions");
            let select = select.sql(" WHERE deadline_ms <= ").bind(now_ms);
            let select = select.sql(" UNION ALL SELECT action_key, deadline_ms FROM holds WHERE deadline_ms <= ");
            let select = select.bind(now_ms).sql(" LIMIT ").bind(limit as i64);
            let select = select.sql(") AS due LEFT JOIN actions a ON a.action_key = due.action_key");
            let rows: Vec<Row> = select.fetch(&mut session).await?;
            session.commit().await?;
            Ok(rows.into_iter().map(read).collect())
        })
        .await
    }

    /// Its events stay in the log. It is only no longer waited for.
    pub async fn set_aside(&self, key: Vec<u8>) -> Result<(), StoreError> {
        self.write(async move |mut session| {
            for delete in ["DELETE FROM open_actions WHERE action_key = ", "DELETE FROM holds WHERE action_key = "] {
                session.statement(delete).bind(key.clone()).execute(&mut session).await?;
            }
            session.commit().await
        })
        .await
    }
}

type Row = (Vec<u8>, i64, Option<i64>, Option<i64>, Option<i64>, Option<Vec<u8>>);

fn read((key, deadline_ms, phase, status, last_event, body): Row) -> Overdue {
    let is_waiting = [Phase::Open, Phase::Held].iter().any(|&waiting| phase == Some(waiting as i64));
    let has_status = status.and_then(|status| pb::ActionStatus::decode(status.try_into().ok()?).ok()).is_some();
    let latest = body.and_then(|body| record::decode(&body).ok());
    let latest = latest.filter(|event| is_waiting && has_status && last_event == Some(event.sequence.cast_signed()));
    Overdue { key, is_doubted: deadline_ms == DOUBTED_MS, latest }
}
