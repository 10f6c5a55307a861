//! The audit service through its gRPC interface, on every database.
#![cfg(test)]

mod appending;
mod counting;
mod faults;
mod following;
mod holding;
mod listing;
mod log;
mod model;
mod proving;
mod reading;
mod searching;
mod trimming;
