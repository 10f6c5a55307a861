//! The object on a card: its name, its fields, and what the call changes in it.

use maud::{Markup, html};
use toolgate_proto::{Target, TargetChange};

use super::{Tone, badge, visible};

pub fn target(target: &Target) -> Markup {
    let name = visible(&target.name);
    let unchanged = target.fields.iter().filter(|it| target.changes.iter().all(|change| change.field != it.field));
    let unchanged: Vec<_> = unchanged.collect();
    html! {
        section.target {
            h2 {
                @if target.link.is_empty() { (name) } @else { a href=(target.link) rel="noreferrer" { (name) } }
                @if target.is_new { " " (badge(Tone::Plain, "new")) }
            }
            @if !target.changes.is_empty() { ul.changes { @for it in &target.changes { li { (change(it)) } } } }
            @if !unchanged.is_empty() {
                dl.facts { @for it in unchanged { dt { (visible(&it.field)) } dd { (value(&it.value_json)) } } }
            }
        }
    }
}

fn change(TargetChange { field, before_json, after_json, diff }: &TargetChange) -> Markup {
    html! {
        strong { (visible(field)) } ": "
        @if !diff.is_empty() {
            pre.diff { @for line in diff.split('\n') { (diff_line(line)) } }
        } @else {
            @if !before_json.is_empty() { del { (visible(before_json)) } " → " }
            ins { (visible(after_json)) }
        }
    }
}

fn diff_line(line: &str) -> Markup {
    // The mark stands apart from the line, whose own direction could move it to the other end.
    let (mark, text) = line.split_at_checked(1).unwrap_or_default();
    html! {
        @match mark {
            "-" => del { (mark) (visible(text)) "\n" },
            "+" => ins { (mark) (visible(text)) "\n" },
            " " => span { (mark) (visible(text)) "\n" },
            _ => span.muted { "⋯\n" },
        }
    }
}

/// Text is shown as text, with its lines, and any other value as JSON.
fn value(json: &str) -> Markup {
    match serde_json::from_str::<String>(json) {
        Ok(text) if text.contains('\n') => html! { pre { (visible(&text)) } },
        Ok(text) if !text.is_empty() => visible(&text),
        _ => html! { code { (visible(json)) } },
    }
}
