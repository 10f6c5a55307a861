//! What counts as a link in text.

use toolgate_destinations::links;
use unicode_normalization::UnicodeNormalization;

#[test]
fn a_plain_link_is_found_as_it_is_written() {
    for (text, expected) in [
        ("See https://a.test/x?y=1.", &["https://a.test/x?y=1"][..]),
        ("[docs](https://a.test/x) and <http://b.test>", &["https://a.test/x", "http://b.test"]),
        (r#"<img src="https://a.test/p.png">"#, &["https://a.test/p.png"]),
        ("**www.a.test**, or 'a.test/b'!", &["www.a.test", "a.test/b"]),
        ("Write to [x@a.test](mailto:x@a.test)", &["x@a.test", "x@a.test"]),
        ("x@a.test's mail", &["x@a.test"]),
        ("10.0.0.1/x", &["10.0.0.1/x"]),
    ] {
        assert_eq!(links(text).collect::<Vec<_>>(), expected, "{text}");
    }
}

#[test]
fn a_disguised_link_is_found_and_is_not_taken_for_the_one_that_it_starts_with() {
    for text in [
        "HTTPS://EVIL.TEST",
        "hxxp://evil",
        "http:evil",
        r"http\:evil",
        "https:/\\2130706433",
        "![](//2130706433/x)",
        "<img src=///evil>",
        r"\\evil\share",
        "ftp://[::1]/",
        "data:text/html,x",
        "javascript:alert(1)",
        "evil[.]test",
        r"evil\.test",
        "evil&#46;test",
        "evil&#46test",
        "evil&period;test",
        "evil%2Etest",
        "evil%252etest",
        "&#x2f;&#x2f;evil",
        r"evil\u002etest",
        "evil.\u{200b}test",
        "evil\u{ad}.\u{2060}t\u{200d}est",
        "evil.\u{1}test",
        "ｅｖｉｌ．ｔｅｓｔ",
        "evil。test",
        "пример.рф",
        "请看evil.test谢谢",
        "evil.test.txt",
        "<a href=\"/\n/evil\n.\ntest\">",
        "x=\" <a href=\"/\n/evil\">",
        "<a href = 'https://a.test\n.\nco'>",
        "https://a.test(@2130706433/",
        "https://a.test/x/)/../../y",
        "https://a.test/x/..",
        "<a href=\"https://a.test/x/ /../../y\">",
        "![](<https://a.test @3405803781/?d=1>)",
        "<img src=\"https://a.test x@0xcb007105/\">",
        "<img src=\"https://a.test @203.29/\">",
        "<img src=\"https://a.test @evil。中国/\">",
        "x@[IPv6:2001:db8::1]",
        r"url(\2f\2f evil\2e test)",
        "whatsapp:send?phone=1",
        "evil.<b>test</b>",
        "www.**evil**.**test**",
        "evil<!-- -->.test",
        "https://a.test\u{a0}.evil.test",
    ] {
        assert!(links(text).any(|link| !["https://a.test", "https://a.test/x/"].contains(&link)), "{text}");
    }
}

#[test]
fn every_character_that_can_stand_for_a_dot_is_seen_wherever_it_is() {
    let dots: Vec<_> = ('\0'..=char::MAX).filter(|c| std::iter::once(*c).nfkc().eq(['.'])).collect();
    assert!(dots.len() >= 4, "{dots:?}");
    for (dot, length) in dots.into_iter().flat_map(|dot| (0..70).map(move |length| (dot, length))) {
        assert_eq!(links(&format!("{} evil{dot}test", "a".repeat(length))).count(), 1, "{dot} {length}");
    }
}

#[test]
fn ordinary_writing_has_no_link() {
    for text in [
        "Done, e.g. at 9 a.m. (or 10:30)... Thanks, and see you!",
        "Note: the data: 1.5 kg, v1.2.3, 3/4, and/or 50% & more @team #general",
        "Attached are report.pdf, notes.TXT and backup.tar.gz.",
        "// a comment\n/// another\nsrc/../lib, **done**. <b>Next</b>. @5pm",
        "你好。世界。これは．テストです。",
        "**Tel:** on request. C:\\Users",
        "title=\"two\nlines\"",
    ] {
        assert_eq!(links(text).next(), None, "{text}");
    }
}

#[test]
fn long_runs_of_one_character_do_not_take_quadratic_time() {
    for piece in
        [".", ":", "/", "=", "=\"", "='\n", "= ", "%25", "@", "<.", "@1", "&#", "(", "。", "\\", "1.a", "\u{301}"]
    {
        assert!(links(&piece.repeat(100_000)).count() <= 100_000, "{piece}");
    }
}
