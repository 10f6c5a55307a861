//! A request is built from its tool's template alone, whatever the values are.

use serde_json::{Value, json};
use url::Url;

use crate::harness::{Fixture, Topology, on_every_topology};

on_every_topology!(no_value_changes_the_shape_of_a_request);

const TOOL: &str = "
limits: { calls_per_minute: 1000 }
tools:
  comment:
    description: Comment on a page.
    effect: write
    input: { type: object, properties: { page: { type: string }, tag: { type: string }, text: { type: string } },
             required: [page] }
    request:
      method: POST
      path: /pages/{page}/comments
      query: { tag: $tag, status: draft }
      body: { text: $text, status: draft }
";

const PIECES: &[&str] = &[
    "/",
    "\\",
    "..",
    "?",
    "#",
    "&",
    "=",
    ";",
    "%",
    "%2f",
    "+",
    " ",
    "\"",
    ",",
    "}",
    "\r\n",
    "@",
    ":",
    "é",
    "$tag",
    "{page}",
    "&status=publish",
    "\",\"status\":\"publish",
];

async fn no_value_changes_the_shape_of_a_request(topology: Topology) {
    let Fixture { app, mcp, .. } = &Fixture::start(topology, TOOL).await;
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..60 {
        let mut value = || (0..4).map(|_| *random.choice(PIECES).unwrap()).collect::<String>();
        let (page, tag, text) = (value(), value(), value());
        mcp.call("comment", json!({ "page": page, "tag": tag, "text": text })).await.expect("ok");

        let seen = app.last();
        let url = Url::parse(&format!("http://{}{}", seen.header("host").unwrap(), seen.target)).unwrap();
        assert_eq!((seen.method.as_str(), url.origin().ascii_serialization()), ("POST", app.url.clone()));
        let decode = |segment| percent_encoding::percent_decode_str(segment).decode_utf8().unwrap();
        assert_eq!(url.path_segments().unwrap().map(decode).collect::<Vec<_>>(), ["pages", &page, "comments"]);
        assert_eq!(json!(url.query_pairs().collect::<Vec<_>>()), json!([["tag", tag], ["status", "draft"]]));
        assert_eq!(serde_json::from_str::<Value>(&seen.body).unwrap(), json!({ "text": text, "status": "draft" }));
    }
}
