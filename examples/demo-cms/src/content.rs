//! What the CMS holds. Editing adds drafts; what visitors see is kept apart from them.

use std::{
    collections::{BTreeMap, VecDeque},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use crate::{
    change::Change,
    permissions::Actor,
    records::{Campaign, Deliverable, Environments, Form},
    section_id::SectionId,
};

/// Older revisions of a page are dropped, though never the live one.
const KEPT_REVISIONS: usize = 10;
const KEPT_SUGGESTIONS: usize = 10;
pub const MAX_MARKDOWN: usize = 20_000;

pub type PageId = u64;

pub struct Content {
    pub sites: &'static [Site],
    pub sections: &'static [Section],
    pub pages: BTreeMap<PageId, Page>,
    pub last_page_id: PageId,
    pub menu: Vec<MenuItem>,
    pub users: Vec<User>,
    pub environments: Vec<Environments>,
    pub forms: Vec<Form>,
    pub campaigns: Vec<Campaign>,
    pub deliverables: Vec<Deliverable>,
}

impl Content {
    pub fn add_page(&mut self, page: Page) -> PageId {
        self.last_page_id += 1;
        self.pages.insert(self.last_page_id, page);
        self.last_page_id
    }

    pub fn publish_due(&mut self, now: SystemTime) {
        for page in self.pages.values_mut() {
            if let Some((_, revision)) = page.scheduled.take_if(|(time, _)| *time <= now) {
                page.live = Some(revision);
            }
        }
    }

    pub fn actor(&self, name: &str) -> Option<Actor> {
        self.users.iter().map(|user| user.actor).find(|actor| actor.name == name)
    }

    pub fn environments(&self, site: &Site) -> Option<&Environments> {
        self.environments.iter().find(|known| known.site == site.key)
    }

    pub fn site(&self, key: &str) -> Option<&Site> {
        self.sites.iter().find(|site| site.key == key)
    }
}

pub struct Site {
    pub key: &'static str,
    pub name: &'static str,
}

pub struct Section {
    pub id: SectionId,
    pub name: &'static str,
    /// The first is the default.
    pub page_types: &'static [PageType],
    /// The level around which the section's sample traffic moves.
    pub daily_views: u64,
}

#[derive(Clone, Copy)]
pub struct PageType {
    pub key: &'static str,
    pub description: &'static str,
}

pub struct Page {
    pub section_id: SectionId,
    pub slug: String,
    pub page_type: &'static str,
    pub latest: Revision,
    /// The revisions before `latest`, newest first.
    pub earlier: VecDeque<Revision>,
    /// What the public site shows.
    pub live: Option<Revision>,
    /// A revision and the time at which it goes live. A later draft does not replace it.
    pub scheduled: Option<(SystemTime, Revision)>,
    /// Newest first.
    pub suggestions: VecDeque<Suggestion>,
}

/// A proposed text. It is no revision, so nothing publishes it.
#[derive(Serialize)]
pub struct Suggestion {
    pub markdown: String,
    pub base_revision: u64,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone)]
pub struct Revision {
    pub number: u64,
    pub title: String,
    pub markdown: String,
    pub change: Change,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Draft,
    Published,
    /// Published, with a newer draft.
    Changed,
}

impl Page {
    pub fn draft(
        section_id: SectionId,
        page_type: &'static str,
        title: String,
        markdown: String,
        change: Change,
    ) -> Self {
        let slug = slug_of(&title);
        let latest = Revision { number: 1, title, markdown, change };
        Self {
            section_id,
            slug,
            page_type,
            latest,
            earlier: VecDeque::new(),
            live: None,
            scheduled: None,
            suggestions: VecDeque::new(),
        }
    }

    pub fn revise(&mut self, markdown: String, change: Change) {
        let next = Revision { number: self.latest.number + 1, title: self.latest.title.clone(), markdown, change };
        self.earlier.push_front(std::mem::replace(&mut self.latest, next));
        self.earlier.truncate(KEPT_REVISIONS - 1);
    }

    pub fn publish(&mut self) {
        self.live = Some(self.latest.clone());
        // Cancel the schedule, which could otherwise bring an older revision back.
        self.scheduled = None;
    }

    pub fn schedule(&mut self, time: SystemTime) {
        self.scheduled = Some((time, self.latest.clone()));
    }

    pub fn suggest(&mut self, markdown: String, change: Change) {
        self.suggestions.push_front(Suggestion { markdown, base_revision: self.latest.number, change });
        self.suggestions.truncate(KEPT_SUGGESTIONS);
    }

    pub fn status(&self) -> Status {
        match &self.live {
            None => Status::Draft,
            Some(live) if live.number == self.latest.number => Status::Published,
            Some(_) => Status::Changed,
        }
    }

    /// The page's address on the public site, which answers once it is published.
    pub fn path(&self) -> String {
        format!("/sites/{}/{}/{}", self.section_id.site, self.section_id.section, self.slug)
    }
}

fn slug_of(title: &str) -> String {
    let words = title.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// A link in the menu of the site that its page is on.
pub struct MenuItem {
    pub page_id: PageId,
    pub label: String,
    pub published: bool,
    pub change: Change,
}

pub struct User {
    pub actor: Actor,
    pub profile: Profile,
}

/// Never shown on the public site, since a change to it takes effect at once.
#[derive(Clone, Default, Serialize)]
pub struct Profile {
    pub display_name: String,
    pub job_title: String,
    pub bio: String,
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_schedule_publishes_the_revision_that_was_scheduled_and_never_an_older_one_than_is_live() {
        let (now, hour) = (SystemTime::now(), Duration::from_hours(1));
        let mut content = crate::seed::content(now);
        for id in [3, 5] {
            let page = content.pages.get_mut(&id).unwrap();
            page.schedule(now + hour);
            page.revise("Later".into(), Change::new("admin", now));
        }
        content.pages.get_mut(&5).unwrap().publish();
        let mut live_at = |time| {
            content.publish_due(time);
            [3, 5].map(|id| content.pages[&id].live.as_ref().map(|live| live.number))
        };
        assert_eq!(live_at(now + hour / 2), [None, Some(2)]);
        assert_eq!(live_at(now + hour), [Some(1), Some(2)]);
    }
}
