//! The audit service through its gRPC interface, on every database.
#![cfg(test)]

mod appending;
mod counting;
mod faults;
mod holding;
mod listing;
mod log;
mod model;
mod trimming;
