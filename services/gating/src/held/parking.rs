//! Parks a call until its person decides.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use toolgate_ids::random_secret;
use toolgate_manifest::{Arguments, Surface};
use toolgate_proto::{self as pb, ActionStatus, Stream, call_tool_response::Outcome as Wire, own_action::Ending};

use super::{ParkedCall, own_actions, parked_key, wording};
use crate::{
    call::{Call, Checked, PATIENCE, Progress},
    outcome::response,
    policy::Admitted,
    refusal::{Refusal, unavailable},
    rules,
};

const MOST_PENDING: usize = 100;
const MOST_ARGUMENT_BYTES: usize = 512 << 10;
const WITHDRAWAL_PATIENCE: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Any replica may take the decision, so only the log can tell of it.
const LOOK_EVERY: Duration = Duration::from_millis(500);

impl Call<'_> {
    /// `tool` is `None` for a name that step 2 does not know, which can never be released.
    pub(crate) async fn park(&self, tool: Option<Admitted<'_>>, arguments: &Arguments) -> Progress {
        let arguments_json = arguments.as_value().to_string();
        self.check_room(&arguments_json).await?;
        let action = self.record.with_status(ActionStatus::Pending);
        let (summary, effects) = tool.map(|tool| wording::preview_words(&tool, arguments)).unwrap_or_default();
        let card = pb::OwnAction {
            title: tool.as_ref().map_or(action.tool.as_str(), |tool| tool.heading()).into(),
            summary: summary.unwrap_or_default(),
            effects,
            arguments_json,
            expire_time: Some((self.gate.clock.now() + self.lifetime()).into()),
            client: self.standing.caller.token_label.clone(),
            approval_token: random_secret("tga_"),
            ..own_actions::bare(&action)
        };
        let stream = if tool.is_some() { Stream::Changes } else { Stream::Others };
        if let Err(refusal) =
            self.gate.recorder.hold(action.clone(), stream, self.lifetime(), String::new(), self.by).await
        {
            return Ok(response(String::new(), Err(refusal)));
        }
        let (key, fingerprint) =
            (parked_key(&action.workspace, &action.id), tool.map(|tool| tool.fingerprint().to_vec()));
        let parked = ParkedCall { action, card, fingerprint: fingerprint.unwrap_or_default(), stream: stream.into() };
        Ok(match self.gate.held.put(&key, &parked, self.lifetime(), self.by).await {
            Ok(()) => self.report(parked.card),
            Err(refusal) => self.withdraw(stream, refusal).await,
        })
    }

    /// An MCP client has no other way to follow a parked call than to repeat it, so a repeat parks nothing.
    pub(crate) async fn park_or_report(&mut self, call: &Checked<'_>) -> Progress {
        let key = format!("call:{}", self.sameness(call));
        if let Some(report) = self.report_earlier(&key).await? {
            return Ok(report);
        }
        rules::enforce(self.gate, self.standing, &call.tool, &call.arguments, &mut self.by).await?;
        let answer = self.park(Some(call.tool), &call.arguments).await?;
        if !matches!(answer.outcome, Some(Wire::Parked(_))) {
            return Ok(answer);
        }
        match self.gate.held.put_new(&key, &answer.action_id, self.lifetime(), self.by).await {
            Ok(true) => Ok(answer),
            Err(refusal) => Ok(self.withdraw(Stream::Changes, refusal).await),
            // The same call parked at the same moment. One card is enough.
            Ok(false) => {
                let withdrawn = self.record.with_status(ActionStatus::Expired);
                let report = async {
                    self.gate.recorder.claim_to_end(withdrawn, Stream::Changes, self.by).await?;
                    self.report_earlier(&key).await?.ok_or_else(|| unavailable(super::STORE, "a parked call vanished"))
                };
                Ok(report.await.unwrap_or_else(|refusal| self.answer(Err(refusal))))
            }
        }
    }

    async fn report_earlier(&self, key: &str) -> Result<Option<pb::CallToolResponse>, Refusal> {
        let Some(id) = self.gate.held.get::<String>(key, self.by).await? else { return Ok(None) };
        let card = own_actions::find(self.gate, self.standing, &id, self.by).await?;
        let Some(card) = card.filter(|card| card.status() != ActionStatus::Expired) else {
            return self.gate.held.remove_if(key, &id, self.by).await.map(|()| None);
        };
        let started = Instant::now();
        let card = self.await_decision(card).await;
        // A skip or a failure is reported once, and then the same call parks anew.
        if ![ActionStatus::Pending, ActionStatus::Running, ActionStatus::Approved].contains(&card.status()) {
            // If this fails it is reported twice, whereas `unavailable` would say that nothing was sent.
            let _ = self.gate.held.remove_if(key, &id, self.by + started.elapsed()).await;
        }
        Ok(Some(self.report(card)))
    }

    /// The card once it has ended, or as last seen when the caller's wait is over or the process is stopping.
    async fn await_decision(&self, mut card: pb::OwnAction) -> pb::OwnAction {
        let until = Instant::now() + self.from.decision_wait.min(LONGEST_WAIT);
        while matches!(card.status(), ActionStatus::Pending | ActionStatus::Running) && Instant::now() < until {
            if self.gate.shutdown.run_until_cancelled(sleep(LOOK_EVERY)).await.is_none() {
                break;
            }
            // A failed look is no refusal: the call may be running by now.
            if let Ok(Some(now)) =
                own_actions::find(self.gate, self.standing, &card.id, Instant::now() + PATIENCE).await
            {
                card = now;
            }
        }
        card
    }

    fn report(&self, mut card: pb::OwnAction) -> pb::CallToolResponse {
        // This answer reaches a model.
        card.approval_token.clear();
        let action_id = card.id.clone();
        let outcome = match card.ending.take() {
            Some(Ending::Result(result)) => Wire::Result(result),
            Some(Ending::Refusal(refusal)) => Wire::Refusal(refusal),
            None => {
                let has_page = self.standing.caller.surface == Surface::Mcp && card.status() == ActionStatus::Pending;
                let base = Some(self.from.public_url.as_str()).filter(|url| !url.is_empty());
                let base = base.unwrap_or(self.gate.public_url.as_str()).trim_end_matches('/');
                let page = format!("{base}/console/approvals/{action_id}?workspace={}", self.standing.caller.workspace);
                let approval_url = if has_page { page } else { String::new() };
                let envelope_json = wording::parked(&card, &approval_url);
                Wire::Parked(pb::Parked { envelope_json, action: Some(card), approval_url })
            }
        };
        pb::CallToolResponse { action_id, outcome: Some(outcome) }
    }

    async fn check_room(&self, arguments_json: &str) -> Result<(), Refusal> {
        if arguments_json.len() > MOST_ARGUMENT_BYTES {
            return Err(Refusal::invalid("a call that a person approves may have at most 512 KiB of arguments"));
        }
        let pending = own_actions::search(self.standing, String::new(), ActionStatus::Pending.into());
        match self.gate.recorder.list(pending, self.by).await?.len() {
            MOST_PENDING.. => Err(Refusal::TooManyParked(MOST_PENDING)),
            _ => Ok(()),
        }
    }

    /// Ends a hold that was recorded and could not be stored. If that fails too, its deadline ends it.
    pub(super) async fn withdraw(&self, stream: Stream, refusal: Refusal) -> pb::CallToolResponse {
        let ended = self.record.ended(&refusal.clone().into(), ActionStatus::Refused);
        let _ = self.gate.recorder.claim_to_end(ended, stream, Instant::now() + WITHDRAWAL_PATIENCE).await;
        self.answer(Err(refusal))
    }
}
