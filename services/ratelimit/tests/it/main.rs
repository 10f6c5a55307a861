//! The rate limiter's contract, on every back end.
#![cfg(test)]

mod contract;
mod fixture;
mod redis_only;
