//! How each service is started and served, both by `serve all` and as a single service.

use std::sync::Arc;

use anyhow::Result;
use secrecy::SecretString;
use toolgate_clock::SystemClock;
use toolgate_gating::HeldIn;
use toolgate_keys::MasterKey;
use toolgate_proof::SigningKey;
use toolgate_proto::{
    Assistant, Audit, Gating, MAX_MESSAGE_BYTES, Ratelimit, Registry,
    assistant_service_server::AssistantServiceServer,
    audit_service_server::AuditServiceServer,
    batch::methods,
    gating_service_server::GatingServiceServer,
    oauth_service_server::{OauthService, OauthServiceServer},
    ratelimit_service_server::RatelimitServiceServer,
    registry_service_server::RegistryService,
    registry_service_server::RegistryServiceServer,
    scim_service_server::{ScimService, ScimServiceServer},
    sign_in_service_server::{SignInService, SignInServiceServer},
};
use toolgate_registry::{OauthSettings, Redirects};
use toolgate_rpc::{GrpcServer, Lifecycle, credentials::ServiceToken};
use toolgate_store::{Location, Redis};
use toolgate_telemetry::{Observed, trace::Service};
use url::Url;

use super::{port::Port, process::Process};
use crate::settings::{
    Settings,
    environment::{self, Tokens},
};

/// A call's arguments, with room for what goes with them.
const CALL_MESSAGE_BYTES: usize = toolgate_manifest::MAX_ARGUMENT_BYTES + (1 << 20);
/// The limit on a message to a service that takes no credential.
const OPEN_MESSAGE_BYTES: usize = 256 << 10;
/// A SCIM request, with room for its address.
const SCIM_MESSAGE_BYTES: usize = toolgate_scim::MAX_BODY_BYTES + OPEN_MESSAGE_BYTES;
const RATELIMIT_MESSAGE_BYTES: usize = 8 << 10;

pub async fn audit(server: &mut GrpcServer, location: Location, key: SigningKey, tokens: Tokens) -> Result<Audit> {
    let Tokens { operator, service } = tokens;
    server.expect_token(service.clone());
    let config = toolgate_audit::Config {
        location,
        key,
        operator,
        service,
        clock: Arc::new(SystemClock),
        shutdown: server.shutdown(),
    };
    let audit = toolgate_audit::Audit::start(config).await?;
    let observed = Service::Audit.observe(&audit);
    let grpc = AuditServiceServer::from_arc(observed.clone()).max_decoding_message_size(CALL_MESSAGE_BYTES);
    server.add(grpc, audit.clone());
    server.add_batched(methods::audit_service(&observed));
    Ok(observed)
}

pub async fn ratelimit(server: &mut GrpcServer, redis: Option<SecretString>, token: ServiceToken) -> Result<Ratelimit> {
    server.expect_token(token.clone());
    let ratelimit = match redis {
        Some(url) => toolgate_ratelimit::Ratelimit::in_redis(token, Redis::connect(&url).await?),
        None => toolgate_ratelimit::Ratelimit::in_memory(token, Arc::new(SystemClock)),
    };
    let observed = Service::Ratelimit.observe(&ratelimit);
    let grpc = RatelimitServiceServer::from_arc(observed.clone()).max_decoding_message_size(RATELIMIT_MESSAGE_BYTES);
    server.add(grpc, ratelimit.clone());
    server.add_batched(methods::ratelimit_service(&observed));
    Ok(observed)
}

pub struct RegistryPeers {
    pub audit: Audit,
    pub ratelimit: Ratelimit,
}

