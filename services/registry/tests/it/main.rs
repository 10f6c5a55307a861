//! The registry's contract, on every database.
#![cfg(test)]

#[macro_use]
mod fixture;

mod app_keys;
mod apply;
mod audit_stand_in;
mod credentials;
mod destinations;
mod keyring;
mod oauth_clients;
mod oauth_flow;
mod oauth_grants;
mod outbox;
mod people;
mod sessions;
mod switches;
mod tokens;
mod users;
