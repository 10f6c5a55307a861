//! The destinations that a person has remembered, for themselves and their agents, and the way to forget one.

use axum::extract::{Path, Query, State};
use maud::{Markup, html};
use serde::Deserialize;
use toolgate_proto as pb;

use super::{
    Access, Console, Error, Outcome, Page, Person, Route, empty, parts::newest_and_older, spelling::destination,
    visible, words::shortened,
};

pub const PATH: &str = "/console/destinations";
const PAGE_SIZE: u32 = 50;
const SPOKEN_CHARACTERS: usize = 100;

pub fn routes() -> Vec<Route> {
    vec![
        Route::get(PATH, Access::SignedIn, list),
        Route::post("/console/destinations/{id}/forget", Access::SignedIn, forget),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    /// Where a later page begins.
    before: String,
}

async fn list(State(console): State<Console>, person: Person, Query(view): Query<View>) -> Result<Page, Error> {
    let request = pb::ListOwnDestinationsRequest { page_size: PAGE_SIZE, page_token: view.before.clone() };
    let pb::ListOwnDestinationsResponse { destinations, next_page_token } =
        console.registry.list_own_destinations(person.bearer.request(request)).await?.into_inner();
    let body = html! {
        h1 { "Destinations" }
        p.lead {
            "Once an AI has read text that outsiders can write, a call that sends to a new address or holds a new link "
            "can wait for you. Those that you have remembered do not count as new."
        }
        @if !destinations.is_empty() {
            div.table { table.stacks {
                thead { tr {
                    th { "Destination" } th { "For" } th { "Since" } th { span.for-readers { "Forget" } }
                } }
                tbody { @for remembered in &destinations { (row(&person, &view, remembered)) } }
            } }
        } @else if view.before.is_empty() {
            (empty(
                "You have remembered no destinations.",
                "When a call waits because of a new one, tick “Remember this destination” as you approve it.",
            ))
        } @else {
            (empty("There are no older destinations.", "Any others are on the pages before this one."))
        }
        (newest_and_older(
            (!view.before.is_empty()).then(|| person.link(PATH)),
            (!next_page_token.is_empty()).then(|| person.link_with(PATH, &[("before", &next_page_token)])),
        ))
    };
    Ok(Page::new(&person, "Destinations", body))
}

fn row(
    person: &Person,
    view: &View,
    pb::RememberedDestination { id, user, value, time }: &pb::RememberedDestination,
) -> Markup {
    let forget = person.link_with(&format!("{PATH}/{id}/forget"), &[("before", &view.before)]);
    html! {
        tr {
            td.name { (destination(value)) }
            td data-label="For" {
                @if *user == person.caller.user { "You" } @else { (visible(user)) span.muted { ", your agent" } }
            }
            td data-label="Since" { (person.zone.relative(*time)) }
            td.end {
                form method="post" action=(forget) {
                    button.danger.small { "Forget" span.for-readers { " " (shortened(value, SPOKEN_CHARACTERS)) } }
                }
            }
        }
    }
}

/// Leads back to the page of the list that held the form.
async fn forget(
    State(console): State<Console>,
    person: Person,
    Path(id): Path<String>,
    Query(view): Query<View>,
) -> Result<Outcome, Error> {
    console.registry.forget_own_destination(person.bearer.request(pb::ForgetOwnDestinationRequest { id })).await?;
    Ok(Outcome::done(person.link_with(PATH, &[("before", &view.before)]), "That destination is no longer remembered."))
}
