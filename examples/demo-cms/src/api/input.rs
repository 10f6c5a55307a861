//! Turns what a request names into what its user may reach. Forbidden and absent things look alike.

use serde::Deserialize;

use super::error::ApiError;
use crate::{
    content::{Content, Page, PageId, Section},
    permissions::{Actor, Privilege},
};

#[derive(Default, Deserialize)]
pub struct SectionFilter {
    pub site: Option<String>,
    pub section: Option<String>,
}

impl SectionFilter {
    /// The matching sections in which `actor` may work. Sites are public, so an unknown one can be an error.
    pub fn sections(&self, content: &Content, actor: Actor) -> Result<Vec<&'static Section>, ApiError> {
        if let Some(site) = &self.site
            && content.site(site).is_none()
        {
            return Err(unknown_site(content, site));
        }
        let sections = content.sections.iter().filter(|Section { id, .. }| {
            actor.may_work_in(*id)
                && self.site.as_ref().is_none_or(|site| site == id.site)
                && self.section.as_ref().is_none_or(|section| section == id.section)
        });
        Ok(sections.collect())
    }

    pub fn pages<'a>(&self, content: &'a Content, actor: Actor) -> Result<Vec<(PageId, &'a Page)>, ApiError> {
        let sections = self.sections(content, actor)?;
        let pages =
            content.pages.iter().filter(|(_, page)| sections.iter().any(|section| section.id == page.section_id));
        Ok(pages.map(|(id, page)| (*id, page)).collect())
    }
}

pub fn unknown_site(content: &Content, site: &str) -> ApiError {
    let sites: Vec<_> = content.sites.iter().map(|site| site.key).collect();
    ApiError::NotFound(format!("unknown site {site:?}; the sites are: {}", sites.join(", ")))
}

/// Call this before any look-up, so that the refusal says nothing of what exists.
pub fn require(actor: Actor, privilege: Privilege) -> Result<(), ApiError> {
    let refusal = || ApiError::Forbidden(format!("only an administrator of the CMS may {}", privilege.wording()));
    actor.is_administrator().then_some(()).ok_or_else(refusal)
}

pub fn reachable_page(content: &mut Content, actor: Actor, id: PageId) -> Result<&mut Page, ApiError> {
    let page = content.pages.get_mut(&id).filter(|page| actor.may_work_in(page.section_id));
    page.ok_or_else(|| ApiError::NotFound("no page with this id is in your sections".into()))
}

pub fn check_length(field: &str, text: &str, most: usize) -> Result<(), ApiError> {
    if text.chars().count() > most {
        return Err(ApiError::Invalid(format!("{field} is longer than {most} characters")));
    }
    Ok(())
}
