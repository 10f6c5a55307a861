//! `toolgate tool`: every tool and its switch.

use anyhow::Result;
use clap::Subcommand;
use serde_json::{Value, json};
use toolgate_proto::{
    ListToolSwitchesRequest, Named, SetToolSwitchesRequest, ToolSwitch, registry_service_server::RegistryService,
};

use super::connection::Operator;
use crate::{
    output::{self, Row, on_off},
    settings::Settings,
};

#[derive(Subcommand)]
pub enum Command {
    /// List every tool and its switch
    List,
    /// Switch tools on, all of them or none
    Enable {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Switch tools off, all of them or none
    Disable {
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let (registry, workspace) = (Operator::registry(settings)?, settings.workspace());
        let (names, enabled) = match self {
            Self::Enable { names } => (names, true),
            Self::Disable { names } => (names, false),
            Self::List => {
                let list =
                    registry.ask(RegistryService::list_tool_switches, ListToolSwitchesRequest { workspace }).await?;
                if list.workspace.is_some_and(|workspace| workspace.read_only) {
                    output::note("Read-only mode is on: whatever its switch, no tool that changes something runs.");
                }
                return output::list(settings, &list.tools);
            }
        };
        let request = SetToolSwitchesRequest { workspace, names: names.clone(), enabled };
        let switched = registry.ask(RegistryService::set_tool_switches, request).await?.changed;
        names.iter().try_for_each(|name| {
            let changed = switched.contains(name);
            let words = format!("{name} {} {}", if changed { "is now" } else { "was already" }, on_off(enabled));
            output::result(settings, json!({ "name": name, "enabled": enabled, "changed": changed }), &words)
        })
    }
}

impl Row for ToolSwitch {
    const HEADINGS: &[&str] = &["NAME", "SWITCH", "EFFECT", "RISK", "SCOPE", "SURFACES", "FOR", "CONFIRM"];

    fn cells(&self) -> Vec<String> {
        let surfaces = self.surfaces().map(Named::name).collect::<Vec<_>>().join(",");
        let (effect, risk, scope) = (self.effect().name(), self.risk().name(), self.scope().name());
        let who = if self.admin_only { "administrators" } else { "everyone" };
        [&*self.name, on_off(self.enabled), effect, risk, scope, &surfaces, who, &self.confirm].map(String::from).into()
    }

    fn json(&self) -> Value {
        json!({
            "name": self.name,
            "enabled": self.enabled,
            "effect": self.effect().name(),
            "risk": self.risk().name(),
            "scope": self.scope().name(),
            "surfaces": self.surfaces().map(Named::name).collect::<Vec<_>>(),
            "adminOnly": self.admin_only,
            "confirm": self.confirm,
            "exemption": self.exemption,
            "domain": self.domain,
            "title": self.title,
            "description": self.description,
        })
    }
}
