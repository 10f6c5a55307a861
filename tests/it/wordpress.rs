//! The manifest of `toolgate init wordpress`, in front of a real WordPress.

use serde_json::{Value, json};

use crate::{
    console::Visitor,
    harness::{Answer, Mcp, Stack, Topology, toolgate},
};

mod dead_password;
mod init;
mod roles;
mod site;
mod traps;

use site::Site;

/// The tools for posts, or those for pages.
struct Kind {
    route: &'static str,
    list: &'static str,
    get: &'static str,
    source: &'static str,
    create: &'static str,
    update: &'static str,
    suggest: &'static str,
    publish: &'static str,
    schedule: &'static str,
    trash: &'static str,
}

const POSTS: Kind = Kind {
    route: "posts",
    list: "list_posts",
    get: "get_post",
    source: "get_post_source",
    create: "create_draft",
    update: "update_draft",
    suggest: "suggest_post_edit",
    publish: "publish_post",
    schedule: "schedule_post",
    trash: "trash_post",
};

const PAGES: Kind = Kind {
    route: "pages",
    list: "list_pages",
    get: "get_page",
    source: "get_page_source",
    create: "create_page_draft",
    update: "update_page_draft",
    suggest: "suggest_page_edit",
    publish: "publish_page",
    schedule: "schedule_page",
    trash: "trash_page",
};

const LATER: &str = "2090-01-31T09:00:00Z";

impl Kind {
    fn changes(&self) -> [&'static str; 6] {
        [self.create, self.update, self.suggest, self.publish, self.schedule, self.trash]
    }

    /// Valid arguments for one of these tools.
    fn arguments(&self, tool: &str, id: u64) -> Value {
        match tool {
            _ if tool == self.list => json!({}),
            _ if tool == self.create => json!({ "title": "New", "content": "New text" }),
            _ if tool == self.update || tool == self.suggest => {
                json!({ "id": id, "title": "New", "content": "New text" })
            }
            _ if tool == self.schedule => json!({ "id": id, "date": LATER }),
            _ => json!({ "id": id }),
        }
    }
}

fn with(mut arguments: Value, name: &str, value: impl Into<Value>) -> Value {
    arguments[name] = value.into();
    arguments
}

struct WordPressFixture {
    site: Site,
    stack: Stack,
}

impl WordPressFixture {
    async fn start() -> Self {
        let (site, stack) = (Site::start(), Stack::start(Topology::Embedded).await);
        stack.apply(&toolgate(&["init", "wordpress", "--url", site.url()]).ok().await.stdout).await;
        stack.operate(&format!("tool enable {}", [POSTS.changes(), PAGES.changes()].concat().join(" "))).await;
        for user in ["contributor", "author", "editor"] {
            stack.operate(&format!("user add {user}")).await;
            let credential = format!("{user}:{}", site.password(user));
            stack.store_credential(&format!("{user} --upstream wordpress"), &credential).await;
        }
        Self { site, stack }
    }

    /// A new token each time, which keeps a long test under the rate limit.
    async fn client(&self, user: &str) -> Mcp {
        self.stack.mcp(&self.stack.token(&format!("--user {user} --scope full")).await)
    }

    /// Gives the page that follows.
    async fn approve(&self, user: &str, parked: &Value) -> String {
        let path = parked["approvalUrl"].as_str().unwrap().strip_prefix(&self.stack.url()).unwrap();
        Visitor::sign_in(&self.stack, user).await.decide(path, "approve").await
    }

    /// Makes a call, and then confirms or approves it if it asks. The first half must leave the public site alone.
    async fn carry_through(&self, user: &str, client: &Mcp, tool: &str, arguments: Value) -> Answer {
        let before = self.site.public().await;
        let first = client.call(tool, arguments.clone()).await;
        assert_eq!(self.site.public().await, before, "{tool} {arguments} changed the site with nothing asked");
        let asked: Value = serde_json::from_str(first.text()).unwrap_or_default();
        if asked["approvalUrl"].is_string() {
            self.approve(user, &asked).await;
            client.call(tool, arguments).await
        } else if asked["preview"] == true {
            client.call(tool, with(arguments, "confirm", true)).await
        } else {
            first
        }
    }
}

/// One test in stages, because WordPress takes seconds to start.
#[tokio::test]
#[ignore = "needs WordPress: run scripts/test"]
async fn people_work_in_wordpress_within_their_roles() {
    let fixture = WordPressFixture::start().await;
    fixture.site.php("update_option('timezone_string', 'Pacific/Auckland');");
    let late = traps::LateConfirmation::preview(&fixture).await;
    roles::each_reaches_what_the_role_allows(&fixture).await;
    roles::others_drafts_are_not_counted_or_searched(&fixture).await;
    for kind in [&POSTS, &PAGES] {
        traps::the_site_changes_only_on_confirmation(&fixture, kind).await;
        traps::an_edit_after_the_card_or_preview_sends_nothing(&fixture, kind).await;
        traps::only_a_draft_is_edited_in_place(&fixture, kind).await;
        traps::a_suggestion_erases_nothing(&fixture, kind).await;
        traps::no_argument_steers_the_request(&fixture, kind).await;
        traps::scheduling_never_publishes_now(&fixture, kind).await;
    }
    traps::a_publication_that_crosses_an_edit_is_not_undone(&fixture).await;
    traps::a_wrong_password_is_an_error_on_every_tool(&fixture).await;
    late.confirm_too_late(&fixture).await;

    let recorded = format!("{}{:?}", fixture.stack.logs(), fixture.stack.audit("").await);
    for private in [fixture.site.password("editor"), "New text"] {
        assert!(!recorded.contains(private), "{private} was recorded");
    }
}
