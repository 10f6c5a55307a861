//! The app's own words for an error. They pass the tool's filter before they are shortened.

use quick_xml::{Reader, events::Event};
use toolgate_manifest::{FieldFilter, ResultShape};
use toolgate_policy::text::cut_short;
use toolgate_secrets::{HIDDEN, is_secret_name};

use super::{
    body::Body,
    filter::Filter,
    messages::before_any_record,
    scope::Scope,
    walk::{Tally, walk, walk_text},
};

const EXCERPT_CHARACTERS: usize = 500;
/// The elements and attributes in which XML errors have their message, in lower case.
const MESSAGE_NAMES: &str = "message msg errormessage error_message error errorcode code faultstring text reason";

/// Empty if the body says nothing that may be shown.
pub(super) fn excerpt(body: &Body, filter: &Filter<'_>) -> String {
    let scope = Scope::root(filter.shape, true);
    let mut has_removed = false;
    let words = match body {
        Body::Empty | Body::Binary(_) => String::new(),
        Body::Json(json) => of_json(json, &scope, filter, &mut has_removed),
        Body::Text(text) => {
            let text = text.trim();
            let words = if text.starts_with('<') { of_markup(text, filter.shape) } else { text.into() };
            let may_quote = scope.keep.is_some() || scope.drop.may_be_in(&words) || scope.hide.may_be_in(&words);
            match before_any_record(&words) {
                start if may_quote && start.len() < words.len() => filter.words(&format!("{start} {HIDDEN}")),
                _ => walk_text(&words, &Scope { keep: None, ..scope }, &filter.redactor, &mut Tally::default())
                    .unwrap_or(words),
            }
        }
    };
    let excerpt = cut_short(words.trim(), EXCERPT_CHARACTERS);
    match has_removed || excerpt.contains(HIDDEN) {
        true => format!("{excerpt} (toolgate has hidden part of this message)").trim_start().into(),
        false => excerpt,
    }
}

fn of_json(json: &str, scope: &Scope<'_>, filter: &Filter<'_>, has_removed: &mut bool) -> String {
    let mut pass = |json: &str, scope| {
        let passed = walk(json, scope, &filter.redactor);
        *has_removed |= passed.as_ref().is_none_or(|(_, tally)| tally.has_removed);
        passed.map(|(edited, _)| edited.unwrap_or_else(|| json.into())).unwrap_or_default()
    };
    let says_something = |json: &String| json.contains(char::is_alphanumeric);
    let whole = pass(json, scope);
    // In a long error, the message may come after a record or a stack trace.
    let only_messages = ResultShape { fields: Some(FieldFilter::Keep(Vec::new())), ..ResultShape::default() };
    let only_messages = Scope { secrecy: scope.secrecy, ..Scope::root(&only_messages, true) };
    let messages = (whole.len() > EXCERPT_CHARACTERS).then(|| pass(&whole, &only_messages));
    messages.into_iter().chain([whole]).find(says_something).unwrap_or_default()
}

/// An HTML page's title, or the message in XML. XML without one gives all its text, unless the tool has a filter.
fn of_markup(markup: &str, shape: &ResultShape) -> String {
    let start = markup.split_at(markup.floor_char_boundary(1_000)).0.to_ascii_lowercase();
    if ["<html", "<!doctype html", "<head>", "<body>", "<title>"].iter().any(|tag| start.contains(tag)) {
        let title = markup.split_once("<title>").and_then(|(_, rest)| rest.split('<').next());
        return title.unwrap_or_default().into();
    }
    let is_filtered = shape.fields.is_some() || !shape.hide.is_empty();
    let held_back = Scope::root(shape, true);
    let (mut messages, mut others) = (String::new(), String::new());
    for (name, text) in texts(markup) {
        let is_named = held_back.drop.inside(&name).is_none() || held_back.hide.inside(&name).is_none();
        if MESSAGE_NAMES.split(' ').any(|known| known.eq_ignore_ascii_case(&name)) && !is_named {
            messages.extend([text.trim(), " "]);
        } else if !is_filtered && !is_secret_name(&name) {
            others.extend([text.trim(), " "]);
        }
    }
    if messages.trim().is_empty() { others } else { messages }
}

/// The text of each element that holds no other, and of each attribute that is a message, by name.
fn texts(xml: &str) -> Vec<(String, String)> {
    const MOST_EVENTS: usize = 10_000;
    let (mut reader, mut texts, mut open) = (Reader::from_str(xml), Vec::new(), None::<(String, String)>);
    for _ in 0..MOST_EVENTS {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => {
                for attribute in tag.attributes().with_checks(false).map_while(Result::ok) {
                    let name = attribute.key.local_name().as_ref().to_lowercase();
                    if matches!(name.as_str(), "message" | "msg") {
                        texts.push((name, unescaped(&attribute.value)));
                    }
                }
                open = Some((tag.local_name().as_ref().to_owned(), String::new()));
            }
            Ok(Event::Text(text)) => open.iter_mut().for_each(|(_, all)| all.push_str(&text)),
            Ok(Event::CData(text)) => open.iter_mut().for_each(|(_, all)| all.push_str(&text)),
            Ok(Event::GeneralRef(name)) => {
                open.iter_mut().for_each(|(_, all)| all.push_str(&unescaped(&format!("&{};", &*name))));
            }
            Ok(Event::End(_)) => texts.extend(open.take()),
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    texts
}

fn unescaped(text: &str) -> String {
    quick_xml::escape::unescape(text).unwrap_or(text.into()).into_owned()
}
