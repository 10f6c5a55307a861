//! What `decide` makes of each tier, kind and origin of call, and what it asks on the way.

use std::time::SystemTime;

use toolgate_ids::ActionId;
use toolgate_manifest::{
    Confirm, Effect, Scope,
    Surface::{Assistant, Mcp},
};
use toolgate_policy::{Approval, Call, Caller, Quorum, Refusal, Release, Request, Step, StepOutcome, Verdict};

use crate::fixture::{Scripted, caller, catalog_of, manifest};

const CONFIRM: &str = r#"{"confirm":true}"#;
const PAGE: &str = r#"{"id":7}"#;
const SELECT: &str = r#"{"sql":"select id from pages"}"#;

fn an_id() -> ActionId {
    ActionId::new(SystemTime::now())
}

#[test]
fn the_tier_and_the_surface_say_what_must_come_first() {
    let (catalog, tools) = (catalog_of(manifest()), ["get", "draft", "local", "route", "human", "exempt"]);
    let invalid = "invalid_arguments";
    for (surface, arguments, preview, expected) in [
        (Mcp, "", None, ["runs", "runs", "preview", "dry-run", "asks", "runs"]),
        (Mcp, r#"{"confirm":false}"#, Some(an_id()), [invalid, invalid, "preview", "dry-run", invalid, invalid]),
        (Mcp, CONFIRM, None, [invalid, invalid, "not_previewed", "not_previewed", invalid, invalid]),
        (Mcp, CONFIRM, Some(an_id()), [invalid, invalid, "confirmed", "confirmed", invalid, invalid]),
        (Mcp, r#"{"confirm":"true"}"#, Some(an_id()), [invalid; 6]),
        (Assistant, "", None, ["runs", "runs", "asks", "asks", "asks", "asks"]),
        (Assistant, CONFIRM, Some(an_id()), [invalid; 6]),
    ] {
        let mut facts = Scripted { preview, ..Scripted::default() };
        let verdicts = tools.map(|tool| facts.verdict(&caller(surface), &catalog, &Call::from_client(tool, arguments)));
        assert_eq!(verdicts, expected, "{surface:?} with {arguments}");
    }
}

/// No manifest can say this today, but a new kind of tool will.
#[test]
fn a_high_risk_tool_asks_first_whatever_its_kind() {
    for (confirm, expected) in [(Confirm::Human, "asks"), (Confirm::Local, "preview"), (Confirm::Route, "preview")] {
        for (name, arguments) in [("query", SELECT), ("logs", "")] {
            let (mut manifest, call) = (manifest(), Call::from_client(name, arguments));
            assert_eq!(Scripted::default().verdict(&caller(Mcp), &catalog_of(manifest.clone()), &call), "runs");
            let tool = &mut manifest.tools[name];
            (tool.effect, tool.confirm) = (Effect::Delete, Some(confirm.clone()));
            assert_eq!(Scripted::default().verdict(&caller(Mcp), &catalog_of(manifest), &call), expected, "{name}");
        }
    }
}

#[test]
fn only_a_dry_run_tells_the_route_not_to_act() {
    let catalog = catalog_of(manifest());
    for (surface, arguments, body) in
        [(Mcp, "", r#"{"confirm":false}"#), (Mcp, CONFIRM, CONFIRM), (Assistant, "", CONFIRM)]
    {
        let mut facts = Scripted { preview: Some(an_id()), ..Scripted::default() };
        let verdict = facts.decide(&caller(surface), &catalog, &Call::from_client("route", arguments)).verdict;
        assert_eq!(verdict.http_request().unwrap().message.body(), body, "{surface:?} with {arguments}");
    }
}

#[test]
fn facts_are_asked_for_in_order_and_never_after_a_refusal() {
    let catalog = catalog_of(manifest());
    let (note, usual) = (r#"note {"id":7}"#, Scripted::default);
    for (mut facts, arguments, verdict, asked) in [
        (usual(), PAGE, "asks", vec![note, "parked", "read /pages/7", "credential"]),
        (usual(), "{", "invalid_arguments", vec![]),
        (usual(), "{}", "invalid_arguments", vec!["note {}"]),
        (usual(), r#"{"id":1}"#, "rule", vec![r#"note {"id":1}"#, "parked"]),
        (Scripted { page: Some("live"), ..usual() }, PAGE, "rule", vec![note, "parked", "read /pages/7"]),
        (Scripted { page: Some("live"), is_parked: true, ..usual() }, PAGE, "repeat", vec![note, "parked"]),
        (
            Scripted { has_credential: false, ..usual() },
            PAGE,
            "no_identity",
            vec![note, "parked", "read /pages/7", "credential"],
        ),
    ] {
        assert_eq!(facts.verdict(&caller(Mcp), &catalog, &Call::from_client("ruled", arguments)), verdict);
        assert_eq!(facts.asked, asked, "{verdict}");
    }
}

#[test]
fn a_refused_tool_still_has_its_arguments_noted() {
    let mut facts = Scripted::default();
    assert_eq!(
        facts.verdict(&caller(Mcp), &catalog_of(manifest()), &Call::from_client("missing", PAGE)),
        "unknown_tool"
    );
    assert_eq!(facts.asked, [r#"note {"id":7}"#]);
}

#[test]
fn an_approval_takes_every_step_again() {
    let (catalog, action) = (catalog_of(manifest()), an_id());
    let fingerprint = catalog.tool("ruled").unwrap().fingerprint();
    let (approver, narrow) = (caller(Mcp), Caller { token_scope: Scope::Content, ..caller(Mcp) });
    let (pins, quorum, approvers) =
        (&Default::default(), &Quorum::new("admin", Vec::new()), std::slice::from_ref(&approver));
    let approval = Approval { action, fingerprint, pins, quorum, approver: &approver, approvers };
    let decide = |mut facts: Scripted, catalog, approval| match facts
        .decide(&caller(Mcp), catalog, &Call::approved("ruled", PAGE, approval))
        .verdict
    {
        Verdict::Run(permit) => Ok((permit.release(), facts.asked)),
        Verdict::Refuse(refusal) => Err(refusal),
        Verdict::Preview(_) | Verdict::Ask(_) | Verdict::Wait | Verdict::Repeat(()) => {
            panic!("an approved call was held again")
        }
    };
    let (usual, name) = (Scripted::default, || "ruled".to_owned());
    let asked = vec!["read /pages/7".into(), "credential".into()];
    assert_eq!(
        decide(Scripted { is_parked: true, ..usual() }, &catalog, approval),
        Ok((Release::Approved(action), asked))
    );

    let (mut off, mut redefined) = (catalog_of(manifest()), manifest());
    off.enabled.remove("ruled");
    redefined.tools["ruled"].require.pop();
    let redefined = catalog_of(redefined);
    for (facts, catalog, approval, refusal) in [
        (Scripted { page: Some("live"), ..usual() }, &catalog, approval, Refusal::Rule("Not a draft.".into())),
        (usual(), &off, approval, Refusal::Disabled(name())),
        (usual(), &redefined, approval, Refusal::Redefined(name())),
        (usual(), &catalog, Approval { fingerprint: &[], ..approval }, Refusal::UnknownTool(name())),
        (usual(), &catalog, Approval { approver: &narrow, ..approval }, Refusal::ApproverScope(Scope::Full)),
    ] {
        assert_eq!(decide(facts, catalog, approval), Err(refusal));
    }
}

#[test]
fn wrappers_and_built_in_tools_reach_only_what_they_are_for() {
    let (catalog, invalid) = (catalog_of(manifest()), "invalid_arguments");
    for (call, expected) in [
        (Call::from_client("call_read_tool", r#"{"name":"get"}"#), "runs"),
        (Call::from_client("call_read_tool", r#"{"name":"draft"}"#), invalid),
        (Call::from_client("call_change_tool", r#"{"name":"human"}"#), "asks"),
        (Call::from_client("call_change_tool", r#"{"name":"get"}"#), invalid),
        (Call::from_client("call_change_tool", r#"{"tool":"draft"}"#), invalid),
        (Call::from_built_in("get", ""), "runs"),
        (Call::from_built_in("draft", ""), invalid),
        (Call::from_built_in("query", SELECT), invalid),
        (Call::from_built_in("call_change_tool", r#"{"name":"draft"}"#), "unknown_tool"),
    ] {
        let verdict = Scripted::default().verdict(&caller(Mcp), &catalog, &call);
        assert_eq!(verdict, expected, "{} with {}", call.name(), call.arguments_json());
    }
}

#[test]
fn a_permit_holds_the_guards_statement_and_not_the_callers() {
    let catalog = catalog_of(manifest());
    let decision = Scripted::default().decide(&caller(Mcp), &catalog, &Call::from_client("query", SELECT));
    let Verdict::Run(permit) = decision.verdict else { panic!("the query was not permitted") };
    let (_, Request::Sql(request)) = permit.split() else { panic!("the request is not SQL") };
    assert!(request.statement.unwrap().contains(r#"FROM "pages""#));
    let other = Call::from_client("query", r#"{"sql":"select id from users"}"#);
    assert_eq!(Scripted::default().verdict(&caller(Mcp), &catalog, &other), "invalid_arguments");
}

#[test]
fn the_trace_says_what_each_step_did() {
    let (catalog, mut off) = (catalog_of(manifest()), catalog_of(manifest()));
    off.enabled.clear();
    // One letter a step: passed, refused, not reached, or left to call time.
    for (mut facts, catalog, tool, arguments, expected, unchecked) in [
        (Scripted::default(), &catalog, "get", "", "ccpppppppc", 0),
        (Scripted::default(), &off, "get", "", "ccppprnnnn", 0),
        (Scripted::default(), &catalog, "ruled", PAGE, "ccppppppcc", 0),
        (Scripted { page: None, ..Scripted::default() }, &catalog, "ruled", PAGE, "ccpppppccc", 2),
        (Scripted { has_credential: false, ..Scripted::default() }, &catalog, "local", "", "ccppppppcr", 0),
    ] {
        let trace = facts.decide(&caller(Mcp), catalog, &Call::from_client(tool, arguments)).trace;
        let letters = Step::ALL.map(|step| match trace.outcome(step) {
            StepOutcome::Passed => 'p',
            StepOutcome::Refused(_) => 'r',
            StepOutcome::NotReached => 'n',
            StepOutcome::AtCallTime => 'c',
        });
        assert_eq!((String::from_iter(letters).as_str(), trace.unchecked_rules.len()), (expected, unchecked), "{tool}");
    }
}
