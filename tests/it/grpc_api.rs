//! The gRPC API as an internal caller sees it.

use std::time::Duration;

use futures::StreamExt;
use prost::Message;
use prost_types::FileDescriptorSet;
use tonic::{Code, Request, transport::Channel};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};
use toolgate_proto::{
    self as pb, batch_service_server::BatchService, call_tool_response::Outcome, gating_service_server::GatingService,
};

use crate::harness::{Fixture, Service, Stack, Topology, as_holder_of, on_every_topology};

on_every_topology!(
    an_internal_caller_lists_and_calls_tools_under_the_same_rules,
    the_surface_comes_from_the_token,
    health_and_reflection_are_open,
    every_method_refuses_all_but_its_own_credential,
);

/// Every other method must name, in its comment, the credentials that it takes.
const OPEN_METHODS: &[&str] = &[
    "/toolgate.v1.GatingService/GetPublicKeys",
    "/toolgate.v1.OauthService/IssueTokens",
    "/toolgate.v1.OauthService/RegisterClient",
    "/toolgate.v1.OauthService/RevokeGrant",
    "/toolgate.v1.SignInService/BeginSignIn",
    "/toolgate.v1.SignInService/FinishSignIn",
    "/toolgate.v1.SignInService/GetSignInMethods",
    "/toolgate.v1.SignInService/RedeemSignInLink",
];

async fn call(stack: &Stack, token: &str, name: &str, arguments: &str) -> (String, Result<String, pb::Reason>) {
    let call = pb::CallToolRequest { name: name.into(), arguments_json: arguments.into(), ..Default::default() };
    let answer = stack.grpc(Service::Gating).await.call_tool(as_holder_of(token, call)).await.unwrap().into_inner();
    match answer.outcome.unwrap() {
        Outcome::Result(result) => (answer.action_id, Ok(result.text)),
        Outcome::Refusal(refusal) => (answer.action_id, Err(refusal.reason())),
        held => panic!("a low-risk call was held: {held:?}"),
    }
}

