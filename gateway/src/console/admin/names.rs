//! The names of users and tools as people type them: in any case of letters, with suggestions.

use maud::{Markup, html};
use tonic::Status;
use toolgate_proto as pb;

use crate::console::{Console, Person, visible};

const MOST_SUGGESTED: usize = 5;

/// Names that the workspace has, each with a title that may be empty.
#[derive(Default)]
pub struct Names(Vec<pb::ToolName>);

/// What was meant by a name that someone typed.
#[derive(Default)]
pub struct Meant {
    /// As it was typed, if the workspace has no such name. The log may have it all the same.
    pub name: String,
    /// Then, some that hold it.
    pub similar: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    User,
    Tool,
}

impl Kind {
    /// The id of the `datalist` that suggests them.
    pub fn list(self) -> &'static str {
        match self {
            Self::User => "users",
            Self::Tool => "tools",
        }
    }

    async fn find(self, console: &Console, person: &Person, search: &str) -> Result<Names, Status> {
        let search = search.into();
        Ok(Names(match self {
            Self::User => {
                let found =
                    console.registry.find_user_names(person.bearer.request(pb::FindUserNamesRequest { search }));
                let names = found.await?.into_inner().names;
                names.into_iter().map(|name| pb::ToolName { name, title: String::new() }).collect()
            }
            Self::Tool => {
                let found = console.gating.find_tool_names(person.bearer.request(pb::FindToolNamesRequest { search }));
                found.await?.into_inner().tools
            }
        }))
    }

    pub async fn suggestions(self, console: &Console, person: &Person) -> Result<Markup, Status> {
        let Names(names) = self.find(console, person, "").await?;
        Ok(html! { datalist id=(self.list()) { @for it in names { option value=(it.name) { (it.title) } } } })
    }

    pub async fn meant(self, console: &Console, person: &Person, typed: &str) -> Result<Meant, Status> {
        match typed.trim() {
            "" => Ok(Meant::default()),
            typed => Ok(self.find(console, person, typed).await?.meant(typed)),
        }
    }
}

impl Names {
    /// Old names may differ only in their case, so the exact one comes first. A title counts if only one tool has it.
    fn meant(&self, typed: &str) -> Meant {
        let is_typed = |text: &str| text.to_lowercase() == typed.to_lowercase();
        let titled: Vec<_> = self.0.iter().filter(|it| is_typed(&it.title)).collect();
        let named = self.0.iter().find(|it| it.name == typed).or_else(|| self.0.iter().find(|it| is_typed(&it.name)));
        match (named, &titled[..]) {
            (Some(found), _) | (None, &[found]) => Meant { name: found.name.clone(), similar: Vec::new() },
            _ => Meant {
                name: typed.into(),
                similar: self.0.iter().take(MOST_SUGGESTED).map(|it| it.name.clone()).collect(),
            },
        }
    }
}

impl Meant {
    /// `link` gives the address of the same search with another name.
    pub fn did_you_mean(&self, link: impl Fn(&str) -> String) -> Markup {
        html! {
            @for (index, name) in self.similar.iter().enumerate() {
                @if index == 0 { "Did you mean " } @else { " or " }
                a href=(link(name)) { (visible(name)) }
            }
            @if !self.similar.is_empty() { "? " }
        }
    }
}