pub async fn registry(
    server: &mut GrpcServer,
    location: Location,
    master_key: MasterKey,
    tokens: Tokens,
    RegistryPeers { audit, ratelimit }: RegistryPeers,
    public_url: Url,
    settings: &Settings,
) -> Result<Arc<Observed<toolgate_registry::Registry>>> {
    let (Tokens { operator, service }, clock) = (tokens, Arc::new(SystemClock));
    server.expect_token(service.clone());
    let provider = environment::provider()?;
    let redirects = Redirects::with_private_use(settings.allow_redirect.clone())?;
    let config = toolgate_registry::Config {
        location,
        master_key,
        operator,
        service,
        audit,
        ratelimit,
        public_url,
        provider,
        oauth: OauthSettings { redirects, ..OauthSettings::default() },
        clock,
    };
    let registry = toolgate_registry::Registry::start(config).await?;
    server.depends_on(registry.pause_check());
    let observed = Service::Registry.observe(&registry);
    let grpc = RegistryServiceServer::from_arc(observed.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    server.add(grpc, registry.clone());
    server.add_batched(methods::registry_service(&observed));
    server.add(
        SignInServiceServer::from_arc(observed.clone()).max_decoding_message_size(OPEN_MESSAGE_BYTES),
        registry.clone(),
    );
    server.add(
        OauthServiceServer::from_arc(observed.clone()).max_decoding_message_size(OPEN_MESSAGE_BYTES),
        registry.clone(),
    );
    server.add(
        ScimServiceServer::from_arc(observed.clone()).max_decoding_message_size(SCIM_MESSAGE_BYTES),
        registry.clone(),
    );
    Ok(observed)
}

pub struct GatingPeers {
    pub registry: Registry,
    pub ratelimit: Ratelimit,
    pub audit: Audit,
}

pub async fn gating(
    server: &mut GrpcServer,
    master_key: MasterKey,
    tokens: Tokens,
    GatingPeers { registry, ratelimit, audit }: GatingPeers,
    held: HeldIn,
    public_url: Url,
) -> Result<Gating> {
    let (Tokens { operator, service }, clock) = (tokens, Arc::new(SystemClock));
    let config = toolgate_gating::Config {
        master_key,
        operator,
        service,
        registry,
        ratelimit,
        audit,
        held,
        public_url,
        clock,
        shutdown: server.shutdown(),
    };
    let gate = toolgate_gating::Gate::start(config).await?;
    let observed = Service::Gating.observe(&gate);
    let grpc = GatingServiceServer::from_arc(observed.clone()).max_decoding_message_size(CALL_MESSAGE_BYTES);
    server.add(grpc, gate.clone());
    server.add_batched(methods::gating_service(&observed));
    Ok(observed)
}

pub async fn assistant(
    server: &mut GrpcServer,
    location: Location,
    service: ServiceToken,
    gating: Gating,
    ratelimit: Ratelimit,
) -> Result<Assistant> {
    let config = toolgate_assistant::Config { location, service, gating, ratelimit, clock: Arc::new(SystemClock) };
    let assistant = toolgate_assistant::Assistant::start(config).await?;
    let observed = Service::Assistant.observe(&assistant);
    server.add(AssistantServiceServer::from_arc(observed.clone()), assistant.clone());
    Ok(observed)
}

/// The setting, or else the address on which the gateway listens.
pub fn public_url(settings: &Settings, listening: &str) -> Result<Url> {
    Ok(settings.public_url.clone().map_or_else(|| listening.parse(), Ok)?)
}

pub struct GatewayPeers<R> {
    pub gating: Gating,
    pub assistant: Assistant,
    pub registry: Arc<R>,
}

/// Starts the gateway, and returns its public URL.
pub fn gateway(
    process: &mut Process,
    port: Port,
    settings: &Settings,
    GatewayPeers { gating, assistant, registry }: GatewayPeers<
        impl RegistryService + SignInService + OauthService + ScimService,
    >,
    readiness: Arc<dyn Lifecycle>,
) -> Result<Url> {
    let public_url = public_url(settings, &port.url())?;
    let mut allowed_origins = settings.allow_origin.clone();
    allowed_origins.push(public_url.origin().ascii_serialization());
    let config = toolgate_gateway::Config {
        gating,
        assistant,
        sign_in: registry.clone(),
        oauth: registry.clone(),
        scim: registry.clone(),
        registry,
        trusted_proxies: settings.trusted_proxies,
        offers_client_documents: !settings.no_client_documents,
        public_url: public_url.clone(),
        allowed_origins,
        readiness,
    };
    process.serve_http(port.url(), toolgate_gateway::serve(port.listen()?, config, process.shutdown.clone()));
    Ok(public_url)
}
