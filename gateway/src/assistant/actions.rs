//! Lists a person's actions, and passes on their decisions.

use axum::{
    Extension, Json,
    extract::{Query, rejection::QueryRejection},
};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use toolgate_proto::{self as pb, ActionStatus, Decision, Named};

use super::{
    card::Card,
    error::ApiError,
    input::{Id, Input},
    person::Person,
};

type Answer<T> = Result<Json<T>, ApiError>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Actions {
    actions: Vec<Card>,
    #[serde(skip_serializing_if = "String::is_empty")]
    next_page_token: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Filter {
    status: Option<String>,
    #[serde(default)]
    page_token: String,
}

type Filtered = Result<Query<Filter>, QueryRejection>;

/// Unknown fields are refused, so that a client cannot send edited arguments and believe that they ran.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DecisionBody {
    approval_token: String,
    #[serde(default)]
    remember: bool,
}

pub async fn of_person(person: Extension<Person>, filter: Filtered) -> Answer<Actions> {
    let Query(filter) = filter.map_err(|rejection| ApiError::invalid(rejection.body_text()))?;
    let status = filter.status.map_or(Some(ActionStatus::Unspecified), |name| ActionStatus::from_name(&name));
    let status = status.ok_or_else(|| {
        let names: Vec<_> = ActionStatus::ALL.iter().map(|status| status.name()).collect();
        ApiError::invalid(format!("`status` must be one of: {}", names.join(", ")))
    })?;
    list(
        &person,
        pb::ListOwnActionsRequest { status: status.into(), page_token: filter.page_token, ..Default::default() },
    )
    .await
}

pub async fn of_chat(person: Extension<Person>, Id(session_id): Id, filter: Filtered) -> Answer<Actions> {
    let Query(Filter { page_token, .. }) = filter.map_err(|rejection| ApiError::invalid(rejection.body_text()))?;
    let listed =
        list(&person, pb::ListOwnActionsRequest { session_id: session_id.clone(), page_token, ..Default::default() })
            .await?;
    // Only the assistant can tell a chat without actions from one that is not this person's.
    if listed.actions.is_empty() {
        person.assistant.get_transcript(person.credential.request(pb::GetTranscriptRequest { session_id })).await?;
    }
    Ok(listed)
}

async fn list(person: &Person, search: pb::ListOwnActionsRequest) -> Answer<Actions> {
    let page = person.gating.list_own_actions(person.credential.request(search)).await?.into_inner();
    Ok(Json(Actions {
        actions: page.actions.into_iter().map(Card::from).collect(),
        next_page_token: page.next_page_token,
    }))
}

pub async fn approve(person: Extension<Person>, Id(id): Id, Input(body): Input<DecisionBody>) -> Answer<Card> {
    decide(&person, id, body, Decision::Approve).await
}

pub async fn skip(person: Extension<Person>, Id(id): Id, Input(body): Input<DecisionBody>) -> Answer<Card> {
    decide(&person, id, body, Decision::Skip).await
}

async fn decide(
    person: &Person,
    id: String,
    DecisionBody { approval_token, remember }: DecisionBody,
    decision: Decision,
) -> Answer<Card> {
    let request =
        person.credential.request(pb::DecideActionRequest { id, approval_token, decision: decision.into(), remember });
    let lost =
        "the decision was sent and its answer was lost; repeat it, which runs nothing twice, to see how it ended";
    let decided = person.gating.decide_action(request).await;
    let decided = decided.map_err(|status| ApiError::unanswered(status, lost))?.into_inner();
    let action = decided.action.unwrap_or_default();
    match decided.carried_out {
        true => Ok(Json(action.into())),
        false => Err(conflict(action)),
    }
}

fn conflict(action: pb::OwnAction) -> ApiError {
    let (status, refusal, card) = (action.status(), action.reason().name(), Card::from(action));
    let (reason, message) = match status {
        ActionStatus::Refused => (refusal, card.message.clone().unwrap_or_else(|| "the gate refused it".into())),
        ActionStatus::Expired => ("expired", "the action has expired and did not run; ask for it again".into()),
        ActionStatus::Pending => ("already_decided", "you have approved this action; it waits for others".into()),
        ActionStatus::Unknown => {
            ("already_decided", "the action may have run; check in the app before asking again".into())
        }
        _ => ("already_decided", format!("the action was decided before; its status is {}", status.name())),
    };
    ApiError::new(StatusCode::CONFLICT, reason, message).about(card)
}
