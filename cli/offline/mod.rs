//! The commands that work on files alone, with no server, data folder or network.

pub mod check;
pub mod import;
pub mod init;
pub mod policy_test;
pub mod secrets;
