//! End-to-end tests of the built binary. docs/testing.md describes the harness and the test groups.
#![cfg(test)]

mod harness;
