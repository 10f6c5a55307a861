//! Gating's gRPC methods. Requests become domain values here, and results become messages again.

use std::{slice, sync::Arc, time::Duration};

use tokio::time::Instant;
use tonic::{Code, Request, Response, Status, codegen::BoxStream};
use toolgate_clock::whole_ms;
use toolgate_domain::{Source, Surface};
use toolgate_ids::ActionId;
use toolgate_policy::{self as policy, Refusal, text::cut_short};
use toolgate_proto::{self as pb, gating_service_server::GatingService};
use toolgate_rpc::UntilRead;
use tracing::Instrument;

use self::{
    authenticate::NoCaller,
    convert::{field, status},
};
use crate::{
    Gate,
    callers::CallerContext,
    discovery::listing,
    peers::{SERVICE_TIMEOUT, service_deadline, unavailable},
    pipeline::{self, CallOptions, Choice, Decided, DecisionError},
    records::{OwnSearch, Provenance},
    telemetry::{call_began, call_ended, trace_id},
    upstream::http::COPIES,
};

mod authenticate;
mod consent;
mod convert;
mod explain;
mod log;
mod model;

pub(crate) use explain::why_refused;
pub(crate) use log::LogReader;

const MOST_SESSION_CHARACTERS: usize = 128;

type RpcResult<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl GatingService for Gate {
    async fn who_am_i(&self, request: Request<pb::WhoAmIRequest>) -> RpcResult<pb::WhoAmIResponse> {
        let context = self.authenticate_limited(&request, only_surface(request.get_ref().only_surface)?).await?;
        Ok(Response::new(pb::WhoAmIResponse { caller: Some((&*context).into()) }))
    }

    async fn list_tools(&self, request: Request<pb::ListToolsRequest>) -> RpcResult<pb::ListToolsResponse> {
        let context = self.authenticate_limited(&request, only_surface(request.get_ref().only_surface)?).await?;
        let (caller, catalog, request) = (&context.caller, context.catalog(), request.into_inner());
        let tools = if !request.names.is_empty() {
            listing::named(caller, catalog, request.names).map(Into::into).collect()
        } else if request.all {
            listing::all(caller, catalog).map(Into::into).collect()
        } else {
            context.view().list(caller, catalog).into_iter().map(Into::into).collect()
        };
        Ok(Response::new(pb::ListToolsResponse { tools }))
    }

    async fn call_tool(&self, request: Request<pb::CallToolRequest>) -> RpcResult<pb::CallToolResponse> {
        let started = Instant::now();
        let deadline = started + SERVICE_TIMEOUT;
        let context = match self.authenticate(&request, only_surface(request.get_ref().only_surface)?, deadline).await {
            // This is an answer and not a status, because only an answer tells the caller that nothing was sent.
            Err(NoCaller::Unavailable(refusal)) => {
                return Ok(Response::new(call_ended(pipeline::Response::refused(None, refusal).into(), started)));
            }
            found => found?,
        };
        let request = request.into_inner();
        let (source, session_id) =
            match (context.caller.surface, field("source", pb::Source::decode_optional(request.source))?) {
                (Surface::Assistant, _) => (Source::Assistant, cut_short(&request.session_id, MOST_SESSION_CHARACTERS)),
                (Surface::Mcp, Some(Source::Mcp)) => (Source::Mcp, String::new()),
                (Surface::Mcp, _) => (Source::Grpc, String::new()),
            };
        let trace_id = trace_id();
        let (token, client) = (Some(context.token.id), context.token.label.clone());
        let provenance = Provenance { source, token, client, session_id, trace_id };
        let options = CallOptions {
            view_url: request.view_url,
            public_url: request.public_url,
            decision_wait: Duration::from_millis(request.decision_wait_ms.into()),
            cut_long_answer: request.cut_long_answer,
            // An MCP client could otherwise claim to have read nothing.
            chat: request.chat.filter(|_| context.caller.surface == Surface::Assistant).map(Into::into),
            untrusted_tool: Default::default(),
        };
        let pipeline = self.pipeline.clone();
        let calling = async move {
            let call = policy::Call::from_client(&request.name, &request.arguments_json);
            call_began(&context.caller, context.catalog().tool(call.name()));
            let mut ended = pipeline.call(&context, &call, &options, provenance, deadline).await;
            let room = ended.answer_room.take();
            let mut response = Response::new(call_ended(ended.into(), started));
            // A caller who reads no answers then waits for room for the next, and takes no more memory.
            if let Some(mut room) = room {
                room.shrink_to(prost::Message::encoded_len(response.get_ref()) * COPIES);
                response.extensions_mut().insert(UntilRead(Arc::new(room)));
            }
            response
        };
        // It runs as a task, so that a caller who hangs up cancels neither the request to the app nor its record. It
        // is boxed because its state is large, and each wrapper would copy it.
        let running = self.tasks.spawn(Box::pin(calling).in_current_span());
        let interrupted = |_| Status::internal("the call was interrupted; its outcome is unknown");
        running.await.map_err(interrupted)
    }

    async fn get_parked_call(
        &self,
        request: Request<pb::GetParkedCallRequest>,
    ) -> RpcResult<pb::GetParkedCallResponse> {
        let (context, request) = (self.authenticate_limited(&request, None).await?, request.get_ref());
        let id = action_id(&request.action_id)?;
        self.view(&context, async { Ok(self.pipeline.parked_call(&context, id, &request.public_url).await?.into()) })
            .await
    }

    async fn update_parked_call(
        &self,
        request: Request<pb::UpdateParkedCallRequest>,
    ) -> RpcResult<pb::UpdateParkedCallResponse> {
        let (context, request) = (self.authenticate_limited(&request, None).await?, request.get_ref());
        let id = action_id(&request.action_id)?;
        match request.withdraw {
            true => self.pipeline.withdraw(&context, id).await?,
            false => self.pipeline.note_link(&context, id, request.link_was_shown).await?,
        }
        Ok(Response::new(pb::UpdateParkedCallResponse {}))
    }

    async fn list_own_actions(
        &self,
        request: Request<pb::ListOwnActionsRequest>,
    ) -> RpcResult<pb::ListOwnActionsResponse> {
        let (person, request) = (self.authenticate_approver(&request).await?, request.get_ref());
        let bad_page = |_| Status::invalid_argument("the page token must come from the page before");
        if request.past && (request.status != 0 || !request.session_id.is_empty()) {
            return Err(Status::invalid_argument("`past` cannot be combined with a status or a chat"));
        }
        let search = OwnSearch {
            status: field("status", pb::ActionStatus::decode_optional(request.status))?,
            is_past: request.past,
            session_id: cut_short(&request.session_id, MOST_SESSION_CHARACTERS),
            before: (!request.page_token.is_empty())
                .then(|| request.page_token.parse())
                .transpose()
                .map_err(bad_page)?,
        };
        self.view(&person, async {
            let listing = self.pipeline.approvals.list(&person.caller, person.catalog(), search, service_deadline());
            let (mut cards, next) = listing.await.map_err(status)?;
            let workspace = &person.caller.workspace;
            self.pipeline.note_obstacles(workspace, &mut cards, service_deadline()).await.map_err(status)?;
            let next_page_token = next.map(|id| id.to_string()).unwrap_or_default();
            Ok(pb::ListOwnActionsResponse { actions: cards.into_iter().map(Into::into).collect(), next_page_token })
        })
        .await
    }

    async fn get_own_action(&self, request: Request<pb::GetOwnActionRequest>) -> RpcResult<pb::GetOwnActionResponse> {
        let (person, id) = (self.authenticate_approver(&request).await?, action_id(&request.get_ref().id)?);
        self.view(&person, async {
            let card = self.pipeline.approvals.find(&person.caller, person.catalog(), id, service_deadline()).await;
            let (mut card, workspace) =
                (card.map_err(status)?.ok_or(DecisionError::NotFound)?, &person.caller.workspace);
            self.pipeline
                .note_obstacles(workspace, slice::from_mut(&mut card), service_deadline())
                .await
                .map_err(status)?;
            Ok(pb::GetOwnActionResponse { action: Some(card.into()) })
        })
        .await
    }

    async fn decide_action(&self, request: Request<pb::DecideActionRequest>) -> RpcResult<pb::DecideActionResponse> {
        let (pipeline, person) = (self.pipeline.clone(), self.authenticate_approver(&request).await?);
        let pb::DecideActionRequest { id, approval_token, decision, remember } = request.into_inner();
        let choice = match pb::Decision::try_from(decision) {
            Ok(pb::Decision::Approve) => Choice::Approve { remembers: remember },
            Ok(pb::Decision::Skip) => Choice::Skip,
            Ok(pb::Decision::Unspecified) | Err(_) => {
                return Err(Status::invalid_argument("decision must be approve or skip"));
            }
        };
        let id = action_id(&id)?;
        let deciding = async move { pipeline.decide_action(&person, id, &approval_token, choice).await };
        let decided = self.tasks.spawn(Box::pin(deciding).in_current_span()).await;
        let Decided { card, carried_out } =
            decided.map_err(|_| Status::internal("the decision was interrupted; look the action up"))??;
        Ok(Response::new(pb::DecideActionResponse { action: Some(card.into()), carried_out }))
    }

    async fn resolve_view(&self, request: Request<pb::ResolveViewRequest>) -> RpcResult<pb::ResolveViewResponse> {
        let person = self.authenticate_administrator(&request).await?;
        let view = person.catalog().definitions.assistant.view_of(&request.get_ref().url);
        let (resource_type, id) = view.map(|view| (view.resource_type, view.resource_id)).unwrap_or_default();
        Ok(Response::new(pb::ResolveViewResponse { resource_type, resource_id: id.unwrap_or_default() }))
    }

    async fn get_assistant_settings(
        &self,
        request: Request<pb::GetAssistantSettingsRequest>,
    ) -> RpcResult<pb::GetAssistantSettingsResponse> {
        let person = self.authenticate_administrator(&request).await?;
        let definitions = &person.catalog().definitions;
        let (settings, window) = (&definitions.assistant, definitions.limits.assistant_messages);
        Ok(Response::new(pb::GetAssistantSettingsResponse {
            caller: Some((&*person).into()),
            model: settings.model.as_ref().map(model::to_message),
            instructions: settings.instructions.clone().unwrap_or_default(),
            message_limit: window.count,
            message_period_ms: whole_ms(window.per),
            transcript_ttl_ms: whole_ms(settings.transcript_ttl),
        }))
    }

    async fn list_log(&self, request: Request<pb::ListLogRequest>) -> RpcResult<pb::ListLogResponse> {
        let person = self.authenticate_approver(&request).await?;
        self.view(&person, self.log.list(&person, request.into_inner())).await
    }

    async fn get_log_history(
        &self,
        request: Request<pb::GetLogHistoryRequest>,
    ) -> RpcResult<pb::GetLogHistoryResponse> {
        let person = self.authenticate_approver(&request).await?;
        self.log.history(&person, request.into_inner().id).await.map(Response::new)
    }

    async fn find_tool_names(
        &self,
        request: Request<pb::FindToolNamesRequest>,
    ) -> RpcResult<pb::FindToolNamesResponse> {
        let person = self.authenticate_approver(&request).await?;
        log::find_tools(&person, &request.get_ref().search).map(Response::new)
    }

    async fn count_log(&self, request: Request<pb::CountLogRequest>) -> RpcResult<pb::CountLogResponse> {
        let person = self.authenticate_approver(&request).await?;
        self.log.count(&person, request.into_inner()).await.map(Response::new)
    }

    async fn download_log(
        &self,
        request: Request<pb::DownloadLogRequest>,
    ) -> RpcResult<BoxStream<pb::DownloadLogResponse>> {
        let person = self.authenticate_approver(&request).await?;
        self.log.download(&person, request.into_inner().search).await.map(Response::new)
    }

    async fn check_notifications(
        &self,
        request: Request<pb::CheckNotificationsRequest>,
    ) -> RpcResult<pb::CheckNotificationsResponse> {
        let person = self.authenticate_approver(&request).await?;
        self.log.check_notifications(&person).await.map(Response::new)
    }

    async fn try_credential(&self, request: Request<pb::TryCredentialRequest>) -> RpcResult<pb::TryCredentialResponse> {
        let person = self.authenticate_session(&request).await?;
        let pb::TryCredentialRequest { upstream, credential } = request.into_inner();
        Ok(Response::new(self.pipeline.try_credential(&person, &upstream, credential.into()).await?))
    }

    async fn begin_connect(&self, request: Request<pb::BeginConnectRequest>) -> RpcResult<pb::BeginConnectResponse> {
        let person = self.authenticate_session(&request).await?;
        let authorization_url = self.pipeline.begin_connect(&person, request.into_inner()).await?;
        Ok(Response::new(pb::BeginConnectResponse { authorization_url }))
    }

    async fn finish_connect(&self, request: Request<pb::FinishConnectRequest>) -> RpcResult<pb::FinishConnectResponse> {
        let (pipeline, person) = (self.pipeline.clone(), self.authenticate_session(&request).await?);
        // A code serves once, so a browser that hangs up does not cancel this.
        let finishing = async move { pipeline.finish_connect(&person, request.into_inner()).await };
        let finished = self.tasks.spawn(Box::pin(finishing).in_current_span()).await;
        let next = finished.map_err(|_| Status::internal("connecting was interrupted; try again"))??;
        Ok(Response::new(pb::FinishConnectResponse { next }))
    }

    async fn list_removals(&self, request: Request<pb::ListRemovalsRequest>) -> RpcResult<pb::ListRemovalsResponse> {
        let removed = self.pipeline.directory.removed_users(self.service.admit(request)?.after).await?;
        Ok(Response::new(pb::ListRemovalsResponse { users: removed.users, last: removed.last }))
    }

    async fn preview_grant(&self, request: Request<pb::PreviewGrantRequest>) -> RpcResult<pb::PreviewGrantResponse> {
        let person = self.authenticate_session(&request).await?;
        let scope = pb::Scope::decode(request.get_ref().scope);
        let scope = scope.map_err(|_| Status::invalid_argument("a grant's scope is read, content or full"))?;
        Ok(Response::new(consent::preview_grant(&person, scope)))
    }

    async fn explain_call(&self, request: Request<pb::ExplainCallRequest>) -> RpcResult<pb::ExplainCallResponse> {
        let call = self.operator.admit(request)?;
        let scope = field("scope", pb::Scope::decode(call.scope))?;
        let surface = field("surface", pb::Surface::decode_optional(call.surface))?.unwrap_or(Surface::Mcp);
        let context = self.pipeline.directory.by_name(call.workspace.clone(), call.user.clone(), scope, surface).await;
        let context = context.map_err(|error| match error.code() {
            Code::NotFound | Code::FailedPrecondition | Code::InvalidArgument => error,
            _ if pb::is_paused(&error) => error,
            _ => status(unavailable("registry", error.message())),
        })?;
        Ok(Response::new(explain::explain(&self.pipeline, &context, call).await?))
    }

    async fn get_public_keys(&self, _: Request<pb::GetPublicKeysRequest>) -> RpcResult<pb::GetPublicKeysResponse> {
        Ok(Response::new(pb::GetPublicKeysResponse { jwks_json: self.pipeline.identities.jwks().into() }))
    }

    async fn get_transcript_key(
        &self,
        request: Request<pb::GetTranscriptKeyRequest>,
    ) -> RpcResult<pb::GetTranscriptKeyResponse> {
        self.service.admit(request)?;
        Ok(Response::new(pb::GetTranscriptKeyResponse { secret: self.pipeline.keyring.transcript_secret().into() }))
    }
}

impl Gate {
    /// Reads something of unknown size in the person's turn, and counts it against their memory until they have it.
    async fn view<T: prost::Message>(
        &self,
        person: &CallerContext,
        read: impl Future<Output = Result<T, Status>>,
    ) -> RpcResult<T> {
        let _turn = self.pipeline.view_permit(&person.caller, service_deadline()).await.map_err(status)?;
        let mut response = Response::new(read.await?);
        let charge = self.pipeline.memory.take(person.caller.holder(), response.get_ref().encoded_len() * COPIES);
        response.extensions_mut().insert(UntilRead(Arc::new(charge.ok_or_else(|| status(Refusal::MemoryLimit))?)));
        Ok(response)
    }
}

fn only_surface(number: i32) -> Result<Option<Surface>, Status> {
    field("only_surface", pb::Surface::decode_optional(number))
}

/// Text that is not an id names no action.
fn action_id(text: &str) -> Result<ActionId, DecisionError> {
    text.parse().or(Err(DecisionError::NotFound))
}
