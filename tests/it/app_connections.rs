//! How requests reach an app: their framing, HTTP/2 and proxies.

use serde_json::json;

use crate::harness::{Fixture, Topology};

mod http2;
mod proxies;

#[tokio::test]
async fn a_change_with_no_body_says_that_its_length_is_zero() {
    let cases = [("POST", Some("0")), ("PUT", Some("0")), ("PATCH", Some("0")), ("DELETE", None), ("GET", None)];
    let tools = cases.map(|(method, _)| {
        let effect = if method == "GET" { "read" } else { "bulk, confirm: { exempt: It can be undone. }" };
        format!("  {method}: {{ description: A., effect: {effect}, request: {{ method: {method}, path: /a }} }}\n")
    });
    let fixture = Fixture::start(Topology::Embedded, &format!("tools:\n{}", tools.concat())).await;
    for (method, length) in cases {
        fixture.mcp.call(method, json!({})).await.expect("ok");
        assert_eq!(fixture.app.last().header("content-length"), length, "{method}");
    }
}
