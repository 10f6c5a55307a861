//! A file of policy tests: calls, each with the verdict that the gate should give.

use std::time::SystemTime;

use indexmap::IndexMap;
use serde_json::Value;

use crate::{Scope, Surface};

#[derive(Debug)]
pub struct Cases {
    /// The manifest's path, from the folder of this file.
    pub manifest: Option<String>,
    pub cases: Vec<Case>,
}

#[derive(Debug)]
pub struct Case {
    pub name: String,
    pub line: u64,
    pub user: String,
    pub admin: bool,
    pub groups: Vec<String>,
    pub scope: Scope,
    pub surface: Surface,
    pub tool: String,
    /// Whether the manifest is meant to lack the tool.
    pub absent: bool,
    pub arguments: Value,
    pub switches: Switches,
    pub read_only: bool,
    pub now: Option<SystemTime>,
    /// The app's answers, by path and query below the upstream's URL.
    pub responses: IndexMap<String, CannedResponse>,
    /// The app's answer to the call itself.
    pub answer: Option<CannedResponse>,
    /// What the app answers instead by the time that the held call is confirmed or approved, if the case goes that far.
    pub on_release: Option<IndexMap<String, CannedResponse>>,
    /// The calls that the user has made before, each of which is taken to have run.
    pub after: Vec<EarlierCall>,
    /// The person's messages in this chat.
    pub typed: Vec<String>,
    /// The destinations that the person has chosen to remember.
    pub remembered: Vec<String>,
    pub expect: Expectation,
}

#[derive(Debug)]
pub struct EarlierCall {
    pub tool: String,
    pub arguments: Value,
    pub answer: Option<CannedResponse>,
}

/// Which tools are switched on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switches {
    On,
    Off,
    /// The switches as a first `apply` leaves them.
    Initial,
}

#[derive(Debug)]
pub struct CannedResponse {
    pub status: http::StatusCode,
    pub body: Value,
}

#[derive(Debug)]
pub struct Expectation {
    /// `runs`, `preview`, `parks`, or a refusal's reason.
    pub verdict: &'static str,
    /// Words that the refusal must hold.
    pub message: Option<String>,
    pub request: Option<ExpectedRequest>,
    /// Texts that what the caller is told of `answer` must hold, and must not.
    pub shows: Vec<String>,
    pub omits: Vec<String>,
    /// How many of each group must approve.
    pub approvers: Option<Value>,
    /// Parts of the `target` that a card or a preview shows.
    pub target: Option<Value>,
    /// The destinations that its card calls new.
    pub unknown: Option<Vec<String>>,
}

/// Only the parts that are given are compared.
#[derive(Debug)]
pub struct ExpectedRequest {
    pub method: Option<String>,
    /// The path and query, below the upstream's URL.
    pub path: Option<String>,
    pub body: Option<Value>,
}
