//! Fuzzes the readers of addresses and links against a browser's URL parser and a Markdown parser.

use pulldown_cmark::{Event, Parser, Tag};
use toolgate_destinations::{Patterns, Typed, check_pattern, key, links, recipients};
use toolgate_fuzz::Fuzzer;
use url::Url;

const WORDS: &str = r#"https:// http: // / \ .. . %2e %2f %5c %40 @ : ? # , ; ( ) [ ] < > " ' * _ ` &#46;
    &sol; &#10; &Tab; 。 ． evil.test 2130706433 docs.acme.example /a/ :443 ![x]( mailto:"#;
const SITE: &str = "https://docs.acme.example/a/*";

fn is_on_site(url: &Url) -> bool {
    let (host, path) = (url.host_str(), url.path());
    url.scheme() == "https" && host == Some("docs.acme.example") && path.starts_with("/a/")
}

#[test]
fn what_matches_a_site_leads_a_browser_to_it() {
    let (patterns, seeds) = (Patterns::new([SITE]), ["https://docs.acme.example/a/b?c=d#e", "docs.acme.example/a/"]);
    Fuzzer { seeds: &seeds, dictionary: WORDS, rounds: 20_000 }.text(|text, _| {
        let matches = patterns.matches(text);
        if matches {
            let url = Url::parse(text).or_else(|_| Url::parse(&format!("https://{text}"))).unwrap();
            assert!(is_on_site(&url), "{url}");
        }
        assert_eq!(key(&key(text)), key(text));
        matches
    });
}

#[test]
fn what_matches_a_mail_domain_is_one_address_there() {
    let (patterns, seeds) = (Patterns::new(["*@acme.example"]), ["a.b@acme.example", "a@acme.example, b@acme.example"]);
    Fuzzer { seeds: &seeds, dictionary: WORDS, rounds: 10_000 }.text(|text, _| {
        let matches = recipients(text).iter().all(|one| patterns.matches(one));
        for domain in text.split('@').skip(1).filter(|_| matches) {
            assert!(domain.split([',', ';', ' ']).next().unwrap().eq_ignore_ascii_case("acme.example"));
        }
        matches
    });
}

#[test]
fn text_whose_links_are_all_known_renders_with_no_link_to_another_site() {
    let seeds = [
        "See [the guide](https://docs.acme.example/a/b \"title\") and ![x](/y)",
        "[a][1] <https://docs.acme.example/a/>\n\n[1]: <https://docs.acme.example/a/c>",
    ];
    let (patterns, page) = (Patterns::new([SITE]), Url::parse("https://app.test/page").unwrap());
    Fuzzer { seeds: &seeds, dictionary: WORDS, rounds: 20_000 }.text(|text, _| {
        let is_known = links(text).all(|link| patterns.matches(link));
        for event in Parser::new(text).filter(|_| is_known) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && let Ok(url) = page.join(&dest_url)
            {
                assert!(url.host_str().is_none_or(|host| host == "app.test") || is_on_site(&url), "{url}");
            }
        }
        is_known
    });
}

#[test]
fn an_accepted_pattern_never_matches_a_stranger_and_any_text_can_be_searched() {
    let seeds = ["*@acme.example", "*@*.acme.example", "https://*.acme.example:8443/a/*", "team-*", "a@b.test"];
    Fuzzer { seeds: &seeds, dictionary: WORDS, rounds: 10_000 }.text(|text, _| {
        let (patterns, messages) = (Patterns::new([text]), [text.to_owned()]);
        for stranger in ["x@stranger.example", "https://stranger.example/a/"] {
            assert!(!patterns.matches(stranger) && !Typed::new(&messages).contains(stranger));
        }
        check_pattern(text).is_ok()
    });
}
