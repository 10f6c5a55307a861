//! The part of a card that says why untrusted text made its call wait, and offers to remember where it goes.

use maud::{Markup, html};
use toolgate_proto::{Caution, NewDestination, OwnAction};

use super::{Person, Tone, badge, destinations, spelling::destination, visible};
use crate::remembering::{is_too_long, offered};

/// For a row of the inbox.
pub fn caution_badge(action: &OwnAction) -> Markup {
    match &action.caution {
        None => html! {},
        Some(caution) if caution.destinations.is_empty() => badge(Tone::Warn, "After untrusted text"),
        Some(_) => badge(Tone::Warn, "New destination"),
    }
}

pub fn caution(person: &Person, action: &OwnAction) -> Markup {
    let Some(Caution { because, destinations, has_more_destinations, .. }) = &action.caution else { return html! {} };
    html! {
        section.notice.warn.caution aria-labelledby="caution" {
            h2 #caution { "Check that this is what " @if action.is_own { "you" } @else { "its user" } " asked for" }
            p { (visible(because)) }
            @if !destinations.is_empty() { ul { @for it in destinations { li { (new_destination(it)) } } } }
            @if *has_more_destinations {
                p { strong { "It has more destinations than are listed here." } " Read the exact arguments below." }
            }
            @if offered(action) > 0 {
                p.hint #remembering {
                    "A destination that you remember is no longer a reason to ask, for any tool or client"
                    @if action.user != person.caller.user { " of " (visible(&action.user)) }
                    ". You can forget it under " a href=(person.link(destinations::PATH)) { "Destinations" } "."
                }
            }
        }
    }
}

fn new_destination(new: &NewDestination) -> Markup {
    // Gating's own mark of a cut would be pointed out as a look-alike.
    let start = new.value.strip_suffix('…').filter(|_| is_too_long(new));
    html! {
        div.hint { "New " @if new.is_link { "link" } @else { "destination" } " in " q { (visible(&new.argument)) } }
        (destination(start.unwrap_or(&new.value)))
        @if is_too_long(new) {
            div.hint { @if start.is_some() { "This is only its start. " } "It is too long to be remembered." }
        }
    }
}

/// It comes first in its form.
pub fn remember_box(action: &OwnAction) -> Markup {
    let count = offered(action);
    html! {
        @if count > 0 {
            // Enter in a checkbox presses the form's first button, which must not be Approve. Outside a dialog this
            // one does nothing, whereas Chromium would pass over a disabled one.
            button hidden formmethod="dialog" {}
            label.check.remember {
                // A browser would otherwise tick it again after a reload.
                input type="checkbox" name="remember" value="true" autocomplete="off" aria-describedby="remembering";
                @if count == 1 { "Remember this destination" } @else { "Remember these " (count) " destinations" }
            }
        }
    }
}
