//! Workspaces, tools, users, tokens, switches and stored credentials.
//!
//! `api` authenticates each gRPC request and turns it into domain values. The logic is in `scim`, `oauth`, `sign_in`,
//! `people` and `catalog`, each of which may use those after it. A `change` is one transaction, which also puts its
//! audit record in the `outbox`. `recovery` pauses the installation when a database has gone back in time.
//!
//! Nothing is cached here: every answer comes from the database, so any number of replicas agree.

mod actor;
mod api;
mod catalog;
mod change;
mod db;
mod failure;
mod installation;
mod keyring;
mod keys;
mod lease;
mod limits;
mod names;
mod oauth;
mod outbox;
mod people;
mod recovery;
mod scim;
mod secrets;
mod service;
mod sign_in;
mod state;
mod upkeep;
mod web;
mod witness;

pub use crate::{
    db::MIGRATIONS,
    oauth::{Document, Documents, OauthSettings, Redirects},
    recovery::{pause_stored, record_restore},
    service::{Config, Registry},
    sign_in::ProviderSettings,
};
