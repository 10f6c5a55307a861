//! The gRPC face of the gate, and step 0: who the caller is comes from the registry, never from the request.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout_at};
use tonic::{Code, Request, Response, Status};
use toolgate_clock::whole_ms;
use toolgate_ids::USER_TOKEN_PREFIX;
use toolgate_manifest::Surface;
use toolgate_proto::{self as pb, Named, bearer_token, gating_service_server::GatingService};
use toolgate_telemetry::trace::{InTrace, Span};

use crate::{
    Gate,
    call::{Call, PATIENCE},
    directory::Standing,
    explain::explain,
    grant_preview,
    held::{decide, own_actions},
    listing,
    outcome::response,
    policy,
    record::Provenance,
    refusal::{Refusal, unavailable},
    telemetry::{call_began, call_ended},
    text::cut_short,
    wrapper,
};

type Answer<T> = Result<Response<T>, Status>;

/// Why a request has no caller.
enum NoCaller {
    BadToken,
    OtherResource,
    Unavailable(Refusal),
}

impl From<NoCaller> for Status {
    fn from(why: NoCaller) -> Self {
        match why {
            NoCaller::BadToken => Self::unauthenticated(
                "the token is missing, unknown, expired, revoked or made for another surface, or its user is \
                 disabled; `toolgate token list` shows which, and `toolgate token create` makes a new one",
            ),
            NoCaller::OtherResource => {
                Self::unauthenticated("this access token was issued for another MCP address; connect again")
            }
            NoCaller::Unavailable(refusal) => refusal.into(),
        }
    }
}

impl Gate {
    async fn authenticate<T>(
        &self,
        request: &Request<T>,
        only: pb::Surface,
        by: Instant,
    ) -> Result<Arc<Standing>, NoCaller> {
        let token = bearer_token(request).filter(|token| token.starts_with(USER_TOKEN_PREFIX));
        let found = timeout_at(by, self.parts.directory.by_token(token.ok_or(NoCaller::BadToken)?)).await;
        let found = found.unwrap_or_else(|late| Err(Status::deadline_exceeded(late.to_string())));
        let standing = found.map_err(|status| NoCaller::Unavailable(unavailable("registry", status.message())))?;
        let fits = |standing: &Arc<Standing>| {
            only == pb::Surface::Unspecified || only.name() == standing.caller.surface.name()
        };
        let standing = standing.filter(fits).ok_or(NoCaller::BadToken)?;
        match &standing.resource {
            Some(resource) if pb::was_sent_elsewhere(request, resource) => Err(NoCaller::OtherResource),
            _ => Ok(standing),
        }
    }

    /// For every method but `call_tool`, which has step 1.
    async fn authenticate_paced<T>(&self, request: &Request<T>, only: pb::Surface) -> Result<Arc<Standing>, Status> {
        let standing = self.authenticate(request, only, Instant::now() + PATIENCE).await?;
        self.parts.pace.admit(&standing.caller.token_id, standing.catalog.definitions.limits.calls_per_minute)?;
        Ok(standing)
    }

    /// An administrator with an assistant token. Nothing that an MCP client holds passes.
    async fn authenticate_person<T>(&self, request: &Request<T>) -> Result<Arc<Standing>, Status> {
        let standing = self.authenticate_paced(request, pb::Surface::Assistant).await?;
        policy::admit_to_surface(&standing.caller)?;
        Ok(standing)
    }

    /// Whoever may see and decide their own parked calls: an administrator as above, or anyone in the console.
    async fn authenticate_approver<T>(&self, request: &Request<T>) -> Result<Arc<Standing>, Status> {
        let standing = self.authenticate_paced(request, pb::Surface::Assistant).await?;
        if standing.caller.kind != pb::TokenKind::Session {
            policy::admit_to_surface(&standing.caller)?;
        }
        Ok(standing)
    }
}

#[tonic::async_trait]
impl GatingService for Gate {
    async fn who_am_i(&self, request: Request<pb::WhoAmIRequest>) -> Answer<pb::WhoAmIResponse> {
        let standing = self.authenticate_paced(&request, request.get_ref().only_surface()).await?;
        Ok(Response::new(pb::WhoAmIResponse { caller: Some(standing.caller.clone().into()) }))
    }

    async fn list_tools(&self, request: Request<pb::ListToolsRequest>) -> Answer<pb::ListToolsResponse> {
        let standing = self.authenticate_paced(&request, request.get_ref().only_surface()).await?;
        Ok(Response::new(pb::ListToolsResponse { tools: listing::list(&standing, request.get_ref()) }))
    }

    async fn call_tool(&self, request: Request<pb::CallToolRequest>) -> Answer<pb::CallToolResponse> {
        let started = Instant::now();
        let by = started + PATIENCE;
        let standing = match self.authenticate(&request, request.get_ref().only_surface(), by).await {
            // In the answer, not as a status: only so can the caller be sure that nothing was dispatched.
            Err(NoCaller::Unavailable(refusal)) => {
                return Ok(Response::new(call_ended(response(String::new(), Err(refusal)), started)));
            }
            found => found?,
        };
        let source = match (standing.caller.surface, request.get_ref().source()) {
            (Surface::Assistant, _) => pb::Source::Assistant,
            (Surface::Mcp, pb::Source::Mcp) => pb::Source::Mcp,
            (Surface::Mcp, _) => pb::Source::Grpc,
        };
        let trace_id = Span::current().trace_id().map(|id| id.to_string()).unwrap_or_default();
        let (gate, call) = (self.parts.clone(), request.into_inner());
        let session_id = if source == pb::Source::Assistant { cut_short(&call.session_id, 128) } else { String::new() };
        let (view_url, public_url, cut_long_answer) = (call.view_url, call.public_url, call.cut_long_answer);
        let decision_wait = Duration::from_millis(call.decision_wait_ms.into());
        let from = Provenance { source, trace_id, session_id, view_url, public_url, decision_wait, cut_long_answer };
        // A task of its own, so that a caller who hangs up cancels neither the dispatch nor its record.
        let steps = async move {
            let call = wrapper::take_off(&call.name, &call.arguments_json);
            call_began(&standing, &call.name);
            call_ended(Call::begin(&gate, &standing, &call.name, from, by).run(call).await, started)
        };
        // Boxed, as its state is large and each wrapper would copy it.
        let running = self.tasks.spawn(Box::pin(steps).with_current_context());
        running
            .await
            .map(Response::new)
            .map_err(|_| Status::internal("the call was interrupted; its outcome is unknown"))
    }

