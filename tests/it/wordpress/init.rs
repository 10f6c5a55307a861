//! `toolgate init wordpress`, which needs no WordPress.

use toolgate_manifest::Manifest;

use crate::harness::{Command, toolgate};

fn init(url: &str) -> Command {
    toolgate(&["init", "wordpress", "--url", url])
}

#[tokio::test]
async fn the_address_is_taken_as_people_type_it() {
    for (typed, root, folder) in [
        ("https://example.org", "https://example.org", ""),
        (" Example.org/ ", "https://example.org", ""),
        ("example.org:8443/blog", "https://example.org:8443/blog", "/blog"),
        ("https://example.org/wp-json/", "https://example.org", ""),
        ("https://example.org/a/b//wp-json/wp/v2/posts", "https://example.org/a/b", "/a/b"),
        ("https://example.org/blog/wp-admin/post.php?post=1#top", "https://example.org/blog", "/blog"),
        ("https://example.org/index.php/wp-json", "https://example.org/index.php", ""),
        ("https://example.org/my \"café\"", "https://example.org/my%20%22caf%C3%A9%22", "/my%20%22caf%C3%A9%22"),
        ("http://localhost:8080/", "http://localhost:8080", ""),
        ("http://[::1]", "http://[::1]", ""),
    ] {
        let manifest = Manifest::parse(&init(typed).ok().await.stdout).unwrap();
        assert_eq!(manifest.upstreams["wordpress"].url.as_str(), format!("{root}/wp-json"));
        let editor = format!("https://example.org{folder}/wp-admin/post.php?post=7&action=edit");
        assert!(manifest.assistant.view_of(&editor).is_some(), "{typed}");
    }
}

#[tokio::test]
async fn an_address_that_cannot_work_or_is_unsafe_is_refused() {
    for typed in
        ["", "ftp://example.org", "https:/example.org", "/blog", "https://a:b@example.org", "a.org/?rest_route=/"]
    {
        let output = init(typed).run().await;
        assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{typed}");
    }
    for typed in ["http://example.org", "http://localhost.example.org"] {
        assert_eq!(init(typed).fails_with(&["plain text", "--allow-http"]).await.stdout, "");
        init(typed).args(&["--allow-http"]).ok().await;
    }
}

#[tokio::test]
async fn the_workspace_can_be_named() {
    let named = |name| init("example.org").args(&["--workspace", name]);
    assert_eq!(Manifest::parse(&named("123").ok().await.stdout).unwrap().workspace, "123");
    named("my blog").fails_with(&["--workspace"]).await;
}

#[tokio::test]
async fn the_policy_cases_pass() {
    let folder = tempfile::tempdir().unwrap();
    let [manifest, cases] = ["wordpress.yaml", "wordpress.test.yaml"].map(|name| folder.path().join(name));
    std::fs::write(manifest, init("example.org").ok().await.stdout).unwrap();
    std::fs::write(&cases, toolgate(&["init", "wordpress", "--tests"]).ok().await.stdout).unwrap();
    toolgate(&["test"]).args(&[cases]).ok().await;
}
