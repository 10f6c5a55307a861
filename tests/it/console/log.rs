//! The audit log in the console, and who may read it through gating.

use serde_json::json;
use tonic::Code;
use toolgate_proto::{
    self as pb, gating_service_server::GatingService, registry_service_server::RegistryService,
    sign_in_service_server::SignInService,
};

use super::{
    MARKUP, MARKUP_AS_TEXT, TOOLS, Visitor,
    admin::{administrator, quoted_after},
    labelled_token, park,
};
use crate::harness::{Fixture, Service, Topology, as_holder_of, on_every_topology};

on_every_topology!(
    the_log_is_filtered_paged_and_charted,
    a_history_shows_each_event_and_users_text_stays_text,
    a_download_has_every_match_of_a_removed_user_and_no_formula,
    only_an_administrators_session_reads_the_log,
);

const LOG: &str = "/console/audit";

fn ids(page: &str) -> Vec<String> {
    quoted_after(page, r#"href="/console/audit/"#)
        .iter()
        .filter(|link| link.starts_with("act_"))
        .map(|link| link.split('?').next().unwrap().into())
        .collect()
}

async fn the_log_is_filtered_paged_and_charted(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let admin = administrator(&fixture).await;
    for read in futures::future::join_all((0..52).map(|_| fixture.read())).await {
        read.expect("ok");
    }
    fixture.write().await.expect("ok");
    fixture.mcp.call("create_page", json!({})).await.expect("invalid_arguments");
    let logged = fixture.stack.audit("--user editor").await;
    let expected: Vec<_> = logged.iter().rev().map(|action| action["id"].as_str().unwrap()).collect();

    let first = admin.page(&format!("{LOG}?user=editor&since=2020-01-01")).await;
    let second = admin.page(&quoted_after(&first, r#"rel="next" href=""#)[0]).await;
    assert_eq!([ids(&first), ids(&second)], [&expected[..50], &expected[50..]]);
    assert!(!second.contains(r#"rel="next""#));
    for (query, count) in [("tool=create_page", 2), ("tool=create_page&status=refused", 1), ("since=9000-01-01", 0)] {
        assert_eq!(ids(&admin.page(&format!("{LOG}?{query}")).await), expected[..count], "{query}");
    }
    let key = fixture.stack.operate("app-key create --label CMS --json").await.json();
    let mint = pb::MintAssistantTokenRequest { user: "admin".into(), ..Default::default() };
    let registry = fixture.stack.grpc(Service::Registry).await;
    registry.mint_assistant_token(as_holder_of(key["key"].as_str().unwrap(), mint)).await.unwrap();
    let (own, minted) = (format!("{LOG}?user=admin"), format!("{LOG}?tool=made+a+token+for+the+assistant"));
    let (own, minted) = (admin.page(&own).await, ids(&admin.page(&minted).await));
    assert!(minted.len() == 1 && !own.contains(&minted[0]) && own.contains("for the assistant: 1."), "{own}");
    for period in ["hour", "day", "week", "month"] {
        let page = admin.page(&format!("{LOG}?period={period}")).await;
        for shown in ["Ran <strong>53<", "Refused <strong>1<", "54 in all", r#"<rect class="refused""#] {
            assert!(page.contains(shown), "{shown} is not in {page}");
        }
    }
    for (query, named) in [
        ("status=fine", "auto_run"),
        ("period=year", "month"),
        ("since=May", "2030-01-31"),
        ("before=1", "page before"),
    ] {
        let answer = admin.get(&format!("{LOG}?{query}")).await;
        assert!(answer.status == 400 && answer.body.contains(named), "{query}: {}", answer.body);
    }
}

async fn a_history_shows_each_event_and_users_text_stays_text(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("{TOOLS}audit: {{ arguments: full }}")).await;
    let (admin, editor) = (administrator(&fixture).await, Visitor::sign_in(&fixture.stack, "editor").await);
    let mcp = fixture.stack.mcp(&labelled_token(&fixture.stack, "Writer").await);
    let link = park(&mcp, &json!({ "id": 7, "reason": format!("{MARKUP}\u{202e}") })).await;
    editor.decide(&link, "approve").await;
    fixture.mcp.call(MARKUP, json!({ MARKUP: 1 })).await;

    let list = admin.page(&format!("{LOG}?user=editor")).await;
    let [made_up, approved] = [0, 1].map(|index| format!("{LOG}/{}", ids(&list)[index]));
    let (made_up, approved) = (admin.page(&made_up).await, admin.page(&approved).await);
    let searched = admin.page(&format!("{LOG}?tool=\">{MARKUP}&session=\">{MARKUP}")).await;
    for page in [&list, &made_up, &approved, &searched] {
        assert!(page.contains(MARKUP_AS_TEXT) && !page.contains(MARKUP) && !page.contains('\u{202e}'), "{page}");
    }
    assert!(approved.contains("<dt>Client</dt><dd><bdi>Writer<") && list.contains(">Writer<"), "{approved}");
    fixture.stack.operate("read-only on").await;
    assert!(admin.page(LOG).await.contains("Read-only mode is on"));
    let history = approved.split_once(">History<").unwrap().1;
    let positions = [">Waiting<", ">Running<", ">Approved<"].map(|status| history.find(status).unwrap());
    assert!(
        positions.is_sorted() && approved.contains("U+202E") && history.contains("approved by editor"),
        "{approved}"
    );
}

async fn a_download_has_every_match_of_a_removed_user_and_no_formula(topology: Topology) {
    let fixture = Fixture::start(topology, &format!("limits: {{ calls_per_minute: 2000 }}{}", Fixture::PAGES)).await;
    let admin = administrator(&fixture).await;
    fixture.mcp.call("=1+1", json!({})).await;
    for _ in 0..50 {
        futures::future::join_all((0..20).map(async |_| fixture.read().await.expect("ok"))).await;
    }
    fixture.stack.operate("user remove editor").await;
    let page = admin.page(&format!("{LOG}?user=Editor")).await;
    assert!(page.contains(">1,001 actions.<") && page.contains(r#"<option value="editor">"#), "{page}");
    let file = admin.page(&format!("{LOG}/csv{}", quoted_after(&page, r#"href="/console/audit/csv"#)[0])).await;
    let rows: Vec<_> = csv::Reader::from_reader(file.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(rows.is_sorted_by(|newer, older| newer[0] > older[0]));
    assert_eq!((rows.len(), &rows[0][8], &rows[1000][8]), (1001, "get_page", "'=1+1"));
}

async fn only_an_administrators_session_reads_the_log(topology: Topology) {
    let fixture = Fixture::start(topology, Fixture::PAGES).await;
    let Fixture { stack, .. } = &fixture;
    stack.operate("user add admin --admin").await;
    let (admin, editor) = (stack.session("admin").await, stack.session("editor").await);
    fixture.read().await.expect("ok");
    let id = stack.audit("--tool get_page").await[0]["id"].as_str().unwrap().to_owned();
    let (gating, registry) = (stack.grpc(Service::Gating).await, stack.grpc(Service::Registry).await);
    for (token, expected) in [
        (admin.clone(), None),
        (editor, Some(Code::PermissionDenied)),
        (stack.token("--user admin --scope full --surface assistant").await.secret, Some(Code::PermissionDenied)),
        (stack.token("--user admin --scope full").await.secret, Some(Code::Unauthenticated)),
    ] {
        let failures = [
            gating.list_log(as_holder_of(&token, pb::ListLogRequest::default())).await.err(),
            gating.find_tool_names(as_holder_of(&token, pb::FindToolNamesRequest::default())).await.err(),
            gating
                .download_log(as_holder_of(&token, pb::DownloadLogRequest { search: Some(Default::default()) }))
                .await
                .err(),
            gating.get_log_history(as_holder_of(&token, pb::GetLogHistoryRequest { id: id.clone() })).await.err(),
            gating
                .count_log(as_holder_of(
                    &token,
                    pb::CountLogRequest { period: pb::Period::Day.into(), utc_offset_hours: 0 },
                ))
                .await
                .err(),
        ];
        assert_eq!(failures.map(|failure| failure.map(|status| status.code())), [expected; 5]);
        let names = registry.find_user_names(as_holder_of(&token, pb::FindUserNamesRequest::default())).await;
        assert_eq!(
            names.ok().map(|names| names.into_inner().names.join(" ")),
            expected.is_none().then(|| "admin editor".into())
        );
    }
    let search = Some(pb::ListActionsRequest { workspace: "other".into(), ..Default::default() });
    let elsewhere = gating.list_log(as_holder_of(&admin, pb::ListLogRequest { search: search.clone() })).await;
    let download = gating.download_log(as_holder_of(&admin, pb::DownloadLogRequest { search })).await;
    assert_eq!(download.err().map(|status| status.code()), Some(Code::PermissionDenied));
    assert_eq!(elsewhere.unwrap_err().code(), Code::PermissionDenied);
}
