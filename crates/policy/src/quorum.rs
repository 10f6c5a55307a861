//! Whose approval a parked call takes, and whether it has them all.

use std::fmt;

use toolgate_manifest::Ask;

use crate::{caller::Caller, catalog::Tool, refusal::Refusal};

/// One approval that a call needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// `None` asks the requester, or an agent's owner.
    pub group: Option<String>,
    pub count: u32,
    pub because: String,
}

impl Question {
    pub const TO_REQUESTER: Self = Self { group: None, count: 1, because: String::new() };
}

impl From<&Ask> for Question {
    fn from(Ask { approvers, count, because, .. }: &Ask) -> Self {
        let because = because.as_deref().unwrap_or_default().trim().into();
        Self { group: approvers.clone(), count: *count, because }
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.group, self.count) {
            (None, _) => f.write_str("the requester"),
            (Some(group), 1) => write!(f, "a member of {group}"),
            (Some(group), count) => write!(f, "{count} members of {group}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Quorum {
    /// Never empty.
    pub questions: Vec<Question>,
    pub requester: String,
    /// Who counts for no group, besides the requester: an agent's owner, and whoever made the token.
    pub excluded: Vec<String>,
    /// Set if the token's maker is not known. Only an administrator can have made it.
    pub excludes_admins: bool,
}

impl Quorum {
    /// Without `questions`, the requester decides.
    pub fn new(requester: &str, mut questions: Vec<Question>) -> Self {
        questions.extend(questions.is_empty().then_some(Question::TO_REQUESTER));
        Self { questions, requester: requester.into(), excluded: Vec::new(), excludes_admins: false }
    }

    /// Also leaves out whoever could have made the call in the requester's name. `token_maker` is empty if no person
    /// made the token, and `None` if that is not known.
    pub fn excluding(mut self, requester: &Caller, token_maker: Option<&str>) -> Self {
        self.excluded.extend(requester.owner.clone().into_iter().chain(token_maker.map(String::from)));
        self.excludes_admins |= token_maker.is_none();
        self
    }

    pub fn groups(&self) -> impl Iterator<Item = &String> {
        self.questions.iter().filter_map(|question| question.group.as_ref())
    }

    /// Whether the person may see the call, and skip it.
    pub fn is_open_to(&self, person: &Caller) -> bool {
        person.answers_for(&self.requester) || self.groups().any(|group| person.groups.contains(group))
    }

    fn counts(&self, question: &Question, person: &Caller) -> bool {
        let is_own = person.answers_for(&self.requester);
        let is_excluded = is_own || self.excluded.contains(&person.user) || (self.excludes_admins && person.role.admin);
        question.group.as_ref().map_or(is_own, |group| person.groups.contains(group) && !is_excluded)
    }

    /// Refuses a person whose approval would count for nothing.
    pub fn admit(&self, person: &Caller) -> Result<(), Refusal> {
        if self.questions.iter().any(|question| self.counts(question, person)) {
            return Ok(());
        }
        let why = if person.answers_for(&self.requester) {
            "it was made as you, or as an agent of yours"
        } else if !self.is_open_to(person) {
            "you are in no group that was asked"
        } else if self.excluded.contains(&person.user) {
            "you made the token that asked, or owned its agent"
        } else {
            "an unknown administrator may have made the token that asked; a new token puts that right"
        };
        Err(Refusal::NotAnApprover(format!("this call needs {self}, and your approval does not count, since {why}")))
    }

    /// `approvers` are different people, each as they are now.
    pub fn is_met(&self, tool: &Tool, approvers: &[Caller]) -> bool {
        self.questions.iter().all(|question| {
            let counted = approvers.iter().filter(|person| self.counts(question, person));
            let counted = counted.filter(|person| question.group.is_some() || tool.is_within_role_of(person));
            counted.count() >= question.count as usize
        })
    }
}

/// Such as "the requester and 2 members of release-managers".
impl fmt::Display for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let people: indexmap::IndexSet<_> = self.questions.iter().map(Question::to_string).collect();
        f.write_str(&Vec::from_iter(people).join(" and "))
    }
}