    async fn list_own_actions(
        &self,
        request: Request<pb::ListOwnActionsRequest>,
    ) -> Answer<pb::ListOwnActionsResponse> {
        let person = self.authenticate_approver(&request).await?;
        let actions = own_actions::list(&self.parts, &person, request.into_inner()).await?;
        Ok(Response::new(pb::ListOwnActionsResponse { actions }))
    }

    async fn get_own_action(&self, request: Request<pb::GetOwnActionRequest>) -> Answer<pb::GetOwnActionResponse> {
        let person = self.authenticate_approver(&request).await?;
        let action = own_actions::require(&self.parts, &person, &request.get_ref().id).await?;
        Ok(Response::new(pb::GetOwnActionResponse { action: Some(action) }))
    }

    async fn decide_action(&self, request: Request<pb::DecideActionRequest>) -> Answer<pb::DecideActionResponse> {
        let (gate, person) = (self.parts.clone(), self.authenticate_approver(&request).await?);
        let deciding = async move { decide(&gate, &person, request.into_inner()).await };
        (self.tasks.spawn(deciding.with_current_context()))
            .await
            .map_err(|_| Status::internal("the decision was interrupted; look the action up"))?
            .map(Response::new)
    }

    async fn resolve_view(&self, request: Request<pb::ResolveViewRequest>) -> Answer<pb::ResolveViewResponse> {
        let person = self.authenticate_person(&request).await?;
        let view = person.catalog.definitions.assistant.view_of(&request.get_ref().url);
        let (resource_type, id) = view.map(|view| (view.resource_type, view.resource_id)).unwrap_or_default();
        Ok(Response::new(pb::ResolveViewResponse { resource_type, resource_id: id.unwrap_or_default() }))
    }

    async fn get_assistant_settings(
        &self,
        request: Request<pb::GetAssistantSettingsRequest>,
    ) -> Answer<pb::GetAssistantSettingsResponse> {
        let person = self.authenticate_person(&request).await?;
        let (settings, window) =
            (&person.catalog.definitions.assistant, person.catalog.definitions.limits.assistant_messages);
        Ok(Response::new(pb::GetAssistantSettingsResponse {
            caller: Some(person.caller.clone().into()),
            model: settings.model.as_ref().map(|model| pb::Model {
                api: model.api.name().into(),
                url: model.url.to_string(),
                name: model.name.clone(),
                key_variable: model.key_variable.clone().unwrap_or_default(),
            }),
            instructions: settings.instructions.clone().unwrap_or_default(),
            message_limit: window.count,
            message_period_ms: whole_ms(window.per),
            transcript_ttl_ms: whole_ms(settings.transcript_ttl),
        }))
    }

    async fn list_log(&self, request: Request<pb::ListLogRequest>) -> Answer<pb::ListLogResponse> {
        let person = self.authenticate_person(&request).await?;
        self.parts.log.list(&person.caller, request.into_inner()).await.map(Response::new)
    }

    async fn get_log_history(&self, request: Request<pb::GetLogHistoryRequest>) -> Answer<pb::GetLogHistoryResponse> {
        let person = self.authenticate_person(&request).await?;
        self.parts.log.history(&person.caller, request.into_inner().id).await.map(Response::new)
    }

    async fn count_log(&self, request: Request<pb::CountLogRequest>) -> Answer<pb::CountLogResponse> {
        let person = self.authenticate_person(&request).await?;
        self.parts.log.count(&person.caller, request.get_ref().period).await.map(Response::new)
    }

    async fn preview_grant(&self, request: Request<pb::PreviewGrantRequest>) -> Answer<pb::PreviewGrantResponse> {
        let person = self.authenticate_paced(&request, pb::Surface::Assistant).await?;
        if person.caller.kind != pb::TokenKind::Session {
            return Err(Status::unauthenticated("this method takes a session; sign in to the console"));
        }
        let preview = grant_preview::preview(&person, request.get_ref().scope());
        preview.map(Response::new).map_err(|_| Status::invalid_argument("a grant's scope is read, content or full"))
    }

    async fn explain_call(&self, request: Request<pb::ExplainCallRequest>) -> Answer<pb::ExplainCallResponse> {
        let mut call = self.operator.admit(request)?;
        if call.surface() == pb::Surface::Unspecified {
            call.set_surface(pb::Surface::Mcp);
        }
        let standing = self.parts.directory.by_name(&call).await.map_err(|status| match status.code() {
            Code::NotFound | Code::FailedPrecondition | Code::InvalidArgument => status,
            _ => NoCaller::Unavailable(unavailable("registry", status.message())).into(),
        })?;
        Ok(Response::new(explain(&self.parts, &standing, &call.tool, &call.arguments_json)))
    }

    async fn get_public_keys(&self, _: Request<pb::GetPublicKeysRequest>) -> Answer<pb::GetPublicKeysResponse> {
        Ok(Response::new(pb::GetPublicKeysResponse { jwks_json: self.parts.identities.assertions.jwks().into() }))
    }
}