async fn an_internal_caller_lists_and_calls_tools_under_the_same_rules(topology: Topology) {
    let Fixture { stack, app, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    let reader = stack.token("--user editor --scope read").await;
    let listing = as_holder_of(&reader.secret, pb::ListToolsRequest::default());
    let tools = stack.grpc(Service::Gating).await.list_tools(listing).await.unwrap().into_inner().tools;
    let mut names: Vec<_> = tools.into_iter().map(|tool| tool.name).collect();
    names.sort();
    assert_eq!(names, ["describe_capabilities", "get_page", "search_tools"]);

    for (tool, arguments, expected) in [
        ("get_page", r#"{"id":"7"}"#, Ok(r#"{"ok":true}"#.into())),
        ("get_page", r#"{"id":"#, Err(pb::Reason::InvalidArguments)),
        ("get_page", "[]", Err(pb::Reason::InvalidArguments)),
        ("create_page", r#"{"title":"Hello"}"#, Err(pb::Reason::UnknownTool)),
    ] {
        let (id, outcome) = call(stack, &reader.secret, tool, arguments).await;
        assert_eq!(outcome, expected, "{arguments}");
        let action = stack.audit("--user editor").await.pop().unwrap();
        assert_eq!([&action["id"], &action["source"], &action["tool"]], [&id, "grpc", tool]);
    }
    assert_eq!(app.requests().iter().map(|seen| &seen.target).collect::<Vec<_>>(), ["/pages/7"]);
}

async fn the_surface_comes_from_the_token(topology: Topology) {
    let tools =
        "tools:\n  peek: { description: A., effect: read, surfaces: [assistant], request: { method: GET, path: /a } }";
    let Fixture { stack, app, token, workspace, .. } = &Fixture::start(topology, tools).await;
    assert_eq!(call(stack, &token.secret, "peek", "").await.1, Err(pb::Reason::UnknownTool));
    let claim =
        pb::CallToolRequest { name: "peek".into(), only_surface: pb::Surface::Assistant.into(), ..Default::default() };
    let claimed = stack.grpc(Service::Gating).await.call_tool(as_holder_of(&token.secret, claim)).await;
    assert_eq!(claimed.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(app.requests().len(), 0);

    stack.add_admin().await;
    let assistant = stack.token("--user admin --scope full --surface assistant").await;
    call(stack, &assistant.secret, "peek", "").await.1.unwrap();
    let action = stack.audit("--user admin").await.remove(0);
    assert_eq!([&action["source"], &action["workspace"]], ["assistant", workspace]);
}

async fn health_and_reflection_are_open(topology: Topology) {
    let stack = Stack::start(topology).await;
    for Method { service, host, .. } in methods().chunk_by(|a, b| a.service == b.service).map(|methods| &methods[0]) {
        let channel = stack.channel(*host).await;
        for name in ["", service] {
            let health = HealthClient::new(channel.clone()).check(HealthCheckRequest { service: name.into() }).await;
            assert_eq!(health.unwrap().into_inner().status(), ServingStatus::Serving, "{service}");
        }
        let message_request = Some(MessageRequest::ListServices(String::new()));
        let asking = futures::stream::iter([ServerReflectionRequest { message_request, ..Default::default() }]);
        let answers = ServerReflectionClient::new(channel).server_reflection_info(asking).await;
        let answer = answers.unwrap().into_inner().message().await.unwrap().unwrap().message_response;
        let Some(MessageResponse::ListServicesResponse(listed)) = answer else { panic!("{answer:?}") };
        assert!(listed.service.iter().any(|listed| listed.name == *service), "{listed:?}");
    }
}

async fn every_method_refuses_all_but_its_own_credential(topology: Topology) {
    let Fixture { stack, .. } = &Fixture::start(topology, Fixture::PAGES).await;
    stack.operate("user add admin --admin").await;
    let admin = stack.token("--user admin --scope full").await;
    let revoked = stack.token("--user admin --scope full").await;
    stack.operate(&format!("token revoke {}", revoked.id)).await;
    let assistant = stack.token("--user admin --scope full --surface assistant").await;
    let app_key = stack.operate("app-key create").await.stdout;
    let scim_key = stack.operate("scim-key create").await.stdout;
    let mut session = stack.session("admin").await;
    let mut batched = 0;
    for Method { host, path, comment, .. } in methods() {
        // Each credential, with the phrases by which a comment admits it.
        let credentials: [(&str, &[&str], _); _] = [
            ("an MCP token", &["a user's token"], Some(admin.secret.as_str())),
            ("an assistant token", &["a user's token", "assistant token", "a person's"], Some(&assistant.secret)),
            ("a session", &["a user's token", "assistant token", "a person's", "session"], Some(&session)),
            ("an app key", &["an app key"], Some(app_key.trim())),
            ("a SCIM key", &["a SCIM key"], Some(scim_key.trim())),
            ("the operator token", &["the operator token"], Some(stack.setting("OPERATOR_TOKEN"))),
            ("the service token", &["the service token"], Some(stack.setting("SERVICE_TOKEN"))),
            ("a revoked token", &[], Some(&revoked.secret)),
            ("a made-up token", &[], Some("a-made-up-token-of-more-than-32-characters")),
            ("an empty token", &[], Some("")),
            ("no token", &[], None),
        ];
        let is_open = OPEN_METHODS.contains(&path.as_str());
        // The sentence may name several: "Takes the operator token or the service token."
        let named = comment.split_once("Takes ").and_then(|(_, rest)| rest.split('.').next()).unwrap_or_default();
        let takes = |phrases: &[&str]| phrases.iter().any(|phrase| named.contains(phrase));
        assert!(
            is_open || credentials.iter().any(|(_, phrases, _)| takes(phrases)),
            "{path} does not say what it takes"
        );
        let channel = stack.channel(host).await;
        for (kind, phrases, token) in credentials {
            let code = call_with_nothing(channel.clone(), &path, token).await;
            assert_ne!(code, Code::Unimplemented, "{path}");
            let is_refused = matches!(code, Code::Unauthenticated | Code::PermissionDenied);
            assert_eq!(!is_refused, is_open || takes(phrases), "{path} answers {kind} with {code:?}");
            let in_batch = call_in_batch(channel.clone(), &path, token).await;
            assert!([code, Code::Unimplemented].contains(&in_batch), "{path} answers {kind} with {in_batch:?}");
            batched += usize::from(in_batch == Code::Unauthenticated && token.is_none());
        }
        if path.ends_with("/Pause") {
            stack.resume().await;
        }
        if path.ends_with("/SignOut") {
            session = stack.session("admin").await;
        }
    }
    assert_eq!(batched, 8);
}

/// An empty message fits every method, and the credential is checked before any field.
async fn call_with_nothing(channel: Channel, path: &str, token: Option<&str>) -> Code {
    let request = token.map_or(Request::new(()), |token| as_holder_of(token, ()));
    let mut client = tonic::client::Grpc::new(channel);
    client.ready().await.unwrap();
    let answer = client.unary(request, path.parse().unwrap(), tonic_prost::ProstCodec::<(), ()>::default()).await;
    answer.map_or_else(|status| status.code(), |_| Code::Ok)
}

async fn call_in_batch(channel: Channel, path: &str, token: Option<&str>) -> Code {
    let header = |token| pb::BatchedHeader { name: "authorization".into(), value: format!("Bearer {token}").into() };
    let headers = token.map(header).into_iter().collect();
    let requests = vec![pb::BatchedRequest { method: path[1..].into(), headers, ..Default::default() }];
    let batches = pb::Remote::new(channel, Duration::from_secs(30));
    let answers = batches.send_batch(Request::new(pb::SendBatchRequest { requests })).await;
    let answer = answers.unwrap().into_inner().next().await.unwrap().unwrap();
    let status = answer.headers.iter().find(|header| header.name == "grpc-status");
    status.map_or(Code::Ok, |status| Code::from_bytes(&status.value))
}

struct Method {
    service: String,
    host: Service,
    path: String,
    comment: String,
}

/// Read from the API's own descriptors, so that a new method is tested too.
fn methods() -> Vec<Method> {
    // The numbers of `FileDescriptorProto.service` and `ServiceDescriptorProto.method`.
    const SERVICE: i32 = 6;
    const METHOD: i32 = 2;
    let mut methods = Vec::new();
    for file in FileDescriptorSet::decode(pb::DESCRIPTORS).unwrap().file {
        for (s, definition) in (0..).zip(&file.service) {
            let service = format!("{}.{}", file.package(), definition.name());
            let host = match definition.name() {
                // Its requests bring their own credentials.
                "BatchService" => continue,
                "OauthService" | "ScimService" | "SignInService" => Service::Registry,
                name => *Service::ALL.iter().find(|host| format!("{host:?}Service") == name).unwrap(),
            };
            for (m, method) in (0..).zip(&definition.method) {
                let locations = &file.source_code_info.as_ref().unwrap().location;
                let location = locations.iter().find(|location| location.path == [SERVICE, s, METHOD, m]).unwrap();
                let comment = location.leading_comments().split_whitespace().collect::<Vec<_>>().join(" ");
                let path = format!("/{service}/{}", method.name());
                methods.push(Method { service: service.clone(), host, path, comment });
            }
        }
    }
    assert!(OPEN_METHODS.iter().all(|open| methods.iter().any(|method| method.path == *open)));
    methods
}
