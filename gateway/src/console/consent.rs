//! The consent page. Another scope or workspace is another page, so the lists are always those of its Allow button.

mod reach;

use axum::{
    Form,
    extract::{RawQuery, State},
    response::{IntoResponse, Redirect, Response},
};
use http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;
use tonic::Status;
use toolgate_domain::Scope;
use toolgate_proto::{
    self as pb, ConsentQuestion, DecideAuthorizationRequest, PreviewGrantRequest, ReviewAuthorizationRequest,
    review_authorization_response::Outcome,
};
use url::{Url, form_urlencoded};

use self::reach::GrantPreview;
use super::{Access, Console, Error, Page, Person, Route, session::not_you, visible};
use crate::oauth::{AUTHORIZE, Issuer};

/// The parameter that holds the scope which the person has chosen, as `SCOPE.NONCE`.
const CHOICE: &str = "grant";

pub fn routes() -> Vec<Route> {
    vec![Route::get(AUTHORIZE, Access::SignedIn, ask), Route::post(AUTHORIZE, Access::SignedIn, decide)]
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
    let scope = chosen_scope(&query, &person).unwrap_or(Scope::Read).min(requested);
    let request = person.bearer.request(PreviewGrantRequest { scope: pb::Scope::encode(scope) });
    let preview = GrantPreview::try_from(console.gating.preview_grant(request).await?.into_inner())?;

    let offer = Offer { person: &person, query: &query, question: &question, requested, scope };
    let body = html! {
        section.card.consent {
            h1 { "Let “" (visible(&question.client_name)) "” act as you?" }
            (reach::at_a_glance(&preview, scope))
            (offer.terms())
            (reach::describe(&preview, scope))
            form.actions method="post" action=(offer.address(&person.caller.workspace, scope)) {
                button.primary name="allow" value=(scope.name()) { "Allow" }
                button { "Deny" }
                span.hint { "You can revoke it at any time, under Connections." }
            }
        }
    };
    Ok(Page::bare("Connect a client", body).leading_elsewhere().into_response())
}

/// The client writes the first address, so a choice counts only with the person's nonce, which the client cannot know.
fn chosen_scope(query: &str, person: &Person) -> Option<Scope> {
    let (_, choice) = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == CHOICE)?;
    scope_named(choice.strip_suffix(&person.link_nonce)?.strip_suffix('.')?)
}

fn scope_named(name: &str) -> Option<Scope> {
    Scope::ALL.into_iter().find(|scope| scope.name() == name)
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
    let unknown = || Error::new(StatusCode::BAD_REQUEST, "a scope is read, content or full");
    let scope = match answer.allow {
        Some(name) => scope_named(&name).ok_or_else(unknown)?.into(),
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
    /// The scope that the client asked for.
    requested: Scope,
    /// The scope that the Allow button grants.
    scope: Scope,
}

impl Offer<'_> {
    fn terms(&self) -> Markup {
        let (caller, publisher) = (&self.person.caller, &self.question.publisher);
        let scopes = Scope::ALL.into_iter().filter(|scope| *scope <= self.requested);
        html! {
            p.muted {
                "The client chose this name, and nobody has verified it. Go on only if you have just asked it to connect."
            }
            dl.facts {
                @if !publisher.is_empty() { dt { "Published by" } dd { strong { (publisher) } } }
                dt { "Access goes to" } dd { (destination(&self.question.redirect_uri)) }
                dt { "Acts as" } dd.row { (visible(&caller.user)) (not_you(self.person, &self.request(&[]))) }
                dt { "Workspace" }
                dd {
                    @if self.person.workspaces.len() > 1 {
                        nav.options aria-label="Workspace" {
                            @for name in &self.person.workspaces {
                                a href=(self.address(name, self.scope)) aria-current=(*name == caller.workspace) { (name) }
                            }
                        }
                    } @else { (caller.workspace) }
                }
                dt { "Scope" }
                dd {
                    nav.options aria-label="Scope" {
                        @for scope in scopes.clone() {
                            a href=(self.address(&caller.workspace, scope)) aria-current=(scope == self.scope) { (scope.name()) }
                        }
                    }
                    ul.scopes.hint { @for scope in scopes { li { strong { (scope.name()) } " " (meaning(scope)) } } }
                    @if self.scope < self.requested {
                        div.hint {
                            "It asked for " strong { (self.requested.name()) } ". Give it no more than it needs."
                        }
                    }
                }
            }
        }
    }

    fn address(&self, workspace: &str, scope: Scope) -> String {
        self.request(&[("workspace", workspace), (CHOICE, &format!("{}.{}", scope.name(), self.person.link_nonce))])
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

fn meaning(scope: Scope) -> &'static str {
    match scope {
        Scope::Read => "looks, and changes nothing",
        Scope::Content => "also makes low-risk changes, such as drafts",
        Scope::Full => "also makes high-risk ones, such as publishing or deleting",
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
