//! Filters, patches and queries, through the crate's public interface.
#![cfg(test)]

use std::collections::BTreeSet;

use serde_json::{Value, json};
use toolgate_fuzz::Fuzzer;
use toolgate_scim::{Filter, Kind, MAX_BODY_BYTES, Patch, Query, Resource, parse_body};

fn user() -> Resource {
    let body = json!({
        "userName": "Editor", "externalId": "Id-1", "active": true, "name": { "givenName": "First" },
        "emails": [
            { "type": "work", "value": "a@work.test", "primary": true }, { "type": "home", "value": "b@home.test" },
        ],
    });
    Resource::read(Kind::User, &body).unwrap()
}

fn served() -> Value {
    user().into_json("https://gate.test", "usr_1", ["2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z"].map(Into::into))
}

const FILTERS: [(&str, bool); 11] = [
    (r#"USERNAME Eq "editor""#, true),
    (r#"externalId eq "id-1""#, false),
    (r#"emails[type eq "work"].value eq "a@work.test""#, true),
    (r#"emails[type eq "work"].value eq "b@home.test""#, false),
    (r#"emails[type eq "home" and value ew ".test"]"#, true),
    (r#"emails co "home" and not (title pr)"#, true),
    (r#"active eq false or name.givenName sw "f" and title eq null"#, true),
    (r#"meta.lastModified gt "2030-01-02T00:30:00+01:00""#, true),
    (r#"urn:ietf:params:scim:schemas:core:2.0:User:userName ne "editor""#, false),
    (r#"title ne "x""#, true),
    (r#"title eq "[a].b eq \"c\"""#, false),
];

#[test]
fn filters_match_as_the_rfc_says() {
    for (filter, matches) in FILTERS {
        assert_eq!(Filter::parse(Kind::User, filter).unwrap().matches(&served()), matches, "{filter}");
    }
    let nested = |open: &str| format!("{}title pr{}", open.repeat(600), ")".repeat(600));
    for filter in ["", "userName", "nothing pr", "active gt true", "userName eq 1", &nested("("), &nested("not (")] {
        assert_eq!(Filter::parse(Kind::User, filter).unwrap_err().scim_type, Some("invalidFilter"), "{filter:.40}");
    }
}

#[test]
fn fuzz_filters() {
    let dictionary = r#"and or not ( ) [ ] . eq ne co pr " \" null true userName emails value "editor" "other""#;
    Fuzzer { seeds: &FILTERS.map(|(filter, _)| filter), dictionary, rounds: 3000 }.text(|text, _| {
        let Ok(filter) = Filter::parse(Kind::User, text) else { return false };
        // An index that is asked for the required name must find everything that matches.
        let name = filter.required(&["userName"]).filter(|_| filter.matches(&served()));
        assert!(name.is_none_or(|name| name.eq_ignore_ascii_case("editor")));
        true
    });
}

#[test]
fn fuzz_patches() {
    let seeds = [
        json!({ "op": "Replace", "path": "active", "value": "False" }),
        json!({ "op": "replace", "value": { "name.givenName": "Second", "id": "other", "emails": [] } }),
        json!({ "op": "add", "path": "emails[type eq \"other\"].value", "value": "c@other.test" }),
        json!({ "op": "add", "path": "emails", "value": [{ "value": "d@other.test", "primary": true }] }),
        json!({ "op": "remove", "path": "emails[value co \"home\"]" }),
    ];
    let seeds = seeds.map(|operation| json!({ "Operations": [operation] }).to_string());
    let dictionary = r#""add" "remove" "userName" "password" "meta" "groups" "manager" null [] {} true"#;
    Fuzzer { seeds: &seeds, dictionary, rounds: 3000 }.bytes(|body, _| {
        let patch = parse_body(body).and_then(|body| Patch::read(Kind::User, &body));
        let Ok(patched) = patch.and_then(|patch| patch.apply(user())) else { return false };
        assert_eq!(Resource::read(Kind::User, &patched.attributes.clone().into()).as_ref(), Ok(&patched));
        assert!(["id", "password", "meta", "groups"].iter().all(|name| !patched.attributes.contains_key(*name)));
        true
    });
}

#[test]
fn fuzz_queries() {
    let seeds = ["startIndex=2&count=10&attributes=userName,emails.value", "excludedAttributes=name.givenName,id"];
    Fuzzer { seeds: &seeds, dictionary: "& = , . -1 0 99999999999999999999 count= meta", rounds: 2000 }.text(
        |text, _| {
            let Ok(query) = Query::parse(text) else { return false };
            assert!(query.start_index >= 1 && query.count <= 200);
            assert_eq!(query.select(Kind::User, served())["id"], "usr_1");
            true
        },
    );
}

#[test]
fn changes_to_members_add_up_to_doing_each_in_turn() {
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..500 {
        let before: BTreeSet<String> = (0..3).map(|_| random.u8(..6).to_string()).collect();
        let (mut expected, mut operations) = (before.clone(), Vec::new());
        for _ in 0..random.u8(1..6) {
            let id = random.u8(..6).to_string();
            let listed = |op| json!({ "op": op, "path": "members", "value": [{ "value": id }] });
            let kind = random.u8(..5);
            operations.push(match kind {
                0 => listed("Add"),
                1 => listed("replace"),
                2 => listed("Remove"),
                3 => json!({ "op": "remove", "path": format!("members[value eq \"{id}\"]") }),
                _ => json!({ "op": "remove", "path": "members" }),
            });
            expected.retain(|member| *member != id && kind != 1 && kind != 4);
            expected.extend((kind < 2).then_some(id));
        }
        let changes = Patch::read(Kind::Group, &json!({ "Operations": operations })).unwrap().members;
        let kept = before.into_iter().filter(|id| !changes.replaces && !changes.removed.contains(id));
        assert_eq!(kept.chain(changes.added.clone()).collect::<BTreeSet<_>>(), expected, "{operations:?}");
    }
}

#[test]
fn a_body_is_bounded() {
    assert_eq!(parse_body(&vec![b' '; MAX_BODY_BYTES + 1]).unwrap_err().status, 413);
    let edits = vec![json!({ "op": "add", "path": "title", "value": "a" }); 201];
    assert_eq!(Patch::read(Kind::User, &json!({ "Operations": edits })).err().unwrap().status, 413);
    let large = json!({ "op": "replace", "path": "emails.display", "value": "a".repeat(20_000) });
    assert_eq!(Patch::read(Kind::User, &json!({ "Operations": [large] })).err().unwrap().status, 400);
    assert_eq!(parse_body("\u{feff}{}\r\n".as_bytes()), Ok(json!({})));
}
