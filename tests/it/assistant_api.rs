//! The assistant HTTP API, with a scripted model behind it and a scripted app in front of the gate.

mod access;
mod cautions;
mod chats;
pub mod client;
mod decisions;
pub mod fixture;
mod limits;
mod official_clients;
mod privacy;
mod sessions;
mod unfinished;
