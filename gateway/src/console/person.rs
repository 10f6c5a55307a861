//! Who is signed in. The registry says so on every request, and each service checks the session again.

use std::ops::Deref;

use axum::{
    extract::FromRequestParts,
    response::{IntoResponse, Redirect, Response},
};
use http::{StatusCode, request::Parts};
use tonic::{Code, Status};
use toolgate_ids::sha256;
use toolgate_proto::{Bearer, Caller, GetSessionRequest};
use url::form_urlencoded;

use super::{
    Console, Error, Outcome, SIGN_IN, Tone,
    links::{Visit, with_parameter},
    session::{SIGN_OUT, SIGNED_OUT},
    time::Zone,
};

/// A signed-in person, in the workspace that `?workspace=` names, or else in the cookie's.
#[derive(Clone)]
pub struct Person {
    pub caller: Caller,
    pub bearer: Bearer,
    /// Every workspace in which this sign-in counts.
    pub workspaces: Vec<String>,
    /// The path of the page that they asked for.
    pub path: String,
    /// Whether the workspace is in read-only mode.
    pub read_only: bool,
    /// A digest of this sign-in that grants nothing. A link that holds it came from one of the person's own pages.
    pub link_nonce: String,
    pub zone: Zone,
}

/// A [`Person`] who administers the workspace.
pub struct Admin(Person);

/// A [`Person`] who may read the log.
pub struct Auditor(pub Person);

impl Deref for Admin {
    type Target = Person;

    fn deref(&self) -> &Person {
        &self.0
    }
}

impl Person {
    /// `path`, which may have a query, in this workspace. Links and forms use it, so that a switch in another tab
    /// cannot send a change to the wrong workspace.
    pub fn link(&self, path: &str) -> String {
        with_parameter(path, "workspace", &self.caller.workspace)
    }

    /// A [`link`](Self::link) with those of `parameters` that are not empty.
    pub fn link_with(&self, path: &str, parameters: &[(&str, &str)]) -> String {
        let set = parameters.iter().filter(|(_, value)| !value.is_empty());
        self.link(&set.fold(path.to_owned(), |path, (name, value)| with_parameter(&path, name, value)))
    }

    pub fn reads_log(&self) -> bool {
        self.caller.admin || self.caller.auditor
    }

    async fn find(console: &Console, parts: &Parts) -> Result<Option<Self>, Error> {
        let Some((secret, usual)) = console.secret_and_workspace(&parts.headers) else { return Ok(None) };
        let mut query = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let asked = query.find(|(name, value)| name == "workspace" && !value.is_empty()).map(|(_, value)| value);
        let asked = asked.as_deref().unwrap_or(usual);
        let within = async |workspace: &str| -> Result<Option<Self>, Status> {
            let Ok(bearer) = Bearer::new(&format!("{secret}.{workspace}")) else { return Ok(None) };
            let session = match console.sign_in.get_session(bearer.request(GetSessionRequest {})).await {
                Err(status) if status.code() == Code::Unauthenticated => return Ok(None),
                session => session?.into_inner(),
            };
            let (workspaces, read_only, path) = (session.workspaces, session.read_only, parts.uri.path().into());
            let link_nonce = format!("{:.16}", hex::encode(sha256(format!("mark {secret}").as_bytes())));
            let zone = Zone::of_browser(&parts.headers);
            Ok(session.caller.map(|caller| Self { caller, bearer, workspaces, path, read_only, link_nonce, zone }))
        };
        let person = within(asked).await?;
        // Sending them to sign in again would only bring them back here.
        if person.is_none()
            && asked != usual
            && let Some(other) = within(usual).await?
        {
            let message = format!(
                "you are signed in as {}, and this page is in a workspace that is not yours",
                other.caller.user
            );
            return Err(Error::new(StatusCode::NOT_FOUND, message).offering_sign_out(&other, &visit(parts).page));
        }
        Ok(person)
    }
}

impl FromRequestParts<Console> for Person {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Response> {
        if let Some(person) = parts.extensions.get::<Self>() {
            return Ok(person.clone());
        }
        let person = Self::find(console, parts).await.map_err(IntoResponse::into_response)?;
        let person = person.ok_or_else(|| to_sign_in(parts))?;
        parts.extensions.insert(person.clone());
        Ok(person)
    }
}

impl FromRequestParts<Console> for Admin {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Response> {
        let person = Person::from_request_parts(parts, console).await?;
        match person.caller.admin {
            true => Ok(Self(person)),
            false => Err(Error::new(StatusCode::FORBIDDEN, "this page is for administrators").into_response()),
        }
    }
}

impl FromRequestParts<Console> for Auditor {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Response> {
        let person = Person::from_request_parts(parts, console).await?;
        let refusal = || Error::new(StatusCode::FORBIDDEN, "this page is for administrators and auditors");
        person.reads_log().then_some(Self(person)).ok_or_else(|| refusal().into_response())
    }
}

fn visit(parts: &Parts) -> Visit {
    Visit::of(&parts.method, &parts.uri, &parts.headers)
}

/// A form cannot be repeated after signing in, so the way leads back to the page that held it.
fn to_sign_in(parts: &Parts) -> Response {
    let Visit { is_form, page } = visit(parts);
    let sign_in = with_parameter(SIGN_IN, "next", &page);
    match (is_form, parts.uri.path()) {
        (false, _) => Redirect::to(&sign_in).into_response(),
        (true, SIGN_OUT) => Outcome::done(sign_in, SIGNED_OUT).into_response(),
        (true, _) => {
            let words = "Your session had ended, so nothing was changed. Sign in, and then do it again.";
            Outcome::new(sign_in, Tone::Warn, words).into_response()
        }
    }
}
