//! A workspace's users, with their tokens and stored credentials, and the look-ups by which gating knows a caller.

mod callers;
mod credentials;
mod self_service;
mod subjects;
mod tokens;
mod users;

pub(crate) use self::{
    callers::{CallerContext, CallerToken, SealedCredential, Session, revoked_token},
    self_service::{OwnCredential, unknown_connection},
    tokens::{IssuedToken, NewToken, Parent, Token, TokenFilter, TokenRequest, unknown_token},
    users::{Subject, User},
};
