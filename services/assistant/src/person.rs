//! The person behind a request: who gating says they are, their token, and their workspace's settings.

use std::{env, time::Duration};

use tonic::Request;
use toolgate_models::{Api, Endpoint};
use toolgate_proto::Bearer;
use url::Url;

use crate::{failure::Failure, store::ChatName};

pub(crate) struct Person {
    pub bearer: Bearer,
    pub workspace: String,
    pub user: String,
    pub settings: Settings,
}

pub(crate) struct Settings {
    pub model: ModelSetting,
    /// The operator's own words for the system prompt.
    pub instructions: String,
    /// How many messages one user may send in `message_period`.
    pub message_limit: u32,
    pub message_period: Duration,
    pub transcript_ttl: Duration,
}

/// Only a request to the model fails for lack of one: a chat can still be read, and its cards decided.
pub(crate) enum ModelSetting {
    Unset,
    Unreadable,
    Set { api: Api, url: Url, name: String, key_variable: Option<String> },
}

impl Person {
    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        self.bearer.request(message)
    }

    pub(crate) fn chat<'a>(&'a self, session_id: &'a str) -> ChatName<'a> {
        ChatName { workspace: &self.workspace, owner: &self.user, session_id }
    }
}

impl ModelSetting {
    pub(crate) fn endpoint(&self) -> Result<Endpoint, Failure> {
        match self {
            Self::Unset => Err(Failure::NoModel),
            Self::Unreadable => Err(Failure::UnreadableModel),
            Self::Set { api, url, name, key_variable } => {
                let key = key_variable.as_deref().map(read_key).transpose()?.map(Into::into);
                Ok(Endpoint { api: *api, url: url.clone(), name: name.clone(), key })
            }
        }
    }
}

fn read_key(variable: &str) -> Result<String, Failure> {
    env::var(variable).ok().filter(|key| !key.trim().is_empty()).ok_or_else(|| Failure::NoModelKey(variable.into()))
}
