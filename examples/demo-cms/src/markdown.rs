//! Markdown to HTML that is safe to put in a page: raw HTML is shown as text, and links cannot run scripts.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{CowStr, Event, Options, Parser, Tag, html};

pub fn render(markdown: &str) -> Markup {
    let parser = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let events = parser.map(|mut event| {
        if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = &mut event
            && !is_safe(dest_url)
        {
            *dest_url = CowStr::Borrowed("#");
        }
        match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            other => other,
        }
    });
    let mut output = String::new();
    html::push_html(&mut output, events);
    PreEscaped(output)
}

/// A relative address, or one whose scheme is known to be harmless.
fn is_safe(address: &str) -> bool {
    match address.split_once(':') {
        Some((scheme, _)) if !scheme.contains(['/', '?', '#']) => {
            ["http", "https", "mailto"].iter().any(|safe| scheme.eq_ignore_ascii_case(safe))
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_links_are_kept() {
        for address in ["https://example.com/a", "mailto:a@example.com", "/sites/main?at=10:00", "other"] {
            assert_eq!(render(&format!("[a]({address})")).0, format!("<p><a href=\"{address}\">a</a></p>\n"));
        }
    }

    #[test]
    fn script_links_lead_nowhere() {
        for address in ["javascript:f()", "JavaScript:f()", "java&#9;script:f()", "javascript&colon;f()", "data:,a"] {
            assert_eq!(render(&format!("[a]({address})")).0, "<p><a href=\"#\">a</a></p>\n", "{address}");
        }
    }

    #[test]
    fn no_mix_of_markup_yields_a_script() {
        let pieces =
            ["<script>", "<", ">", "[a]", "![a]", "(", ")", ": ", "javascript:f", "\"", "`", "\n", "\n\n", "|"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let markdown: String = (0..10).map(|_| random.choice(pieces).unwrap()).collect();
            let html = render(&markdown).0;
            for unsafe_text in ["<script", "href=\"javascript:", "src=\"javascript:"] {
                assert!(!html.contains(unsafe_text), "{markdown:?} gave {html:?}");
            }
        }
    }
}
