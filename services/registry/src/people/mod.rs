//! A workspace's users, with their tokens and stored credentials, and the look-ups by which gating knows a caller.

mod callers;
mod credentials;
mod destinations;
mod exposure;
mod management;
mod memberships;
mod naming;
mod refreshes;
mod self_service;
mod subjects;
mod tokens;
mod users;

pub(crate) use self::{
    callers::{CallerContext, CallerToken, Session, revoked_token},
    credentials::{Pasted, SealedCredential},
    destinations::{Holder, Remembered},
    exposure::Exposure,
    management::NewUser,
    memberships::{Membership, membership_columns},
    refreshes::{Refresh, Turn},
    self_service::{OwnCredential, unknown_connection},
    tokens::{IssuedToken, NewToken, Parent, Token, TokenFilter, TokenRequest, unknown_token},
    users::{Stop, Subject, User},
};
