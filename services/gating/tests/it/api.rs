//! The edge of the service: what it makes of a request's fields, and that its methods agree with each other.

use tonic::Code;
use toolgate_proto::{self as pb, Named, gating_service_server::GatingService};

use crate::fixture::Fixture;

#[tokio::test]
async fn an_unknown_enum_number_is_refused_and_not_taken_for_the_default() {
    let Fixture { gate, client, person, operator, requests, .. } = &Fixture::start().await;
    let call = pb::CallToolRequest { name: "get".into(), ..Default::default() };
    let explain = pb::ExplainCallRequest { user: "admin".into(), scope: 1, ..Default::default() };
    for (field, error) in [
        ("only_surface", gate.who_am_i(client.request(pb::WhoAmIRequest { only_surface: 9 })).await.err()),
        (
            "only_surface",
            gate.call_tool(client.request(pb::CallToolRequest { only_surface: 9, ..call.clone() })).await.err(),
        ),
        ("source", gate.call_tool(client.request(pb::CallToolRequest { source: 9, ..call })).await.err()),
        (
            "status",
            gate.list_own_actions(person.request(pb::ListOwnActionsRequest { status: 99, ..Default::default() }))
                .await
                .err(),
        ),
        (
            "surface",
            gate.explain_call(operator.request(pb::ExplainCallRequest { surface: 9, ..explain.clone() })).await.err(),
        ),
        ("scope", gate.explain_call(operator.request(pb::ExplainCallRequest { scope: 0, ..explain })).await.err()),
    ] {
        let error = error.unwrap_or_else(|| panic!("{field} was accepted"));
        assert!(
            error.code() == Code::InvalidArgument && error.message().starts_with(&format!("`{field}`")),
            "{error:?}"
        );
    }
    assert_eq!(requests.lock().len(), 0);
}

#[tokio::test]
async fn text_that_is_no_id_names_no_action() {
    let fixture = Fixture::start().await;
    for id in ["", "act_1", &format!("act_{}", "0".repeat(32))] {
        assert_eq!(fixture.approve(id).await.unwrap_err().code(), Code::NotFound, "{id}");
    }
}

#[tokio::test]
async fn explain_refuses_what_a_call_refuses_and_sends_nothing() {
    let fixture = Fixture::start().await;
    for (tool, arguments, expected) in [
        ("missing", "", "unknown_tool"),
        ("draft", r#"{"undeclared":1}"#, "invalid_arguments"),
        ("local", r#"{"confirm":"yes"}"#, "invalid_arguments"),
        ("call_read_tool", r#"{"name":"draft"}"#, "invalid_arguments"),
    ] {
        let (user, scope) = ("admin".into(), pb::Scope::Full.into());
        let request = pb::ExplainCallRequest {
            user,
            scope,
            tool: tool.into(),
            arguments_json: arguments.into(),
            ..Default::default()
        };
        let steps = fixture.gate.explain_call(fixture.operator.request(request)).await.unwrap().into_inner().steps;
        let refused = steps.iter().find(|step| step.verdict() == pb::Verdict::Refused).unwrap();
        assert_eq!((refused.reason().name(), fixture.call(tool, arguments).await.1), (expected, expected), "{tool}");
    }
    assert_eq!(fixture.requests.lock().len(), 0);
}
