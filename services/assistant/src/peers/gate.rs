//! Every request to gating, all but two under the person's token. An approval token never leaves this file.

use std::{collections::HashMap, time::Duration};

use tonic::{Code, Request, Status};
use toolgate_domain::{ActionStatus, Reason};
use toolgate_keys::TranscriptKey;
use toolgate_proto::{self as pb, Bearer, Gating, Remote, bearer_token, call_tool_response::Outcome};
use toolgate_rpc::credentials::ServiceToken;

use super::timeout::with_timeout;
use crate::{
    action::{Decision, ParkedAction},
    failure::Failure,
    model::ModelSetting,
    person::{Person, Settings},
    preamble::Preamble,
    request::RunInput,
    transcript::{Answer, Call, ChatFacts, Label},
    wording::{self, PageInView},
};

const SERVICE: &str = "gate";

pub(crate) struct Gate(Gating, ServiceToken);

impl Gate {
    pub(crate) fn new(gating: Gating, service: ServiceToken) -> Self {
        Self(gating, service)
    }

    /// The workspaces and names of the users removed after number `after`, and the number of the last of them.
    pub(crate) async fn removals(&self, after: u64) -> Result<(Vec<(String, String)>, u64), Status> {
        let asking = self.0.list_removals(self.1.request(pb::ListRemovalsRequest { after }));
        let removed = with_timeout(SERVICE, asking).await?;
        Ok((removed.users.into_iter().map(|user| (user.workspace, user.name)).collect(), removed.last))
    }

    pub(crate) async fn transcript_key(&self) -> Result<TranscriptKey, Status> {
        let asking = self.0.get_transcript_key(self.1.request(pb::GetTranscriptKeyRequest {}));
        let key = with_timeout(SERVICE, asking)
            .await
            .and_then(|answer| TranscriptKey::new(&answer.secret).map_err(|error| Status::internal(error.to_string())));
        key.map_err(|status| {
            tracing::warn!(cause = status.message(), "gating does not give the key of chats");
            Status::unavailable("the assistant has no key for its chats yet; try again shortly")
        })
    }

    pub(crate) async fn authenticate<T>(&self, request: &Request<T>) -> Result<Person, Status> {
        let missing = || Status::unauthenticated("this method takes an administrator's assistant token");
        let bearer = Bearer::new(bearer_token(request).ok_or_else(missing)?)?;
        let asking = self.0.get_assistant_settings(bearer.request(pb::GetAssistantSettingsRequest {}));
        let response = with_timeout(SERVICE, asking).await?;
        let pb::Caller { workspace, user, .. } = response.caller.ok_or_else(missing)?;
        let settings = Settings {
            model: ModelSetting(response.model),
            instructions: response.instructions,
            message_limit: response.message_limit,
            message_period: Duration::from_millis(response.message_period_ms),
            transcript_ttl: Duration::from_millis(response.transcript_ttl_ms),
        };
        Ok(Person { bearer, workspace, user, settings })
    }

    /// The stored form of a new chat's preamble, with the tools that the person has now.
    pub(crate) async fn new_preamble(&self, person: &Person) -> Result<Vec<u8>, Status> {
        let request = pb::ListToolsRequest { only_surface: pb::Surface::Assistant.into(), ..Default::default() };
        let tools = with_timeout(SERVICE, self.0.list_tools(person.request(request))).await?.tools;
        Ok(Preamble::encode(wording::system(&person.user, &person.settings.instructions), tools))
    }

    /// The labels of those of `names` that the person can see, by name.
    pub(crate) async fn labels(&self, person: &Person, names: Vec<String>) -> Result<HashMap<String, Label>, Status> {
        if names.is_empty() {
            return Ok(HashMap::new());
        }
        let request = pb::ListToolsRequest { names, ..Default::default() };
        let tools = with_timeout(SERVICE, self.0.list_tools(person.request(request))).await?.tools;
        Ok(tools.iter().map(|tool| (tool.name.clone(), tool.into())).collect())
    }

    pub(crate) async fn resolve_view(&self, person: &Person, url: &str) -> Result<PageInView, Status> {
        if url.is_empty() {
            return Ok(PageInView::default());
        }
        let request = person.request(pb::ResolveViewRequest { url: url.into() });
        let view = with_timeout(SERVICE, self.0.resolve_view(request)).await?;
        let [url, resource_type, resource_id] = [url.into(), view.resource_type, view.resource_id].map(non_empty);
        Ok(PageInView { url, resource_type, resource_id })
    }

    /// Gives the answer, and the action if the call parked. Fails only if the person's token is no longer good.
    pub(crate) async fn call(
        &self,
        person: &Person,
        (input, facts): (&RunInput, &ChatFacts),
        call: &Call,
    ) -> Result<(Answer, Option<ParkedAction>), Status> {
        let request = person.request(pb::CallToolRequest {
            name: call.name.clone(),
            arguments_json: call.arguments_json.clone(),
            only_surface: pb::Surface::Assistant.into(),
            session_id: input.session_id.clone(),
            view_url: input.view_url.clone(),
            cut_long_answer: true,
            chat: Some(facts.into()),
            ..Default::default()
        });
        match self.0.call_tool(request).await {
            Ok(response) => Ok(answer_of(response.into_inner())),
            Err(status) if status.code() == Code::Unauthenticated => Err(status),
            Err(status) => Ok((unanswered(&status), None)),
        }
    }

