//! Tests of gating in one process, with the real registry, rate limiter and audit log on SQLite.
#![cfg(test)]

mod api;
mod execute;
mod faulty_audit;
mod fixture;
