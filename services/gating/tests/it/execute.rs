//! Every way of releasing a call takes the same path: the tool's limit, a record or claim, one request, an outcome.

use futures::future::join_all;
use tonic::Code;

use crate::{faulty_audit::Fault, fixture::Fixture};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Release {
    Read,
    Write,
    DryRun,
    Confirmation,
    Approval,
}

use Release::*;

/// Takes a call as far as it goes before `release`. Returns the parked action's id, if there is one.
async fn prepare(fixture: &Fixture, release: Release) -> String {
    let (tool, expected) = match release {
        Read | Write | DryRun => return String::new(),
        Confirmation => ("local", "preview"),
        Approval => ("human", "parked"),
    };
    let (id, outcome) = fixture.call(tool, "").await;
    assert_eq!(outcome, expected);
    id
}

async fn release(fixture: &Fixture, release: Release, parked: &str) -> (String, &'static str) {
    match release {
        Read => fixture.call("get", "").await,
        Write => fixture.call("draft", "").await,
        DryRun => fixture.call("route", "").await,
        Confirmation => fixture.call("local", r#"{"confirm":true}"#).await,
        Approval => match fixture.approve(parked).await {
            Ok(outcome) => (parked.into(), outcome),
            Err(status) if status.code() == Code::Unavailable => (String::new(), "unavailable"),
            Err(status) => panic!("{status:?}"),
        },
    }
}

#[tokio::test]
async fn a_change_is_running_in_the_log_when_the_app_gets_it() {
    let cases = [
        (Read, "", "ok", ["auto_run"].as_slice()),
        (Write, "running", "ok", &["running", "auto_run"]),
        (DryRun, "running", "preview", &["running", "previewed"]),
        (Confirmation, "running", "ok", &["running", "confirmed"]),
        (Approval, "running", "ok", &["pending", "running", "approved"]),
    ];
    join_all(cases.map(async |(how, in_the_log, expected, history)| {
        let fixture = Fixture::start().await;
        let (id, outcome) = release(&fixture, how, &prepare(&fixture, how).await).await;
        assert_eq!((outcome, fixture.history(&id).await.as_slice()), (expected, history), "{how:?}");
        assert_eq!(*fixture.requests.lock(), [in_the_log], "{how:?}");
    }))
    .await;
}

#[tokio::test]
async fn nothing_is_sent_without_its_record_or_claim() {
    join_all([Write, DryRun, Confirmation, Approval].map(async |how| {
        let fixture = Fixture::start().await;
        let parked = prepare(&fixture, how).await;
        *fixture.audit.fault.lock() = Some(Fault::BeforeSend);
        assert_eq!(release(&fixture, how, &parked).await, (String::new(), "unavailable"), "{how:?}");
        assert_eq!(fixture.requests.lock().len(), 0, "{how:?}");
        if how == Approval {
            assert_eq!(fixture.history(&parked).await, ["pending"]);
        }
    }))
    .await;
}

/// The cases move the runtime's clock, so each has a test of its own.
macro_rules! an_outcome_that_is_not_recorded_is_not_told {
    ($($name:ident: $how:ident => $expected:literal,)+) => {
        mod an_outcome_that_is_not_recorded_is_not_told {$(
            #[tokio::test]
            async fn $name() {
                use super::*;
                let fixture = Fixture::start().await;
                let parked = prepare(&fixture, $how).await;
                *fixture.audit.fault.lock() = Some(Fault::AfterSend);
                assert_eq!(release(&fixture, $how, &parked).await.1, $expected);
                assert_eq!(fixture.requests.lock().len(), 1);
            }
        )+}
    };
}

an_outcome_that_is_not_recorded_is_not_told! {
    read: Read => "unavailable",
    write: Write => "outcome_unknown",
    dry_run: DryRun => "outcome_unknown",
    confirmation: Confirmation => "outcome_unknown",
    approval: Approval => "outcome_unknown",
}

#[tokio::test]
async fn only_a_call_that_runs_uses_its_tools_limit() {
    let fixture = Fixture::start().await;
    let confirm = r#"{"confirm":true}"#;
    for (tool, arguments, expected) in [
        ("get", r#"{"undeclared":1}"#, "invalid_arguments"),
        ("get", "", "ok"),
        ("get", "", "rate_limited"),
        ("route", confirm, "not_previewed"),
        ("route", "", "preview"),
        ("route", "", "preview"),
        ("route", confirm, "ok"),
        ("route", "", "preview"),
        ("route", confirm, "rate_limited"),
    ] {
        assert_eq!(fixture.call(tool, arguments).await.1, expected, "{tool} with {arguments}");
    }
}

#[tokio::test]
async fn a_repeat_gets_the_stored_result_and_sends_nothing() {
    let fixture = Fixture::start().await;
    let id = prepare(&fixture, Approval).await;
    assert_eq!(fixture.call("human", "").await, (id.clone(), "parked"));
    assert_eq!(fixture.approve(&id).await.unwrap(), "ok");
    assert_eq!(fixture.call("human", "").await, (id, "ok"));
    assert_eq!(fixture.call("human", "").await.1, "parked");
    assert_eq!(fixture.requests.lock().len(), 1);
}
