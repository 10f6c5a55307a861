//! Who changed something, and when.

use std::time::SystemTime;

use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Change {
    pub changed_by: &'static str,
    pub changed_at: String,
}

impl Change {
    pub fn new(changed_by: &'static str, time: SystemTime) -> Self {
        Self { changed_by, changed_at: humantime::format_rfc3339_seconds(time).to_string() }
    }
}
