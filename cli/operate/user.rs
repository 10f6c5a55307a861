//! `toolgate user`: people and agents, their groups, and their credentials for the app.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use clap::{Subcommand, ValueEnum, builder::NonEmptyStringValueParser};
use serde_json::{Value, json};
use toolgate_proto::{
    AddUserRequest, ListUsersRequest, Named, RemoveCredentialRequest, RemoveUserRequest, SetAgentOwnerRequest,
    SetCredentialRequest, SetUserDisabledRequest, SetUserGroupsRequest, SetUserRoleRequest, SetUserSubjectRequest,
    User, registry_service_server::RegistryService,
};

use super::connection::Operator;
use crate::{
    operate::pages,
    output::{self, Row, time_cell, time_json},
    settings::Settings,
};

/// Well above what the registry stores; it only keeps a wrong redirection from being read whole.
const MAX_INPUT_BYTES: u64 = 64 << 10;

#[derive(Subcommand)]
pub enum Command {
    /// Add a person or an agent, under the name by which the app knows them
    Add {
        name: String,
        /// Make them an administrator
        #[arg(long)]
        admin: bool,
        /// Their subject (`sub`) at the OpenID Connect provider
        #[arg(long, value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
        subject: Option<String>,
        /// A group to put them in; repeat it for more
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
        /// Make an account for a program, which cannot sign in or approve
        #[arg(long, requires = "owner", conflicts_with = "subject")]
        agent: bool,
        /// The person who answers for the agent, and decides its parked calls
        #[arg(long, requires = "agent", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
        owner: Option<String>,
    },
    /// Set a user's groups, from their next call on. Those from SCIM stay, and those from sign-in no longer count
    Groups {
        name: String,
        #[arg(value_name = "GROUP")]
        groups: Vec<String>,
        /// Forget the groups that were set here, so that the provider's alone count
        #[arg(long, conflicts_with = "groups")]
        from_provider: bool,
    },
    /// Hand an agent to another owner
    Owner {
        #[arg(value_name = "AGENT")]
        name: String,
        owner: String,
    },
    /// Delete a user for good, with their tokens, credentials and chats. The log keeps their actions
    Remove { name: String },
    /// Let a person sign in through the OpenID Connect provider
    Link {
        name: String,
        /// Their subject (`sub`) at the provider
        #[arg(long, value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
        subject: String,
    },
    /// Stop a person from signing in through the provider, and end their sessions
    Unlink { name: String },
    /// List people and agents
    List,
    /// Stop all of a person's tokens
    Disable { name: String },
    /// Let a disabled person's tokens work again
    Enable { name: String },
    /// Make a person an administrator or a member, from their next call on
    Role {
        name: String,
        #[arg(value_name = "admin|member")]
        role: Role,
    },
    /// Store a person's credential for the app, read from standard input
    Credential {
        name: String,
        /// The manifest's name for the app
        #[arg(long)]
        upstream: String,
        /// Forget the stored credential instead
        #[arg(long)]
        remove: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Role {
    Admin,
    Member,
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (registry, workspace) = (Operator::registry(settings)?, settings.workspace());
        let set_disabled = async |name, disabled| {
            let request = SetUserDisabledRequest { workspace: settings.workspace(), name, disabled };
            let user = registry.ask(RegistryService::set_user_disabled, request).await?.user.unwrap_or_default();
            let remedy = match (disabled, user.deactivated, user.owner_stopped) {
                (false, true, _) => ", which only the provider can undo",
                (false, _, true) => "; `toolgate user owner` hands it to someone else",
                _ => "",
            };
            output::result(settings, user.json(), &format!("{} is {}{remedy}", user.name, state(&user)))
        };
        let set_subject = async |name, subject| {
            let request = SetUserSubjectRequest { workspace: settings.workspace(), name, subject };
            let user = registry.ask(RegistryService::set_user_subject, request).await?.user.unwrap_or_default();
            let words = match user.subject.as_str() {
                "" => format!("{} is linked to no provider", user.name),
                subject => format!("{} signs in as {subject} at {}", user.name, user.issuer),
            };
            output::result(settings, user.json(), &words)
        };
        match self {
            Self::Link { name, subject } => set_subject(name, subject).await,
            Self::Unlink { name } => set_subject(name, String::new()).await,
            Self::Add { name, admin, subject, groups, agent: _, owner } => {
                let (subject, owner) = (subject.unwrap_or_default(), owner.unwrap_or_default());
                let request = AddUserRequest { workspace, name, admin, subject, groups, owner };
                let user = registry.ask(RegistryService::add_user, request).await?.user.unwrap_or_default();
                let mut words = format!("Added {} to {}, with the role {}", user.name, user.workspace, role(&user));
                if !user.groups.is_empty() || user.highest_scope == 0 {
                    words += &format!("\n{}", membership(&user));
                }
                output::result(settings, user.json(), &words)
            }
            Self::Groups { name, groups, from_provider } => {
                let request = SetUserGroupsRequest { workspace, name, groups, from_provider };
                let user = registry.ask(RegistryService::set_user_groups, request).await?.user.unwrap_or_default();
                output::result(settings, user.json(), &membership(&user))
            }
            Self::Owner { name, owner } => {
                let request = SetAgentOwnerRequest { workspace, name, owner };
                let user = registry.ask(RegistryService::set_agent_owner, request).await?.user.unwrap_or_default();
                output::result(settings, user.json(), &format!("{} is an agent of {}", user.name, user.owner))
            }
            Self::Remove { name } => {
                registry.ask(RegistryService::remove_user, RemoveUserRequest { workspace, name: name.clone() }).await?;
                let words =
                    format!("Removed {name}. Any agents of theirs are stopped, and nobody can have this name again");
                output::result(settings, json!({ "name": name, "removed": true }), &words)
            }
            Self::List => {
                let users = pages::all(async |page_token| {
                    let request = ListUsersRequest { workspace: workspace.clone(), page_token, ..Default::default() };
                    let page = registry.ask(RegistryService::list_users, request).await?;
                    Ok((page.users, page.next_page_token))
                });
                output::list(settings, &users.await?)
            }
            Self::Disable { name } => set_disabled(name, true).await,
            Self::Enable { name } => set_disabled(name, false).await,
            Self::Role { name, role: wanted } => {
                let request = SetUserRoleRequest { workspace, name, admin: wanted == Role::Admin };
                let user = registry.ask(RegistryService::set_user_role, request).await?.user.unwrap_or_default();
                output::result(settings, user.json(), &format!("{} has the role {}", user.name, role(&user)))
            }
            Self::Credential { name, upstream, remove: true } => {
                let request = RemoveCredentialRequest { workspace, user: name.clone(), upstream: upstream.clone() };
                registry.ask(RegistryService::remove_credential, request).await?;
                let words = format!("Removed the credential of {name} for {upstream}");
                output::result(settings, json!({ "user": name, "upstream": upstream, "removed": true }), &words)
            }
            Self::Credential { name, upstream, remove: false } => {
                let credential = read_credential()?;
                let request =
                    SetCredentialRequest { workspace, user: name.clone(), upstream: upstream.clone(), credential };
                let origin = registry.ask(RegistryService::set_credential, request).await?.origin;
                let words = format!("Stored the credential of {name} for {upstream}; it is sent to {origin} alone");
                output::result(settings, json!({ "user": name, "upstream": upstream, "origin": origin }), &words)
            }
        }
    }
}

fn read_credential() -> Result<String> {
    if io::stdin().is_terminal() {
        output::note(
            "Paste the credential, then press Enter and Ctrl-D. To keep it off the screen, pipe it in instead.",
        );
    }
    let mut input = io::stdin().take(MAX_INPUT_BYTES + 1);
    let text = io::read_to_string(&mut input).context("cannot read the credential from standard input")?;
    ensure!(input.limit() > 0, "standard input holds over {} KiB, too much for a credential", MAX_INPUT_BYTES >> 10);
    ensure!(!text.trim().is_empty(), "standard input is empty; pipe the credential in");
    Ok(text)
}

fn role(user: &User) -> String {
    let role = match user {
        User { admin: true, .. } => "admin",
        User { admin_by_group: true, .. } => "admin by group",
        User { auditor: true, .. } => "auditor",
        _ => "member",
    };
    if user.owner.is_empty() { role.into() } else { format!("{role}, agent of {}", user.owner) }
}

fn state(user: &User) -> &'static str {
    match user {
        User { deactivated: true, .. } => "deactivated by SCIM",
        User { owner_stopped: true, .. } => "stopped with its owner",
        User { disabled: true, .. } => "disabled",
        _ => "enabled",
    }
}

