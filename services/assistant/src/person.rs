//! The person behind a request: who gating says they are, and the token under which it is asked on their behalf.

use std::{env, time::Duration};

use tonic::{Code, Request, Response, Status};
use toolgate_models::{Api, Endpoint};
use toolgate_proto::{self as pb, Bearer, Gating, bearer_token};

use crate::{failure::Failure, limits::WAIT_FOR_SERVICE, store::ChatName};

pub(crate) struct Person {
    bearer: Bearer,
    pub caller: pb::Caller,
    pub settings: pb::GetAssistantSettingsResponse,
}

impl Person {
    pub(crate) async fn authenticate<T>(gating: &Gating, request: &Request<T>) -> Result<Self, Status> {
        let missing = || Status::unauthenticated("this method takes an administrator's assistant token");
        let bearer = Bearer::new(bearer_token(request).ok_or_else(missing)?)?;
        let asking = gating.get_assistant_settings(bearer.request(pb::GetAssistantSettingsRequest {}));
        let mut settings = ask("gate", asking).await?;
        let caller = settings.caller.take().ok_or_else(missing)?;
        Ok(Self { bearer, caller, settings })
    }

    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        self.bearer.request(message)
    }

    pub(crate) fn chat<'a>(&'a self, session_id: &'a str) -> ChatName<'a> {
        ChatName { workspace: &self.caller.workspace, owner: &self.caller.user, session_id }
    }

    pub(crate) fn transcript_ttl(&self) -> Duration {
        Duration::from_millis(self.settings.transcript_ttl_ms)
    }

    pub(crate) fn model(&self) -> Result<Endpoint, Failure> {
        let model = self.settings.model.as_ref().ok_or(Failure::NoModel)?;
        let key = match model.key_variable.as_str() {
            "" => None,
            variable => {
                let key = env::var(variable).ok().filter(|key| !key.trim().is_empty());
                Some(key.ok_or_else(|| Failure::NoModelKey(variable.into()))?.into())
            }
        };
        let api = Api::from_name(&model.api).ok_or(Failure::NoModel)?;
        Ok(Endpoint { api, url: model.url.parse().or(Err(Failure::NoModel))?, name: model.name.clone(), key })
    }
}

/// Waits for a request that dispatches nothing. A verdict on the request is passed on; all else is UNAVAILABLE.
pub(crate) async fn ask<T>(
    service: &str,
    request: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T, Status> {
    let answer = tokio::time::timeout(WAIT_FOR_SERVICE, request).await;
    let status = match answer.unwrap_or_else(|late| Err(Status::deadline_exceeded(late.to_string()))) {
        Ok(answer) => return Ok(answer.into_inner()),
        Err(status) => status,
    };
    match status.code() {
        Code::Unauthenticated | Code::PermissionDenied | Code::NotFound | Code::ResourceExhausted => Err(status),
        _ => {
            tracing::warn!(cause = status.message(), "the {service} did not answer");
            Err(Status::unavailable(format!("toolgate's {service} cannot answer; try again shortly")))
        }
    }
}
