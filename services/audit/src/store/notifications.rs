//! The queue of events that people are to be told of. Gating sends them, and says what came of each.

use toolgate_proto::{
    Action, ActionStatus, GetNotificationFailuresResponse, Notification, SettleNotificationRequest, Stream,
    TakeNotificationsResponse,
};

use super::{Store, StoreError, session::Session};
use crate::{batch::NewEvent, keys::stream_key, record};

const MOST_TAKEN: u32 = 64;
const MOST_FAILURE_CHARACTERS: usize = 500;

/// Whether the action had been parked, if the event calls for a notification.
fn occasion(NewEvent { stream, action, was, .. }: &NewEvent<'_>) -> Option<bool> {
    let was_parked = *was == Some(toolgate_domain::ActionStatus::Pending) || !action.approved_by.is_empty();
    let is_due = match action.status() {
        ActionStatus::Pending => was.is_none(),
        ActionStatus::Unknown => true,
        ActionStatus::Running => false,
        _ => was_parked,
    };
    (action.notifies && *stream == Stream::Changes && is_due).then_some(was_parked)
}

pub async fn queue_notifications(
    session: &mut Session,
    events: &[NewEvent<'_>],
    time: &str,
    now_ms: i64,
) -> Result<(), StoreError> {
    for (event, was_parked) in events.iter().filter_map(|event| Some((event, occasion(event)?))) {
        let Action { id, time: began, source, workspace, user, tool, target, status, .. } =
            event.action.as_ref().clone();
        let action = Action { id, time: began, source, workspace, user, tool, target, status, ..Action::default() };
        let body = record::encode(event.stream, event.sequence.unsigned_abs(), time, &action)?;
        let insert = session.statement("INSERT INTO notifications (stream_key, sequence, body, was_parked, due_ms)");
        let insert = insert.sql(" VALUES (").bind(event.stream_key).bind(event.sequence).bind(body);
        insert.bind(i64::from(was_parked)).bind(now_ms).sql(")").execute(session).await?;
    }
    Ok(())
}

impl Store {
    pub async fn take_notifications(
        &self,
        most: u32,
        lease_ms: u64,
        now_ms: i64,
    ) -> Result<TakeNotificationsResponse, StoreError> {
        let (mut notifications, mut first_due) = (Vec::new(), self.first_due().await?);
        if most > 0 && first_due.is_some_and(|due| due <= now_ms) {
            notifications = self
                .lease_notifications(most.min(MOST_TAKEN), now_ms, now_ms.saturating_add_unsigned(lease_ms))
                .await?;
            first_due = self.first_due().await?;
        }
        let next_due_ms = first_due.map(|due| (due - now_ms).max(0).unsigned_abs());
        Ok(TakeNotificationsResponse { notifications, next_due_ms })
    }

    async fn first_due(&self) -> Result<Option<i64>, StoreError> {
        self.read(async move |mut session| {
            let select = session.statement("SELECT MIN(due_ms) FROM notifications");
            let first: Option<(Option<i64>,)> = select.fetch(&mut session).await?.pop();
            session.commit().await.map(|()| first.and_then(|(due,)| due))
        })
        .await
    }

    async fn lease_notifications(
        &self,
        most: u32,
        now_ms: i64,
        until_ms: i64,
    ) -> Result<Vec<Notification>, StoreError> {
        self.write(async move |mut session| {
            // The outer condition is checked again on a row that another replica has just leased.
            let update =
                session.statement("UPDATE notifications SET attempts = attempts + 1, due_ms = ").bind(until_ms);
            let update = update.sql(" WHERE due_ms <= ").bind(now_ms).sql(" AND (stream_key, sequence) IN (");
            let update = update.sql("SELECT stream_key, sequence FROM notifications WHERE due_ms <= ").bind(now_ms);
            let update = update.sql(" ORDER BY attempts, due_ms, sequence LIMIT ").bind(i64::from(most));
            let update = update.sql(") RETURNING sequence, body, was_parked, settled_channels, attempts");
            let mut rows: Vec<(i64, Vec<u8>, i64, String, i64)> = update.fetch(&mut session).await?;
            session.commit().await?;
            rows.sort();
            let notifications = rows.into_iter().filter_map(|(_, body, was_parked, settled, attempts)| {
                Some(Notification {
                    event: Some(record::decode(&body).ok()?),
                    was_parked: was_parked != 0,
                    settled_channels: settled.lines().map(String::from).collect(),
                    attempts: u32::try_from(attempts - 1).unwrap_or(u32::MAX),
                })
            });
            Ok(notifications.collect())
        })
        .await
    }

    pub async fn settle_notification(&self, settled: SettleNotificationRequest, now_ms: i64) -> Result<(), StoreError> {
        self.write(async move |mut session| {
            let statement = match settled.retry_after_ms {
                None => session.statement("DELETE FROM notifications"),
                Some(wait_ms) => {
                    let failure = settled.failure.chars().filter(|c| !c.is_control()).take(MOST_FAILURE_CHARACTERS);
                    let update = session.statement("UPDATE notifications SET due_ms = ");
                    let update = update.bind(now_ms.saturating_add_unsigned(wait_ms));
                    let update = update.sql(", settled_channels = ").bind(&*settled.settled_channels.join("\n"));
                    update.sql(", failure = ").bind(&*failure.collect::<String>())
                }
            };
            let statement = statement.sql(" WHERE stream_key = ").bind(stream_key(&settled.workspace, Stream::Changes));
            statement.sql(" AND sequence = ").bind(settled.sequence.cast_signed()).execute(&mut session).await?;
            session.commit().await
        })
        .await
    }

    pub async fn notification_failures(&self, workspace: &str) -> Result<GetNotificationFailuresResponse, StoreError> {
        let stream_key = stream_key(workspace, Stream::Changes);
        self.read(async move |mut session| {
            const FAILED: &str = " FROM notifications WHERE failure <> '' AND stream_key = ";
            let select = session.statement("SELECT failure, (SELECT COUNT(*)").sql(FAILED).bind(stream_key).sql(")");
            let select = select.sql(FAILED).bind(stream_key).sql(" ORDER BY sequence DESC LIMIT 1");
            let (cause, count): (String, i64) = select.fetch(&mut session).await?.pop().unwrap_or_default();
            session.commit().await.map(|()| GetNotificationFailuresResponse { count: count.unsigned_abs(), cause })
        })
        .await
    }
}
