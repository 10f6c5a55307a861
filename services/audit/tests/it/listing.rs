//! Pages: their order, size and stability. The filters are compared with the model in `model`.

use tonic::Code;
use toolgate_proto::{ActionStatus::*, *};
use toolgate_store::{Location, on_every_database};

use crate::log::*;

on_every_database!(
    appends_between_pages_neither_repeat_nor_hide_an_action,
    a_page_is_bounded_in_actions_and_bytes,
    a_bad_request_names_its_field,
);

async fn appends_between_pages_neither_repeat_nor_hide_an_action(location: &Location) {
    let log = Log::start(location).await;
    let actions: Vec<_> = (0..4).map(|_| log.action(AutoRun)).collect();
    log.append_all(actions.iter().map(open)).await;
    let first = log.page(ListActionsRequest { page_size: 2, ..everything() }).await.unwrap();
    assert!(first.actions.iter().map(|it| &it.id).eq([&actions[3].id, &actions[2].id]));

    log.append_all(actions.iter().map(close).chain(log.reads(3))).await;
    let second = log.page(ListActionsRequest { page_size: 2, page_token: first.next_page_token, ..everything() }).await;
    let rest = vec![actions[1].clone(), actions[0].clone()];
    assert_eq!(second.unwrap(), ListActionsResponse { actions: rest, ..Default::default() });
}

async fn a_page_is_bounded_in_actions_and_bytes(location: &Location) {
    let log = Log::start(location).await;
    log.append_all(log.reads(1001)).await;
    let length =
        async |page_size| log.page(ListActionsRequest { page_size, ..everything() }).await.unwrap().actions.len();
    assert_eq!([length(0).await, length(u32::MAX).await], [100, 1000]);

    let large = |mebibytes: usize| Action { result_summary: "x".repeat(mebibytes << 20), ..log.action(AutoRun) };
    log.append_all([read(&large(1)), read(&large(4))]).await;
    assert_eq!(length(0).await, 1);
    assert_eq!(log.all().await.len(), 1003);
}

async fn a_bad_request_names_its_field(location: &Location) {
    let log = Log::start(location).await;
    for (field, request) in [
        ("workspace", ListActionsRequest::default()),
        ("status", ListActionsRequest { status: 99, ..everything() }),
        ("page_token", ListActionsRequest { page_token: "2".into(), ..everything() }),
    ] {
        let refusal = log.page(request).await.unwrap_err();
        assert_eq!((refusal.code(), refusal.message().split(' ').next()), (Code::InvalidArgument, Some(field)));
    }
}
