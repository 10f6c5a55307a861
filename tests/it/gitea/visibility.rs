//! A repository is made private, public and private again, each by an approved call.

use reqwest::Method;
use serde_json::json;

use super::Gitea;
use crate::{
    console::Visitor,
    harness::{Stack, Topology},
    repeats::link,
};

const MANIFEST: &str = "
workspace: WORKSPACE
upstreams:
  app: { url: 'API', identity: { type: credential, scheme: token }, privileges: { path: /user } }
tools:
  set_private:
    description: Make a repository private or public.
    effect: publish
    confirm: human
    input: { properties: { repo: { type: string }, private: { type: boolean } }, required: [repo, private] }
    request: { method: PATCH, path: '/repos/editor/{repo}', body: { private: $private } }
";

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and Redis: run scripts/test"]
async fn private_public_private_ends_private_with_three_records() {
    let gitea = Gitea::start();
    // A token without `read:user` gets 403 from the `privileges` route, and is alive all the same.
    let scopes = json!({ "name": "toolgate", "scopes": ["write:repository"] });
    let credential = gitea.ask("editor", Method::POST, "/users/editor/tokens", scopes).await["sha1"].take();
    for (topology, collects) in
        [Topology::Embedded, Topology::Separate].into_iter().flat_map(|it| [(it, true), (it, false)])
    {
        let (stack, repo) = (Stack::start(topology).await, format!("r{:x}", fastrand::u64(..)));
        gitea.ask("editor", Method::POST, "/user/repos", json!({ "name": repo, "private": false })).await;
        let operator = stack.operator().await;
        operator.apply_and_enable(MANIFEST.replace("WORKSPACE", &repo).replace("API", gitea.api_url())).await;
        operator.add_member("editor", credential.as_str().unwrap()).await;
        let mcp = stack.mcp(&stack.token("--user editor --scope full").await);
        let editor = Visitor::sign_in(&stack, "editor").await;

        for (private, is_equal_to_earlier) in [(true, false), (false, false), (true, true)] {
            let call = || mcp.call("set_private", json!({ "repo": repo, "private": private }));
            let parked = call().await.value();
            assert_eq!(parked["status"], "awaiting_user_approval", "{parked}");
            assert_eq!(parked["lastRanAt"].is_string(), is_equal_to_earlier);
            editor.decide(&link(&parked), "approve").await;
            assert_eq!(gitea.get("editor", &format!("/repos/editor/{repo}")).await["private"], private);
            if collects {
                assert_eq!(call().await.value()["private"], private);
            }
        }
        let statuses: Vec<_> = stack.audit("--tool set_private").await.iter().map(|it| it["status"].clone()).collect();
        assert_eq!(statuses, ["approved"; 3]);
    }
}
