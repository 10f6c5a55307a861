//! Groups, sign-up and the identities that need no pasted credential.

use toolgate_manifest::{Manifest, Scope};

use crate::{parsed, problems};

const IMPERSONATE: &str = "type: impersonate, header: Sudo, credential: { env: KEY }, never: [admin]";
const GROUPS: &str = "groups: { support: { scope: read }, platform: { scope: full, admin: true } }";

fn manifest(identity: &str, rest: &str) -> String {
    format!("workspace: acme\nupstreams: {{ app: {{ url: 'https://app.test', identity: {{ {identity} }} }} }}\n{rest}")
}

#[test]
fn what_would_let_someone_be_another_is_refused() {
    let tool = |keys: &str| {
        format!("tools: {{ t: {{ description: d, effect: write, request: {{ method: POST, path: /a{keys} }} }} }}")
    };
    let oauth = "type: oauth, authorize_url: 'https://app.test/a', client_id: c, token_url: ";
    for (identity, rest, words) in [
        (IMPERSONATE, format!("{GROUPS}\nsign_up: {{}}"), "name_is_managed"),
        ("type: assertion, audience: a", format!("{GROUPS}\nsign_up: {{ name: email }}"), "name_is_managed"),
        ("type: credential", "sign_up: {}".into(), "none is listed"),
        ("type: credential", "groups: {}".into(), "lists no group"),
        (&IMPERSONATE.replace(", never: [admin]", ""), String::new(), "never"),
        (&IMPERSONATE.replace("[admin]", "[]"), String::new(), "own account"),
        (&IMPERSONATE.replace("Sudo", "Authorization"), String::new(), "not the credential's own"),
        (&IMPERSONATE.replace("KEY", "TOOLGATE_MASTER_KEY"), String::new(), "TOOLGATE_"),
        (IMPERSONATE, tool(", query: { Sudo: admin }"), "whom to act as"),
        (IMPERSONATE, tool(", headers: { SUDO: admin }"), "identity"),
        (IMPERSONATE, tool(", credential: { query: token }"), "administrator's credential"),
        ("type: shared, credential: { env: KEY }, because: b", String::new(), "add `groups`"),
        (&format!("{oauth}'http://app.test/t'"), String::new(), "https://"),
        (
            "type: credential",
            format!("{GROUPS}\n{}", tool("").replace("effect", "groups: [suport], effect")),
            "`support`",
        ),
    ] {
        let found = problems(&manifest(identity, &rest));
        assert!(found.contains(words), "{identity} with {rest}: {found}");
    }
}

#[test]
fn a_role_is_the_most_that_any_listed_group_gives() {
    let manifest = parsed(&manifest(IMPERSONATE, &format!("{GROUPS}\nsign_up: {{ name_is_managed: true }}")));
    assert_eq!((Manifest::from_stored(&manifest.to_stored()).unwrap(), manifest.format()), (manifest.clone(), 2));
    for (groups, is_made_admin, expected) in [
        ("", false, (None, false)),
        ("Platform sales", false, (None, false)),
        ("", true, (Some(Scope::Full), true)),
        ("support", true, (Some(Scope::Read), true)),
        ("support platform", false, (Some(Scope::Full), true)),
    ] {
        let role = manifest.groups.role_of(&groups.split(' ').map(String::from).collect::<Vec<_>>(), is_made_admin);
        assert_eq!((role.highest_scope, role.admin), expected, "{groups}");
    }
}
