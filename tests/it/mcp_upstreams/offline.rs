//! `toolgate test` and `explain` on a server's tools. Neither asks the server.

use super::Notes;
use crate::harness::{Protocol, Topology, toolgate};

const CASES: &str = "manifest: manifest.yaml
cases:
  - &ruled
    user: editor
    scope: full
    tool: ruled
    args: { id: 7 }
    responses: { '/get-note?id=7': { body: { draft: true, title: Old, revision: 1 } } }
    expect: runs
  - { <<: *ruled, request: { method: CALL, path: /save-note, body: { id: 7 } } }
  - { <<: *ruled, responses: { '/get-note?id=7': { body: { draft: false } } }, expect: rule }
  - { <<: *ruled, tool: retitle, expect: parks, target: { name: Old } }
  - { <<: *ruled, tool: retitle, on_release: { '/get-note?id=7': { body: { revision: 2 } } }, expect: changed }
  - { <<: *ruled, tool: kept, answer: { body: { id: 7, pay: 5 } }, omits: [pay] }
";

#[tokio::test]
async fn cases_and_explain_cover_calls() {
    let Notes { stack, server, .. } = Notes::start(Topology::Embedded, Protocol::New).await;
    stack.file("manifest.yaml", super::manifest(&server, ""));
    toolgate(&["test", &stack.file("cases.yaml", CASES)]).ok().await;
    let explained = stack.operate(r#"explain ruled --user editor --scope full --args {"id":7}"#).await.stdout;
    for words in ["on CALL /get-note", &format!("CALL {}/save-note", server.url), r#"{"id":7}"#] {
        assert!(explained.contains(words), "{words}: {explained}");
    }
    assert_eq!(server.taken("server/discover").len(), 0);
}
