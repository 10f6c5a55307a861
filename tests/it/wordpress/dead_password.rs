//! WordPress answers a revoked application password as it would a visitor. The manifest here has no rule against that.

use serde_json::json;

use super::Site;
use crate::harness::{Stack, Topology, eventually};

const MANIFEST: &str = "
workspace: blog
limits: { calls_per_minute: 9999 }
upstreams:
  app:
    url: SITE/wp-json/wp/v2
    identity: { type: credential, scheme: Basic }
    privileges: { path: /users/me }
tools:
  list_users: { description: List users., effect: read, request: { method: GET, path: /users } }
  list_posts: { description: List posts., effect: read, request: { method: GET, path: /posts } }
";

#[tokio::test]
#[ignore = "needs WordPress: run scripts/test"]
async fn a_revoked_password_is_no_identity_and_not_a_shorter_list() {
    let (site, stack) = (Site::start(), Stack::start(Topology::Embedded).await);
    let operator = stack.operator().await;
    operator.apply_and_enable(MANIFEST.replace("SITE", site.url())).await;
    let mut clients = Vec::new();
    for user in ["admin", "editor"] {
        operator.add_member(user, &format!("{user}:{}", site.password(user))).await;
        clients.push(stack.mcp(&stack.token(&format!("--user {user} --scope read")).await));
    }
    let revoke = |user| {
        site.php(&format!("WP_Application_Passwords::delete_all_application_passwords({});", site.user_id(user)))
    };

    // A visitor is shown only the users who have published something.
    let users = clients[0].call("list_users", json!({})).await.value();
    assert!(users.as_array().unwrap().iter().any(|user| user["id"] == *site.user_id("contributor")), "{users}");
    revoke("admin");
    clients[0].call("list_users", json!({})).await.expect("no_identity");

    let posts = async || clients[1].call("list_posts", json!({})).await.outcome();
    assert_eq!(posts().await, "ok");
    revoke("editor");
    eventually("it is noticed with no change in the answer", async || (posts().await == "no_identity").then_some(()))
        .await;
}