fn membership(user: &User) -> String {
    let groups = if user.groups.is_empty() { "no group".into() } else { user.groups.join(", ") };
    match user.highest_scope().name() {
        "" => format!("{} is in {groups}, and reaches nothing until they are in a listed group", user.name),
        scope => format!("{} is in {groups}, and reaches at most the scope {scope}", user.name),
    }
}

impl Row for User {
    const HEADINGS: &[&str] = &["NAME", "ROLE", "STATE", "GROUPS", "CREDENTIALS", "ADDED", "SUBJECT"];

    fn cells(&self) -> Vec<String> {
        let stale = self.stale_credentials.iter().map(|upstream| format!("{upstream} (stale)"));
        let credentials = self.credentials.iter().cloned().chain(stale).collect::<Vec<_>>().join(",");
        vec![
            self.name.clone(),
            role(self),
            state(self).into(),
            if self.groups_expired { "(expired)".into() } else { self.groups.join(",") },
            credentials,
            time_cell(self.create_time),
            self.subject.clone(),
        ]
    }

    fn json(&self) -> Value {
        json!({
            "name": self.name,
            "workspace": self.workspace,
            "admin": self.admin || self.admin_by_group,
            "auditor": self.auditor,
            "groups": self.groups,
            "groupsExpired": self.groups_expired,
            "highestScope": Some(self.highest_scope().name()).filter(|scope| !scope.is_empty()),
            "owner": Some(&self.owner).filter(|owner| !owner.is_empty()),
            "disabled": self.disabled,
            "deactivated": self.deactivated,
            "issuer": self.issuer,
            "subject": self.subject,
            "credentials": self.credentials,
            "staleCredentials": self.stale_credentials,
            "connections": self.connections,
            "createdAt": time_json(self.create_time),
            "lastUsedAt": time_json(self.last_use_time),
        })
    }
}
