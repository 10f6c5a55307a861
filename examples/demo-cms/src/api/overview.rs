//! Background for a writer: the company, its sites, the kinds of page, and traffic.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::{Duration, SystemTime},
};

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    error::{Answer, ApiError},
    input::{SectionFilter, unknown_site},
};
use crate::{Cms, content::Section, permissions::Actor, seed};

const DEFAULT_DAYS: u64 = 14;
const MAX_DAYS: u64 = 90;

pub async fn company(State(cms): State<Cms>, Extension(actor): Extension<Actor>) -> Answer {
    let content = cms.content.read();
    let sections = SectionFilter::default().sections(&content, actor)?;
    let sites = content.sites.iter().filter_map(|site| {
        let on_site = sections.iter().filter(|section| section.id.site == site.key);
        let listed: Vec<_> =
            on_site.map(|section| json!({ "section": section.id.section, "name": section.name })).collect();
        (!listed.is_empty()).then(|| json!({ "site": site.key, "name": site.name, "sections": listed }))
    });
    Ok(Json(json!({ "company": seed::company(), "sites": sites.collect::<Vec<_>>() })))
}

pub async fn site(State(cms): State<Cms>, Extension(actor): Extension<Actor>, Path(key): Path<String>) -> Answer {
    let content = cms.content.read();
    let site = content.site(&key).ok_or_else(|| unknown_site(&content, &key))?;
    let sections = SectionFilter { site: Some(key), section: None }.sections(&content, actor)?;
    let sections: Vec<_> = sections.iter().map(|section| section.id.section).collect();
    let environments = content.environments(site);
    Ok(Json(json!({
        "site": site.key,
        "name": site.name,
        "sections": sections,
        "production": environments.map(|known| known.production),
        "staging": environments.filter(|_| actor.is_administrator()).map(|known| known.staging),
    })))
}

pub async fn page_types(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Query(filter): Query<SectionFilter>,
) -> Answer {
    let sections = filter.sections(&cms.content.read(), actor)?;
    let rows = sections.iter().flat_map(|Section { id, page_types, .. }| {
        page_types.iter().map(|kind| {
            json!({ "site": id.site, "section": id.section, "page_type": kind.key, "description": kind.description })
        })
    });
    Ok(Json(rows.collect()))
}

#[derive(Deserialize)]
pub struct Period {
    days: Option<u64>,
}

pub async fn analytics(
    State(cms): State<Cms>,
    Extension(actor): Extension<Actor>,
    Query(filter): Query<SectionFilter>,
    Query(period): Query<Period>,
) -> Answer {
    let days = period.days.unwrap_or(DEFAULT_DAYS);
    if !(1..=MAX_DAYS).contains(&days) {
        return Err(ApiError::Invalid(format!("days must be from 1 to {MAX_DAYS}")));
    }
    let sections = filter.sections(&cms.content.read(), actor)?;
    if sections.is_empty() {
        return Ok(Json(json!([])));
    }
    let now = SystemTime::now();
    let rows = (1..=days).rev().map(|days_ago| {
        let time = humantime::format_rfc3339_seconds(now - Duration::from_hours(24 * days_ago)).to_string();
        let date = time.split('T').next().unwrap_or_default();
        let views = sections.iter().map(|section| sample_views(section, date));
        let visitors: u64 = views.clone().map(|views| views * 3 / 5).sum();
        json!({ "date": date, "views": views.sum::<u64>(), "visitors": visitors })
    });
    Ok(Json(rows.collect()))
}

/// The demo has no real visitors. A section's figure for a date is made up, but the same each time it is asked for.
fn sample_views(section: &Section, date: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (section.name, date).hash(&mut hasher);
    section.daily_views * (75 + hasher.finish() % 50) / 100
}
