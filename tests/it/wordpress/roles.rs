//! What a contributor, an author and an editor each reach.

use serde_json::json;

use super::{PAGES, POSTS, WordPressFixture};

const ROLES: [&str; 3] = ["contributor", "author", "editor"];

pub async fn each_reaches_what_the_role_allows(fixture: &WordPressFixture) {
    let (yes, no) = (true, false);
    let clients = [fixture.client(ROLES[0]).await, fixture.client(ROLES[1]).await, fixture.client(ROLES[2]).await];
    #[rustfmt::skip]
    let table = [
        // Kind, tool, whose, its status, and whether each of ROLES may.
        (&POSTS, POSTS.list,     "admin", "publish", [yes, yes, yes]),
        (&POSTS, POSTS.get,      "admin", "publish", [yes, yes, yes]),
        (&POSTS, POSTS.get,      "admin", "draft",   [no,  no,  yes]),
        (&POSTS, POSTS.get,      "admin", "private", [no,  no,  yes]),
        (&POSTS, POSTS.source,   "own",   "draft",   [yes, yes, yes]),
        (&POSTS, POSTS.source,   "admin", "publish", [no,  no,  yes]),
        (&POSTS, POSTS.create,   "own",   "draft",   [yes, yes, yes]),
        (&POSTS, POSTS.update,   "own",   "draft",   [yes, yes, yes]),
        (&POSTS, POSTS.update,   "admin", "draft",   [no,  no,  yes]),
        (&POSTS, POSTS.suggest,  "own",   "publish", [no,  yes, yes]),
        (&POSTS, POSTS.suggest,  "admin", "publish", [no,  no,  yes]),
        (&POSTS, POSTS.publish,  "own",   "draft",   [no,  yes, yes]),
        (&POSTS, POSTS.publish,  "admin", "pending", [no,  no,  yes]),
        (&POSTS, POSTS.schedule, "own",   "draft",   [no,  yes, yes]),
        (&POSTS, POSTS.schedule, "admin", "draft",   [no,  no,  yes]),
        (&POSTS, POSTS.trash,    "own",   "draft",   [yes, yes, yes]),
        (&POSTS, POSTS.trash,    "own",   "publish", [no,  yes, yes]),
        (&POSTS, POSTS.trash,    "admin", "publish", [no,  no,  yes]),
        (&PAGES, PAGES.list,     "admin", "publish", [yes, yes, yes]),
        (&PAGES, PAGES.get,      "admin", "publish", [yes, yes, yes]),
        (&PAGES, PAGES.source,   "admin", "draft",   [no,  no,  yes]),
        (&PAGES, PAGES.create,   "own",   "draft",   [no,  no,  yes]),
        (&PAGES, PAGES.update,   "own",   "draft",   [no,  no,  yes]),
        (&PAGES, PAGES.suggest,  "own",   "publish", [no,  no,  yes]),
        (&PAGES, PAGES.publish,  "own",   "draft",   [no,  no,  yes]),
        (&PAGES, PAGES.schedule, "own",   "draft",   [no,  no,  yes]),
        (&PAGES, PAGES.trash,    "own",   "publish", [no,  no,  yes]),
    ];
    for (kind, tool, whose, status, expected) in table {
        for ((user, client), may) in ROLES.into_iter().zip(&clients).zip(expected) {
            let id = fixture.site.make(kind, if whose == "own" { user } else { whose }, status).await;
            let answer = fixture.carry_through(user, client, tool, kind.arguments(tool, id)).await;
            let case = format!("{user} calls {tool} on {whose} {status}: {}", answer.text());
            let outcomes: &[&str] = if may { &["ok"] } else { &["upstream_refused", "rule"] };
            assert!(outcomes.contains(&answer.outcome().as_str()), "{case}");
            let state = match tool {
                _ if may && tool == kind.update => "draft New".into(),
                _ if may && tool == kind.publish => "publish Old".into(),
                _ if may && tool == kind.schedule => "future Old".into(),
                _ if may && tool == kind.trash => "trash Old".into(),
                _ => format!("{status} Old"),
            };
            assert_eq!(fixture.site.state(kind, id).await, state, "{case}");
        }
    }
    for (role, client) in ROLES.into_iter().zip(&clients) {
        let described = client.call("describe_capabilities", json!({})).await.value().to_string();
        assert!(described.contains(&format!(r#""roles":["{role}"]"#)), "{described}");
    }
}

pub async fn others_drafts_are_not_counted_or_searched(fixture: &WordPressFixture) {
    let id = fixture.site.make(&POSTS, "editor", "draft").await;
    fixture.site.change(&POSTS, id, json!({ "content": "The merger" })).await;
    let search = |word, offset| json!({ "status": "draft", "search": word, "limit": 1, "offset": offset });
    assert_eq!(fixture.client("editor").await.call(POSTS.list, search("merger", 0)).await.value()[0]["id"], id);

    let contributor = fixture.client("contributor").await;
    for offset in [0, 5] {
        let [mut hit, mut miss] = [
            contributor.call(POSTS.list, search("merger", offset)).await,
            contributor.call(POSTS.list, search("zebra", offset)).await,
        ];
        for answer in [&mut hit, &mut miss] {
            answer.json["result"]["_meta"]["toolgate/actionId"].take();
        }
        assert_eq!(hit.json, miss.json);
        assert!(!hit.headers.contains_key("x-wp-total"));
        assert_eq!(hit.value(), json!([]));
    }
    let me = fixture.site.user_id("contributor");
    let own = contributor.call(POSTS.list, json!({ "status": "draft", "author": me, "limit": 1 })).await.value();
    assert_eq!((&own[0]["author"], own[0].get("content")), (me, None));
}
