//! End-to-end tests of the built binary. docs/testing.md describes the harness and the test groups.
#![cfg(test)]

mod assistant_api;
mod assistant_loop;
mod cli;
mod confirmation;
mod console;
mod corrections;
mod data_tools;
mod demo_cms;
mod gate_steps;
mod gitea;
mod grpc_api;
mod harness;
mod imported_calls;
mod install;
mod interleavings;
mod large_catalog;
mod manifest_check;
mod manifest_schema;
mod mcp_clients;
mod mcp_conformance;
mod mcp_http;
mod mcp_wire;
mod oauth;
mod panel;
mod policy_test;
mod promises;
mod real_model;
mod requests;
mod rules;
mod shared_schemas;
mod sign_in;
mod startup;
mod wordpress;
mod workspaces;
