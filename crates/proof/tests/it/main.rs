//! The tree, and the verifier against exports that were tampered with.
#![cfg(test)]

mod sample;
mod shared_data;
mod tampering;
mod tree;
