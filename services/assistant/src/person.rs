//! The person behind a request: who gating says they are, their token, and their workspace's settings.

use std::time::Duration;

use tonic::Request;
use toolgate_proto::Bearer;

use crate::{model::ModelSetting, store::ChatName};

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

impl Person {
    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        self.bearer.request(message)
    }

    pub(crate) fn chat<'a>(&'a self, session_id: &'a str) -> ChatName<'a> {
        ChatName { workspace: &self.workspace, owner: &self.user, session_id }
    }
}
