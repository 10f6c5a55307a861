//! The rate limiter's contract, on every back end.
#![cfg(test)]

mod bench;
mod contract;
mod redis_only;
