//! One hung app, noisy token, slow client or flood of bad credentials starves nobody else.

mod clients;
mod floods;
mod upstreams;

use crate::harness::{Scene, Token};

/// An administrator with a credential for the app, and their MCP token.
async fn add_admin(Scene { stack, .. }: &Scene) -> Token {
    stack.operate("user add admin --admin").await;
    stack.store_credential("admin --upstream app", "the-admins-own-key").await;
    stack.token("--user admin --scope full").await
}
