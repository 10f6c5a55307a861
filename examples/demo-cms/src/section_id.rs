//! The key of a section, by which content is filed and permissions are given.

use serde::Serialize;

/// One section of one site. Section keys repeat between sites.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct SectionId {
    pub site: &'static str,
    pub section: &'static str,
}
