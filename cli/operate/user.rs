//! `toolgate user`: people, and their credentials for the app.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, ensure};
use clap::{Subcommand, ValueEnum, builder::NonEmptyStringValueParser};
use serde_json::{Value, json};
use toolgate_proto::{
    AddUserRequest, ListUsersRequest, RemoveCredentialRequest, SetCredentialRequest, SetUserDisabledRequest,
    SetUserRoleRequest, SetUserSubjectRequest, User, registry_service_server::RegistryService,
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
    /// Add a person, under the name by which the app knows them
    Add {
        name: String,
        /// Make them an administrator
        #[arg(long)]
        admin: bool,
        /// Their subject (`sub`) at the OpenID Connect provider
        #[arg(long, value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
        subject: Option<String>,
    },
    /// Let a person sign in through the OpenID Connect provider
    Link {
        name: String,
        /// Their subject (`sub`) at the provider
        #[arg(long, value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
        subject: String,
    },
    /// Stop a person from signing in through the provider, and end their sessions
    Unlink { name: String },
    /// List people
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
            output::result(settings, user.json(), &format!("{} is {}", user.name, state(&user)))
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
            Self::Add { name, admin, subject } => {
                let request = AddUserRequest { workspace, name, admin, subject: subject.unwrap_or_default() };
                let answer = registry.ask(RegistryService::add_user, request).await?;
                let user = answer.user.unwrap_or_default();
                let words = format!("Added {} to {}, with the role {}", user.name, user.workspace, role(&user));
                output::result(settings, user.json(), &words)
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
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let credential = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text);
    ensure!(!credential.is_empty(), "standard input is empty; pipe the credential in");
    Ok(credential.to_owned())
}

fn role(user: &User) -> &'static str {
    if user.admin { "admin" } else { "member" }
}

fn state(user: &User) -> &'static str {
    if user.disabled { "disabled" } else { "enabled" }
}

impl Row for User {
    const HEADINGS: &[&str] = &["NAME", "ROLE", "STATE", "CREDENTIALS", "ADDED", "SUBJECT"];

    fn cells(&self) -> Vec<String> {
        let stale = self.stale_credentials.iter().map(|upstream| format!("{upstream} (stale)"));
        let credentials = self.credentials.iter().cloned().chain(stale).collect::<Vec<_>>().join(",");
        vec![
            self.name.clone(),
            role(self).into(),
            state(self).into(),
            credentials,
            time_cell(self.create_time),
            self.subject.clone(),
        ]
    }

    fn json(&self) -> Value {
        json!({
            "name": self.name,
            "workspace": self.workspace,
            "admin": self.admin,
            "disabled": self.disabled,
            "issuer": self.issuer,
            "subject": self.subject,
            "credentials": self.credentials,
            "staleCredentials": self.stale_credentials,
            "createdAt": time_json(self.create_time),
        })
    }
}
