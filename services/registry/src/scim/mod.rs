//! SCIM 2.0: routes a provider's request to the users and groups of its key's workspace.
//!
//! Every person is a SCIM user, however their account was made, so that the provider can stop them. Agents are not.

mod groups;
mod search;
mod users;

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::Instant;
use tonic::{Code, Status};
use toolgate_limits::FairSemaphore;
use toolgate_scim::{Error, Kind, MAX_BODY_BYTES, Patch, Query, Resource, discovery, parse_body};
use url::Url;

use crate::{
    failure::{Failure, Result},
    names::check_text,
    state::State,
};

/// Each may hold a large body or a large page, and takes a connection that gating's look-ups also need.
const CONCURRENT_REQUESTS: usize = 2;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) struct ScimRequest {
    pub method: String,
    pub path: String,
    pub query: String,
    pub body: Vec<u8>,
}

pub(crate) struct ScimResponse {
    pub status: u16,
    pub body: String,
    pub location: String,
}

pub(crate) struct Provisioning {
    state: Arc<State>,
    pub url: String,
    turns: FairSemaphore,
}

/// What a request makes of a resource.
enum Update {
    Create(Resource),
    Replace(Resource),
    Patch(Patch),
    Delete,
}

/// One request's view of its workspace.
#[derive(Clone, Copy)]
struct Directory<'a> {
    state: &'a State,
    url: &'a str,
    workspace: &'a str,
}

fn not_found(kind: Kind) -> Failure {
    Error::new(404, format!("no {} has this id", kind.name())).into()
}

impl Provisioning {
    pub(crate) fn new(state: Arc<State>, public_url: &Url) -> Self {
        let url = format!("{}/scim/v2", public_url.as_str().trim_end_matches('/'));
        Self { state, url, turns: FairSemaphore::new(CONCURRENT_REQUESTS) }
    }

    pub(crate) async fn answer(&self, workspace: &str, request: &ScimRequest) -> Result<ScimResponse> {
        let busy = || Status::unavailable("too many SCIM requests are waiting; try again shortly");
        let _turn = self.turns.acquire(workspace, Instant::now() + QUEUE_TIMEOUT).await.ok_or_else(busy)?;
        let directory = Directory { state: &self.state, url: &self.url, workspace };
        let (status, body) = match directory.route(request).await {
            Ok(answer) => answer,
            Err(failure) => as_scim(failure).map(|error| (error.status, Some(error.to_json())))?,
        };
        let location = body.iter().filter(|_| status == 201).find_map(|body| body.pointer("/meta/location")?.as_str());
        let location = location.unwrap_or_default().into();
        Ok(ScimResponse { status, location, body: body.map(|body| body.to_string()).unwrap_or_default() })
    }
}

/// The rest of the registry refuses in gRPC's terms.
fn as_scim(failure: Failure) -> Result<Error> {
    match failure {
        Failure::Scim(error) => Ok(error),
        Failure::Refused(status) if status.code() == Code::AlreadyExists => Ok(Error::new(409, status.message())),
        Failure::Refused(status) if status.code() == Code::InvalidArgument => {
            Ok(Error::invalid_value(status.message()))
        }
        other => Err(other),
    }
}

impl Directory<'_> {
    async fn route(self, ScimRequest { method, path, query, body }: &ScimRequest) -> Result<(u16, Option<Value>)> {
        let nothing = || Error::new(404, "nothing is at this path; there are /Users and /Groups");
        check_text("", path).ok().filter(|()| query.len() <= MAX_BODY_BYTES).ok_or_else(nothing)?;
        let path = path.trim_matches('/');
        let (endpoint, id) = path.split_once('/').map_or((path, None), |(endpoint, id)| (endpoint, Some(id)));
        let not_allowed = || Error::new(405, "this path does not take this method");
        let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.endpoint().eq_ignore_ascii_case(endpoint)) else {
            return match (method.as_str(), path, discovery::document(self.url, endpoint, id)) {
                ("POST", ".search", _) => {
                    Ok((200, Some(self.search(&Kind::ALL, &Query::read(&parse_body(body)?)?).await?)))
                }
                (_, "Bulk" | "Me", _) => Err(Error::new(501, "this is not served; use /Users and /Groups").into()),
                (_, _, None) => Err(nothing().into()),
                ("GET", _, document) => Ok((200, document)),
                _ => Err(not_allowed().into()),
            };
        };
        let query = Query::parse(query)?;
        let (status, update) = match (method.as_str(), id) {
            ("GET", None) => return Ok((200, Some(self.search(&[kind], &query).await?))),
            ("POST", Some(".search")) => {
                return Ok((200, Some(self.search(&[kind], &Query::read(&parse_body(body)?)?).await?)));
            }
            ("GET", Some(id)) => return Ok((200, Some(self.get(kind, id, &query).await?))),
            ("POST", None) => (201, Update::Create(Resource::read(kind, &parse_body(body)?)?)),
            ("PUT", Some(_)) => (200, Update::Replace(Resource::read(kind, &parse_body(body)?)?)),
            // A group may have too many members to give back for each change.
            ("PATCH", Some(_)) => {
                (if kind == Kind::Group { 204 } else { 200 }, Update::Patch(Patch::read(kind, &parse_body(body)?)?))
            }
            ("DELETE", Some(_)) => (204, Update::Delete),
            _ => return Err(not_allowed().into()),
        };
        let (id, is_addition) = (id.unwrap_or_default(), matches!(update, Update::Create(_)));
        let change = async {
            match kind {
                Kind::User => self.update_user(id, update).await,
                Kind::Group => self.update_group(id, update).await,
            }
        };
        // Any other change may take something away, and so counts as a stop.
        let id = if is_addition { change.await } else { self.state.stop(change).await }?;
        Ok((status, if status == 204 { None } else { Some(self.get(kind, &id, &query).await?) }))
    }
}
