//! Which spellings match a known destination.

use toolgate_destinations::{Patterns, Typed, check_pattern, key, recipients};

const KNOWN: [&str; 8] = [
    "*@acme.example",
    "*@*.acme.example",
    "https://docs.acme.example/*",
    "https://*.cdn.example/*",
    "https://code.example/acme/*",
    "https://status.example",
    "team-*",
    "DE89370400440532013000",
];

#[test]
fn a_pattern_matches_what_it_names() {
    assert_eq!(KNOWN.map(check_pattern), [Ok(()); 8]);
    for value in [
        "sales@acme.example",
        "Sales+eu@ACME.example",
        "ops@eu.acme.example",
        "https://docs.acme.example",
        "HTTPS://Docs.Acme.Example/a/readme.md?q=1#top",
        "docs.acme.example/guide",
        "https://a.b.cdn.example/x.png",
        "https://code.example/acme/api",
        "https://status.example:443/",
        "team-red",
        "DE89370400440532013000",
    ] {
        assert!(Patterns::new(KNOWN).matches(value), "{value}");
    }
}

#[test]
fn a_pattern_matches_nothing_that_leads_elsewhere() {
    for value in [
        "x@acme.example.evil.test",
        "x@evilacme.example",
        "x@аcme.example",
        "x@evil.test,y@acme.example",
        "x@evil.test y@acme.example",
        "x@evil.test\r\nCc: y@acme.example",
        "x@evil.test@acme.example",
        "x%evil.test@acme.example",
        "evil.test!x@acme.example",
        "\"y@acme.example\" <x@evil.test>",
        "https://evil.test/?x@acme.example",
        "@acme.example",
        "http://docs.acme.example/",
        "https://docs.acme.example.evil.test/",
        "https://docs.acme.example@evil.test/",
        "https://docs.acme.example:x@evil.test/",
        "https://docs.acme.example\\@evil.test/",
        "https://docs.acme.example:8443/",
        "https://evil.test/https://docs.acme.example/",
        "https://evil.test#.cdn.example/",
        "https://cdn.example/",
        "https://docs.acme.example/ https://evil.test",
        "https://docs.acme.example/,evil.test",
        "https://docs.acme.example/go?to=https%3A%2F%2Fevil.test",
        "https://docs.acme.example/go?to=evil.test",
        "https://docs.acme.example//evil.test",
        "https://code.example/acme-evil/api",
        "https://code.example/acme/../evil",
        "https://code.example/acme/%2e%2E/evil",
        "https://status.example/secret",
        "team-x@evil.test",
        "team-a,other",
        "de89370400440532013000",
    ] {
        assert!(!Patterns::new(KNOWN).matches(value), "{value}");
    }
}

#[test]
fn a_pattern_that_anyone_could_match_is_refused() {
    for written in [
        "*",
        "*@*",
        "*@*.com",
        "*acme.example",
        "@acme.example",
        "sales@*",
        "https://*",
        "https://*/*",
        "https://*.com/*",
        "https://acme.example*",
        "https://acme.example/a*",
        "https://acme.example/*/docs/*",
        "acme.*",
        "a@acme.example, b@acme.example",
        "/*",
    ] {
        assert!(check_pattern(written).is_err(), "{written}");
        assert!(!Patterns::new([written]).matches("https://acme.example/a"), "{written}");
    }
}

#[test]
fn only_spellings_that_every_program_reads_alike_share_a_key() {
    assert_eq!(key("Sales@Acme.Example"), key("sales@acme.example"));
    assert_eq!(key("HTTPS://Acme.Example/"), key("https://acme.example"));
    for (one, other) in [("https://a.test/A", "https://a.test/a"), ("Red", "red"), ("\u{212a}@a.test", "k@a.test")] {
        assert_ne!(key(one), key(other));
    }
    assert_eq!(recipients("a@a.test, b@b.test;c@c.test"), ["a@a.test", "b@b.test", "c@c.test"]);
    assert_eq!([recipients(" a@a.test, "), recipients(", ")], [["a@a.test"], [", "]]);
    assert_eq!(recipients("a@a.test, Sales"), ["a@a.test, Sales"]);
}

#[test]
fn a_value_is_typed_only_if_it_stands_whole() {
    let messages = [
        "Mail it to <Sales@acme.example.au>, then tell 'Release Team' in #general. Pay GB29NWBK60161331926819!".into(),
        "Read www.news.example and https://docs.acme.example/a. 发给ops@acme.example谢谢 Use Support's list, ía@b.test"
            .into(),
    ];
    let typed = Typed::new(&messages);
    for value in [
        "sales@ACME.example.au",
        "ops@acme.example",
        "Release Team",
        "general",
        "#general",
        "Support",
        "GB29NWBK60161331926819",
        "http://www.news.example/",
        "docs.acme.example/a",
    ] {
        assert!(typed.contains(value), "{value}");
    }
    for value in [
        "sales@acme.example",
        "ales@acme.example.au",
        "acme.example.au",
        "Sales",
        "a@b.test",
        "gen",
        "GB29NWBK6016133192681",
        "news.example",
        "www.news.example/secret",
        "https://docs.acme.example",
        "http://docs.acme.example/a",
        "#",
        "",
    ] {
        assert!(!typed.contains(value), "{value}");
    }
}
