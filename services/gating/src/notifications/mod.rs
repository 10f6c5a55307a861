//! Sends the notifications that audit queues with its events. Audit leases each to one replica at a time, so one whose
//! sender dies is sent by another.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::Code;
use toolgate_clock::whole_ms;
use toolgate_domain::ActionStatus;
use toolgate_manifest::ChannelKind;
use toolgate_proto::{self as pb, Audit};
use toolgate_rpc::credentials::ServiceToken;

use self::{
    delivery::{Courier, Undelivered},
    message::Message,
};
use crate::{peers::SERVICE_TIMEOUT, pipeline::Pipeline, telemetry::count_notification};

mod delivery;
mod message;
mod signature;

const MOST_AT_ONCE: usize = 128;
/// It covers a look at the manifest and the action, and a delivery that times out.
const LEASE: Duration = Duration::from_secs(20);
const LOOK_TIMEOUT: Duration = Duration::from_millis(500);
/// How often a replica asks for notifications that it has not queued itself.
const IDLE_PAUSE: Duration = Duration::from_secs(5);
const LEAST_PAUSE: Duration = Duration::from_millis(20);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_hours(1);
const RETRIED_FOR: Duration = Duration::from_hours(72);
/// How long a notification that was given up stays in the queue, where the console finds it.
const FAILURE_SHOWN_FOR: Duration = Duration::from_hours(24);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Notifier {
    pipeline: Arc<Pipeline>,
    audit: Audit,
    service: ServiceToken,
    courier: Courier,
}

impl Notifier {
    pub(crate) fn new(pipeline: Arc<Pipeline>, audit: Audit, service: ServiceToken) -> Arc<Self> {
        Arc::new(Self { courier: Courier::new(pipeline.clock.clone()), pipeline, audit, service })
    }

    pub(crate) async fn run(self: Arc<Self>, stopping: CancellationToken) {
        let mut sending = JoinSet::new();
        stopping.run_until_cancelled(self.take_and_send(&mut sending)).await;
        // One that is cut off here is sent again once its lease has ended.
        let _ = timeout(DRAIN_TIMEOUT, async { while sending.join_next().await.is_some() {} }).await;
    }

    async fn take_and_send(self: &Arc<Self>, sending: &mut JoinSet<()>) {
        loop {
            let taken = self.take(MOST_AT_ONCE.saturating_sub(sending.len())).await.unwrap_or_default();
            for notification in taken.notifications {
                sending.spawn(self.clone().send(notification));
            }
            let pause = taken.next_due_ms.map_or(IDLE_PAUSE, Duration::from_millis).clamp(LEAST_PAUSE, IDLE_PAUSE);
            tokio::select! {
                () = sleep(pause) => {}
                () = self.pipeline.recorder.notification_queued() => {}
                Some(_) = sending.join_next() => while sending.try_join_next().is_some() {},
            }
        }
    }

    async fn take(&self, most: usize) -> Option<pb::TakeNotificationsResponse> {
        let most = u32::try_from(most).ok().filter(|most| *most > 0)?;
        let request = self.service.request(pb::TakeNotificationsRequest { most, lease_ms: whole_ms(LEASE) });
        Some(timeout(SERVICE_TIMEOUT, self.audit.take_notifications(request)).await.ok()?.ok()?.into_inner())
    }

    async fn has_ended(&self, message: &Message) -> bool {
        let Ok(id) = message.action_id().parse() else { return false };
        let events = self.pipeline.recorder.history(message.workspace(), id, Instant::now() + LOOK_TIMEOUT).await;
        events.is_ok_and(|events| events.last().is_some_and(|it| it.record.status != ActionStatus::Pending))
    }

    /// Whatever is not settled here is due again when its lease ends.
    async fn send(self: Arc<Self>, notification: pb::Notification) {
        let pb::Notification { event, was_parked, mut settled_channels, attempts } = notification;
        let mut message = Message::new(event.unwrap_or_default(), was_parked, self.pipeline.public_url.as_str());
        let definitions = match timeout(SERVICE_TIMEOUT, self.pipeline.directory.definitions(message.workspace())).await
        {
            Ok(Ok(definitions)) => Some(definitions),
            Ok(Err(status)) if status.code() == Code::NotFound => None,
            Ok(Err(_)) | Err(_) => {
                tracing::warn!(action = message.action_id(), "a notification waits, as its manifest cannot be read");
                return count_notification("failed");
            }
        };
        let channels = definitions.iter().flat_map(|definitions| &definitions.notify);
        let is_settled = |name: &str| settled_channels.iter().any(|line| line.split(' ').next() == Some(name));
        let due = channels.filter(|channel| !is_settled(&channel.url_variable));
        let due: Vec<_> = due.filter_map(|channel| Some((channel, message.occasion_for(channel)?))).collect();
        // Slack's words have no time, so a late one must not ask for a decision that has been made.
        if attempts > 0 && message.is_of_waiting() && due.iter().any(|(it, _)| it.kind == ChannelKind::Slack) {
            message.is_outdated = self.has_ended(&message).await;
        }
        let outcomes =
            join_all(due.iter().map(|(channel, occasion)| self.courier.deliver(channel, &message, *occasion)));

        let is_too_old = self.pipeline.clock.now().duration_since(message.time).is_ok_and(|age| age > RETRIED_FOR);
        let given_up = settled_channels.iter().filter(|line| line.contains(' ') && !due.is_empty());
        let (mut retry_after, mut failures) = (None, Vec::from_iter(given_up.cloned()));
        for ((channel, _), outcome) in due.iter().zip(outcomes.await) {
            let name = &channel.url_variable;
            let Err(Undelivered { cause, is_final, asked_wait }) = outcome else {
                count_notification("sent");
                settled_channels.push(name.clone());
                continue;
            };
            let is_given_up = is_final || is_too_old;
            count_notification(if is_given_up { "dropped" } else { "failed" });
            tracing::warn!(action = message.action_id(), channel = name, cause, is_given_up, "a notification failed");
            failures.push(format!("{name} {cause}{}", if is_given_up { ", so it was given up" } else { "" }));
            match is_given_up {
                true => settled_channels.extend(failures.last().cloned()),
                false => retry_after = retry_after.max(Some(backoff(attempts).max(asked_wait).min(LONGEST_RETRY))),
            }
        }
        let request = pb::SettleNotificationRequest {
            workspace: message.workspace().into(),
            sequence: message.sequence,
            retry_after_ms: (!failures.is_empty()).then(|| whole_ms(retry_after.unwrap_or(FAILURE_SHOWN_FOR))),
            settled_channels,
            failure: failures.join("; "),
        };
        let _ = timeout(SERVICE_TIMEOUT, self.audit.settle_notification(self.service.request(request))).await;
    }
}

fn backoff(attempts: u32) -> Duration {
    FIRST_RETRY.saturating_mul(2_u32.saturating_pow(attempts)).min(LONGEST_RETRY).mul_f64(1.0 - fastrand::f64() / 4.0)
}
