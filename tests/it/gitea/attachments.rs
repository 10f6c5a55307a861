//! An image is attached to an issue after approval, and read back as an image.

use serde_json::json;
use toolgate_proto::{ActionStatus, gating_service_server::GatingService};

use super::{Gitea, MANIFEST, own};
use crate::{
    files::{base64, png},
    harness::{Service, Stack, Topology, as_holder_of},
};

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and Redis: run scripts/test"]
async fn an_image_is_attached_after_approval_and_read_back() {
    let (gitea, stack) = (Gitea::start(), Stack::start(Topology::Separate).await);
    stack.apply(&MANIFEST.replace("http://127.0.0.1:3000", gitea.0.facts["base_url"].as_str().unwrap())).await;
    stack.operate("tool enable attach_file").await;
    for user in ["editor", "author"] {
        stack.operate(&format!("user add {user}")).await;
        for upstream in ["gitea", "gitea_files"] {
            stack.store_credential(&format!("{user} --upstream {upstream}"), gitea.token(user)).await;
        }
    }
    let (editor, image) = (stack.mcp(&stack.token("--user editor --scope full").await), base64(&png(2_000_000)));
    let attach =
        own(json!({ "number": 1, "file": { "name": "brakes.png", "mediaType": "image/png", "base64": image } }));

    let parked = editor.call("attach_file", attach.clone()).await;
    assert_eq!(gitea.get("editor", "/repos/editor/notes/issues/1/assets").await, json!([]));
    let session = stack.session("editor").await;
    let approval = as_holder_of(&session, stack.approval_of(&session, parked).await);
    let card = stack.grpc(Service::Gating).await.decide_action(approval).await.unwrap().into_inner().action.unwrap();
    assert_eq!((card.status(), &*card.files[0].name), (ActionStatus::Approved, "brakes.png"), "{:?}", card.ending);
    let attached = editor.call("attach_file", attach).await.value();
    assert_eq!((&attached["name"], &attached["size"]), (&json!("brakes.png"), &json!(2_000_000)));

    let listed = editor.call("list_attachments", own(json!({ "number": 1 }))).await.value();
    assert_eq!((listed.as_array().unwrap().len(), &listed[0]["uuid"]), (1, &attached["uuid"]));
    let read = editor.call("read_attachment", json!({ "uuid": attached["uuid"] })).await.expect("ok");
    assert!(read.json["result"]["content"][0] == json!({ "type": "image", "mimeType": "image/png", "data": image }));
    assert!(read.notes().contains("brakes.png"));

    let author = stack.mcp(&stack.token("--user author --scope read").await);
    author.call("read_attachment", json!({ "uuid": attached["uuid"] })).await.expect("upstream_refused");
}
