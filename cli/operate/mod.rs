//! The commands that talk to a running server over gRPC.

pub mod audit;
pub mod call;
mod call_files;
mod connection;
pub mod explain;
pub mod keys;
pub mod pages;
pub mod pause;
pub mod rotate_key;
pub mod sign_in_link;
pub mod token;
pub mod tool;
pub mod user;
pub mod workspace;
