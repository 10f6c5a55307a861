//! The registry's contract, on every database.
#![cfg(test)]

#[macro_use]
mod bench;

mod apply;
mod audit_stand_in;
mod credentials;
mod keyring;
mod outbox;
mod switches;
mod tokens;
mod users;
