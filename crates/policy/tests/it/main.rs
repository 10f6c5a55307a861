//! Tests of the policy alone. They start nothing, and take well under a second.
#![cfg(test)]

mod admission;
mod caution;
mod fixture;
mod properties;
mod targets;
mod verdicts;
