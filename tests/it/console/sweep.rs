//! What holds for every console route. The routes come from the router's own table, so a new one is tested too.

use reqwest::Method;
use toolgate_gateway::console::{Access, table};

use super::{TOOLS, Visitor};
use crate::harness::{Answer, Fixture, Service, Stack, Topology, http, on_every_topology};

on_every_topology!(every_route_keeps_the_consoles_rules);

const APP: &str = "https://cms.example.com";
/// Every other route needs a session, and every route outside these, `PERSONAL` and the log an administrator's.
const OPEN: &[&str] = &["/", "/console", "/console/", "/console/style.css", "/console/script.js"];
const PERSONAL: &[&str] =
    &["approvals", "connections", "credentials", "destinations", "workspace", "sign-out", "authorize", "consent"];

fn least_access(path: &str) -> Access {
    if OPEN.contains(&path) || path.starts_with("/console/sign-in") {
        Access::Open
    } else if path.split('/').any(|segment| PERSONAL.contains(&segment)) {
        Access::SignedIn
    } else if path.starts_with("/console/audit") {
        Access::Auditor
    } else {
        Access::Admin
    }
}

#[track_caller]
fn guarded(answer: Answer) -> Answer {
    let policy = answer.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"), "{policy}");
    assert!(!policy.contains("unsafe") && policy.contains("script-src 'self';"), "{policy}");
    let others = ["cache-control", "x-content-type-options", "referrer-policy"].map(|name| &answer.headers[name]);
    assert_eq!(others, ["no-store", "nosniff", "same-origin"]);
    assert!(!answer.headers.contains_key("access-control-allow-origin"));
    let body = answer.body.replacen(r#"<script type="module" src="/console/script.js?"#, "", 1);
    assert!(!["<script", "<style", " style="].iter().any(|inline| body.contains(inline)), "{body}");
    answer
}

async fn every_route_keeps_the_consoles_rules(topology: Topology) {
    let stack = Stack::start_with(topology, |service, command| match service {
        Service::Gateway => command.env("TOOLGATE_ALLOW_ORIGIN", APP),
        _ => command,
    });
    let Fixture { stack, .. } = &Fixture::on(stack.await, TOOLS).await;
    stack.operate("user add admin --admin").await;
    let (admin, editor) = (Visitor::sign_in(stack, "admin").await, Visitor::sign_in(stack, "editor").await);
    // An API token that is sent as the cookie is not a session.
    let token = stack.token("--user admin --scope full --surface assistant").await.secret;
    let workspace = admin.cookie.split_once('.').unwrap().1;
    let strangers =
        ["a=b".into(), format!("toolgate_session={token}"), format!("toolgate_session={token}.{workspace}")];
    let recorded = stack.audit("--user admin").await.len();

    for route in table() {
        let (method, path) = (route.method, route.path.replace(['{', '}'], ""));
        assert_eq!(route.access, least_access(&path), "{method} {path}");
        let send = async |cookie: &str, origin: Option<&str>, body: String| {
            let request = http().request(method.clone(), stack.url() + &path).header("cookie", cookie);
            let request = request.header("content-type", "application/x-www-form-urlencoded").body(body);
            guarded(Answer::to(origin.into_iter().fold(request, |to, origin| to.header("origin", origin))).await)
        };
        let own = Some(admin.url.as_str());
        for cookie in &strangers {
            let answer = send(cookie, own, String::new()).await;
            if route.access != Access::Open {
                assert_eq!(answer.status, 303, "{method} {path}");
                assert!(
                    answer.headers["location"].to_str().unwrap().starts_with("/console/sign-in?next=%2F"),
                    "{path}"
                );
                assert_eq!(answer.headers.contains_key("set-cookie"), method == Method::POST, "{path} has no notice");
            }
        }
        if matches!(route.access, Access::Admin | Access::Auditor) {
            let answer = send(&editor.cookie, own, String::new()).await;
            assert!(answer.status == 403 && answer.body.contains("for administrators"), "{method} {path}");
        }
        if method == Method::GET {
            assert!(send(&admin.cookie, None, String::new()).await.status < 500, "{path}");
            continue;
        }
        for origin in [None, Some("null"), Some(APP), Some("https://other.example.com")] {
            let answer = send(&admin.cookie, origin, String::new()).await;
            assert!(answer.status == 403 && answer.body.contains("not sent from"), "{path} from {origin:?}");
        }
        assert_eq!(send(&admin.cookie, own, "a".repeat((32 << 10) + 1)).await.status, 413, "{path}");
    }
    assert_eq!(stack.audit("--user admin").await.len(), recorded);
    assert_eq!(guarded(admin.get("/console/nothing").await).status, 404);
    for (answer, words) in [
        (admin.get("/console/read-only").await, "only takes a form"),
        (admin.get("/console/tools?page=first").await, "cannot be read"),
        (admin.post("/console/read-only", &[]).await, "incomplete or out of date"),
    ] {
        assert!(guarded(answer).body.contains(words), "{words}");
    }

    for (visitor, count) in [(&editor, 4), (&admin, 8)] {
        let home = visitor.page(visitor.get("/").await.headers["location"].to_str().unwrap()).await;
        let navigation = home.split_once("<nav").unwrap().1.split_once("</nav>").unwrap().0;
        let links: Vec<_> = navigation.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
        assert_eq!(links.len(), count);
        for link in links {
            assert!(visitor.page(link).await.contains(&format!(r#"href="{link}" aria-current="page""#)), "{link}");
        }
    }
}