    /// Returns how many it skipped. Gating's list is used, since the chat itself may be unreadable.
    pub(crate) async fn skip_open_cards(&self, person: &Person, session_id: &str) -> Result<u32, Status> {
        let (status, decision) = (pb::ActionStatus::Pending.into(), pb::Decision::Skip.into());
        let (mut page_token, mut skipped) = (String::new(), 0);
        loop {
            let search = pb::ListOwnActionsRequest { session_id: session_id.into(), status, page_token, past: false };
            let page = with_timeout(SERVICE, self.0.list_own_actions(person.request(search))).await?;
            for pb::OwnAction { id, approval_token, .. } in page.actions.into_iter().filter(|action| action.is_own) {
                let request = person.request(pb::DecideActionRequest { id, approval_token, decision, remember: false });
                skipped += u32::from(with_timeout(SERVICE, self.0.decide_action(request)).await?.carried_out);
            }
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return Ok(skipped);
            }
        }
    }

    /// Brings `parked` up to date, after carrying out `decision` if it is still pending.
    pub(crate) async fn settle(
        &self,
        person: &Person,
        parked: ParkedAction,
        decision: Option<Decision>,
    ) -> Result<ParkedAction, Failure> {
        let id = parked.id().to_string();
        let request = person.request(pb::GetOwnActionRequest { id: id.clone() });
        let found = match with_timeout(SERVICE, self.0.get_own_action(request)).await {
            Ok(response) => response.action,
            // The action has been trimmed from the log.
            Err(status) if status.code() == Code::NotFound => None,
            Err(status) => return Err(Failure::Service(status)),
        };
        let Some(found) = found else { return Ok(parked.with_unknown_outcome()) };
        let approval_token = found.approval_token.clone();
        // An unknown status may not be final, so the card stays open.
        let latest = ParkedAction::try_from(found).map_err(|_| {
            Failure::Service(Status::unavailable("the assistant service cannot read a card's status; upgrade it"))
        })?;
        let remember = decision == Some(Decision::ApproveAndRemember);
        let decision = match decision.filter(|_| latest.status() == ActionStatus::Pending) {
            Some(Decision::Approve | Decision::ApproveAndRemember) => pb::Decision::Approve,
            Some(Decision::Skip) => pb::Decision::Skip,
            None => return Ok(parked.updated(latest)),
        };
        let request =
            person.request(pb::DecideActionRequest { id, approval_token, decision: decision.into(), remember });
        let decided = self.0.decide_action(request).await.map_err(|status| match status.code() {
            Code::PermissionDenied | Code::ResourceExhausted => Failure::DecisionRefused(status),
            Code::Unauthenticated => Failure::Service(status),
            _ => Failure::DecisionLost,
        })?;
        Ok(match decided.into_inner().action {
            Some(decided) => parked.updated(decided.try_into().or(Err(Failure::DecisionLost))?),
            None => parked.with_unknown_outcome(),
        })
    }
}

fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

fn answer_of(response: pb::CallToolResponse) -> (Answer, Option<ParkedAction>) {
    let pb::CallToolResponse { action_id, outcome, untrusted_tool, .. } = response;
    let plain = |text| Answer { text, ..Default::default() };
    let (answer, parked) = match outcome {
        Some(Outcome::Result(pb::ToolResult { text, notes, items, files, .. })) => {
            let text = wording::with_notes(text, &notes);
            (Answer { notes, items, files, ..plain(text) }, None)
        }
        Some(Outcome::Preview(preview)) => (plain(preview.envelope_json), None),
        Some(Outcome::Parked(parked)) => match parked.action.map(ParkedAction::try_from).transpose() {
            Ok(action) => (plain(parked.envelope_json), action),
            Err(_) => (Answer::outcome_unknown(), None),
        },
        // With a reason that only a newer gating knows, the call is still an error and the message says why.
        Some(Outcome::Refusal(refusal)) => {
            (Answer::error(pb::Reason::decode(refusal.reason).ok(), refusal.message), None)
        }
        None => (Answer::outcome_unknown(), None),
    };
    // The id is empty for a call that was not recorded.
    (Answer { action_id: action_id.parse().ok(), untrusted_tool, ..answer }, parked)
}

fn unanswered(status: &Status) -> Answer {
    tracing::warn!(code = ?status.code(), "the gate did not answer a call");
    match Remote::never_sent(status) {
        true => Answer::error(Some(Reason::Unavailable), wording::NOT_SENT),
        false => Answer::outcome_unknown(),
    }
}
