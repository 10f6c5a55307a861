//! End-to-end tests of the built binary. docs/testing.md describes the harness and the test groups.
#![cfg(test)]

mod assistant_api;
mod assistant_loop;
mod cli;
mod corrections;
mod confirmation;
mod console;
mod demo_cms;
mod gate_steps;
mod gitea;
mod grpc_api;
mod harness;
mod install;
mod interleavings;
mod manifest_check;
mod mcp_clients;
mod mcp_conformance;
mod mcp_http;
mod mcp_wire;
mod oauth;
mod panel;
mod promises;
mod real_model;
mod requests;
mod sign_in;
mod startup;
mod workspaces;
