//! What the CMS holds beside its pages: site settings, forms, campaigns and work that waits for approval.

use serde::Serialize;

use crate::{change::Change, section_id::SectionId};

/// A site's settings are tried on staging. Visitors see those of production.
#[derive(Serialize)]
pub struct Environments {
    pub site: &'static str,
    pub staging: SiteSettings,
    pub production: SiteSettings,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct SiteSettings {
    /// Shown at the top of every page.
    pub banner: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Form {
    pub id: u64,
    pub name: &'static str,
    #[serde(flatten)]
    pub section_id: SectionId,
    pub submissions: u64,
    /// Outsiders wrote these, so they have a route of their own.
    #[serde(skip)]
    pub newest: &'static [Submission],
}

pub struct Submission {
    pub email: &'static str,
    pub message: &'static str,
}

#[derive(Serialize)]
pub struct Campaign {
    pub id: u64,
    pub name: &'static str,
    pub audience: Vec<Segment>,
}

/// Nobody is in two segments.
#[derive(Clone, Copy, Serialize)]
pub struct Segment {
    pub segment: &'static str,
    pub recipients: u64,
}

pub const SEGMENTS: &[Segment] = &[
    Segment { segment: "commuters", recipients: 4_200 },
    Segment { segment: "families", recipients: 1_850 },
    Segment { segment: "tourers", recipients: 640 },
];

#[derive(Serialize)]
pub struct Deliverable {
    pub id: u64,
    pub title: &'static str,
    #[serde(flatten)]
    pub section_id: SectionId,
    pub submitted_by: &'static str,
    pub approval: Option<Change>,
}
