//! The consent page. Another scope or workspace is another page, so the lists are always those of its Allow button.

mod reach;
mod scope;

use axum::{
    Form,
    extract::{RawQuery, State},
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;
use tonic::Status;
use toolgate_domain::Scope;
use toolgate_proto::{
    self as pb, ConsentQuestion, DecideAuthorizationRequest, ReviewAuthorizationRequest,
    review_authorization_response::Outcome,
};
use url::{Url, form_urlencoded};

use self::{reach::GrantPreview, scope::CHOICE};
use super::{Access, Console, Error, Page, Person, Route, credentials, session::not_you, visible};
use crate::oauth::{AUTHORIZE, Issuer};

pub fn routes() -> Vec<Route> {
    let own = [Route::get(AUTHORIZE, Access::SignedIn, ask), Route::post(AUTHORIZE, Access::SignedIn, decide)];
    own.into_iter().chain(scope::routes()).collect()
}

async fn ask(State(console): State<Console>, person: Person, RawQuery(query): RawQuery) -> Result<Response, Error> {
    let query = query.unwrap_or_default();
    let authorization = Some(Issuer::at(&console.public_url).authorization(query.clone()));
    let review =
        console.oauth.review_authorization(person.bearer.request(ReviewAuthorizationRequest { authorization }));
    let question = match review.await?.into_inner().outcome.ok_or_else(|| Status::internal("no outcome"))? {
        Outcome::Question(question) => question,
        Outcome::RedirectUrl(url) => return Ok(Redirect::to(&url).into_response()),
    };
    let requested = pb::Scope::decode(question.scope)?;
    let offer = Offer {
        person: &person,
        query: &query,
        question: &question,
        requested,
        highest: Scope::Read,
        scope: Scope::Read,
    };
    let highest = scope::highest(&person).map_err(|error| error.offering(offer.ways_out()))?;
    let scope = scope::chosen(&query, &person).unwrap_or(Scope::Read).min(requested).min(highest);
    let (preview, apps) =
        tokio::try_join!(GrantPreview::of(&console, &person, scope), credentials::own_credentials(&console, &person))?;

    let offer = Offer { highest, scope, ..offer };
    let apps: Vec<_> = apps.into_iter().filter(|app| !app.origin.is_empty()).collect();
    let body = html! {
        section.card.consent {
            h1 { "Let “" (visible(&question.client_name)) "” act as you?" }
            p.muted {
                "Access goes to " (destination(&question.redirect_uri)) ". The client chose its name, and nobody has "
                "verified it. Go on only if you have just asked it to connect."
            }
            (offer.choices())
            (reach::could(&preview, scope))
            (offer.terms(&apps))
            (reach::limits(&preview, scope))
            form.actions.pinned method="post" action=(offer.address(&person.caller.workspace, scope)) {
                button.primary name="allow" value=(scope.name()) { "Allow" }
                button { "Deny" }
                p.hint {
                    "As " strong { (visible(&person.caller.user)) } " in " (person.caller.workspace) ". "
                    @match apps.iter().find(|app| !credentials::is_usable(app)) {
                        Some(app) => a href="#accounts" { "Your account at " (app.upstream) " is not connected." },
                        None => "You can revoke it under Connections.",
                    }
                }
            }
        }
    };
    Ok(Page::bare("Connect a client", body).leading_elsewhere().into_response())
}

#[derive(Deserialize)]
struct Answer {
    allow: Option<String>,
}

async fn decide(
    State(console): State<Console>,
    person: Person,
    RawQuery(query): RawQuery,
    Form(answer): Form<Answer>,
) -> Result<Redirect, Error> {
    let scope = match answer.allow {
        Some(name) => scope::named(&name)?.into(),
        // The registry reads a decision without a scope as a denial.
        None => pb::Scope::Unspecified,
    };
    let authorization = Some(Issuer::at(&console.public_url).authorization(query.unwrap_or_default()));
    let decision = person.bearer.request(DecideAuthorizationRequest { authorization, scope: scope.into() });
    Ok(Redirect::to(&console.oauth.decide_authorization(decision).await?.into_inner().redirect_url))
}

/// One authorization request, as the page shows it.
struct Offer<'a> {
    person: &'a Person,
    query: &'a str,
    question: &'a ConsentQuestion,
    /// The most that the client takes.
    requested: Scope,
    /// The most that the person's groups allow.
    highest: Scope,
    /// The scope that the Allow button grants.
    scope: Scope,
}

impl Offer<'_> {
    fn choices(&self) -> Markup {
        let most = self.requested.min(self.highest);
        html! {
            @if self.person.workspaces.len() > 1 { div.scopes { span.hint { "Workspace" } (self.workspaces()) } }
            div.scopes {
                (scope::options(self.scope, most, |scope| self.address(&self.person.caller.workspace, scope)))
                @if self.highest < self.requested { (scope::limit_hint(self.highest)) }
                @if self.question.scope_is_named && self.scope < most {
                    div.hint { "It asked for " strong { (self.requested.name()) } ". Give it no more than it needs." }
                }
            }
        }
    }

    fn terms(&self, apps: &[pb::OwnCredential]) -> Markup {
        let (caller, publisher) = (&self.person.caller, &self.question.publisher);
        let here = self.address(&caller.workspace, self.scope);
        html! {
            dl.facts.reach {
                @if !publisher.is_empty() { dt { "Published by" } dd { strong { (publisher) } } }
                dt { "Acts as" } dd.row { (visible(&caller.user)) (not_you(self.person, &self.request(&[]))) }
                @if !apps.is_empty() {
                    dt #accounts { "Your accounts" }
                    dd.apps { @for app in apps { (credentials::summary(self.person, app, &here)) } }
                }
            }
        }
    }

    fn workspaces(&self) -> Markup {
        let current = &self.person.caller.workspace;
        html! {
            nav.options aria-label="Workspace" {
                @for name in &self.person.workspaces {
                    a href=(self.address(name, self.scope)) aria-current=(name == current) { (name) }
                }
            }
        }
    }

    /// For a person who can grant nothing in this workspace.
    fn ways_out(&self) -> Markup {
        html! {
            @if self.person.workspaces.len() > 1 { (self.workspaces()) }
            (not_you(self.person, &self.request(&[])))
        }
    }

    fn address(&self, workspace: &str, scope: Scope) -> String {
        self.request(&[("workspace", workspace), (CHOICE, &scope::choice(scope, self.person))])
    }

    /// The address of the client's own request, with the person's `choices`.
    fn request(&self, choices: &[(&str, &str)]) -> String {
        let clients_own =
            form_urlencoded::parse(self.query.as_bytes()).filter(|(name, _)| name != "workspace" && name != CHOICE);
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(clients_own).extend_pairs(choices);
        format!("{AUTHORIZE}?{}", query.finish())
    }
}

/// The host is in ASCII, so a look-alike shows as `xn--`.
fn destination(redirect_uri: &str) -> Markup {
    let url = Url::parse(redirect_uri).ok();
    let (scheme, host) = url.as_ref().map(|url| (url.scheme(), url.authority())).unwrap_or_default();
    html! {
        @match scheme {
            "https" => strong { (host) },
            "http" => { strong { (host) } span.muted { ", a program on this computer" } },
            _ => { strong { (redirect_uri) } span.muted { ", an app on this computer" } },
        }
    }
}
