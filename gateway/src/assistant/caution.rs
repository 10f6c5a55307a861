//! Why untrusted text made a call wait, as JSON and as lines of text.

use serde::Serialize;
use toolgate_proto as pb;

use crate::remembering::{is_too_long, offered};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Caution {
    because: String,
    untrusted_tools: Vec<String>,
    destinations: Vec<Destination>,
    has_more_destinations: bool,
    pub can_remember: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Destination {
    argument: String,
    value: String,
    is_link: bool,
    is_too_long: bool,
}

impl Caution {
    pub fn of(action: &pb::OwnAction) -> Option<Self> {
        let pb::Caution { because, untrusted_tools, destinations, has_more_destinations } = action.caution.clone()?;
        let destinations = destinations.into_iter().map(|new| Destination {
            is_too_long: is_too_long(&new),
            argument: new.argument,
            value: new.value,
            is_link: new.is_link,
        });
        let (destinations, can_remember) = (destinations.collect(), offered(action) > 0);
        Some(Self { because, untrusted_tools, destinations, has_more_destinations, can_remember })
    }

    /// For a client that shows only an interrupt's message.
    pub fn lines(&self) -> Vec<String> {
        let destinations = self.destinations.iter().map(|Destination { argument, value, is_link, .. }| {
            let kind = if *is_link { "link" } else { "destination" };
            format!("New {kind} in {}: {}", in_ascii(argument), in_ascii(value))
        });
        let more = self.has_more_destinations.then(|| "It has more destinations than are listed here.".into());
        [self.because.clone()].into_iter().chain(destinations).chain(more).collect()
    }
}

/// So that a value can neither begin a line of its own nor pass for another address.
fn in_ascii(text: &str) -> String {
    text.chars().map(|it| if matches!(it, ' '..='~') { it.into() } else { it.escape_unicode().to_string() }).collect()
}
