//! `toolgate explain`: what the gate would make of a call. Nothing is dispatched.

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use toolgate_proto::{ExplainCallRequest, Named, StepVerdict, gating_service_server::GatingService};

use super::{connection::Operator, token::TokenOptions};
use crate::{
    output::{self, Row},
    settings::{Settings, environment::GATING_URL},
};

#[derive(Args)]
pub struct Explain {
    tool: String,
    #[command(flatten)]
    holder: TokenOptions,
    /// The arguments, as a JSON object
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// Judge the call as if this tool had been called before it. May be given several times
    #[arg(long, value_name = "TOOL")]
    after: Vec<String>,
    /// With --surface assistant, a message that the person has typed. May be given several times
    #[arg(long, value_name = "TEXT")]
    typed: Vec<String>,
}

impl Explain {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let TokenOptions { user, scope, surface } = self.holder;
        let request = ExplainCallRequest {
            workspace: settings.workspace(),
            user,
            scope: scope.into(),
            surface: surface.into(),
            tool: self.tool,
            arguments_json: self.args,
            after: self.after,
            typed: self.typed,
        };
        let answer = Operator::connect(GATING_URL, settings)?.ask(GatingService::explain_call, request).await?;
        if settings.json {
            let steps: Vec<_> = answer.steps.iter().map(Row::json).collect();
            let request = answer.request.map(
                |plan| json!({ "method": plan.method, "url": plan.url, "headers": plan.headers, "body": plan.body, "answer": plan.answer }),
            );
            return output::raw(json!({ "steps": steps, "request": request }));
        }
        output::list(settings, &answer.steps)?;
        answer.request.map_or(Ok(()), |plan| {
            let request = format!("\n{} {}\n{}\n\n{}", plan.method, plan.url, plan.headers.join("\n"), plan.body);
            output::text(&format!("{}\n\nOf the answer:\n  {}", request.trim_end(), plan.answer.join("\n  ")))
        })
    }
}

impl Row for StepVerdict {
    const HEADINGS: &[&str] = &["STEP", "CHECK", "VERDICT", "REASON", "DETAIL"];

    fn cells(&self) -> Vec<String> {
        let (verdict, reason) = (self.verdict().name().into(), self.reason().name().into());
        vec![self.step.to_string(), self.name.clone(), verdict, reason, self.detail.clone()]
    }

    fn json(&self) -> Value {
        json!({
            "step": self.step,
            "name": self.name,
            "verdict": self.verdict().name(),
            "reason": Some(self.reason().name()).filter(|reason| !reason.is_empty()),
            "detail": self.detail,
        })
    }
}
