//! How long the gateway waits for gating, and for a client.

use std::time::Duration;

/// Bounds a tool call. It exceeds an upstream's longest timeout, so that gating's own answer comes first.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(6 * 60);
/// How long a client may take over a request's head, or its body, or leave an answer unread.
pub const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
