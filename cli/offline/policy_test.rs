//! `toolgate test`: runs a file of cases against a manifest, with no server, data folder or network.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde_json::json;
use toolgate_gating::offline::{OfflineGate, Trial};
use toolgate_manifest::{Case, Cases, Manifest};

use crate::{
    files::{manifest::ManifestFile, read_text},
    output,
    settings::Settings,
};

#[derive(Args)]
pub struct Test {
    /// A YAML file of cases
    file: PathBuf,
    /// The manifest to test [default: the one that FILE names]
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
}

impl Test {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let name = self.file.display().to_string();
        let source = read_text(&self.file)?;
        let Cases { manifest, cases } = Cases::parse(&source).map_err(|problems| match Manifest::parse(&source) {
            Ok(_) => anyhow!("{name} is a manifest; give a file of cases, as `toolgate test CASES --manifest {name}`"),
            Err(_) => anyhow!("{name} is not a valid test file\n{}", problems.render(&name)),
        })?;
        let beside = manifest.map(|path| self.file.parent().unwrap_or(Path::new("")).join(path));
        let manifest = self.manifest.or(beside);
        let manifest =
            manifest.with_context(|| format!("{name} names no manifest; add `manifest: FILE`, or pass --manifest"))?;
        let gate = OfflineGate::new(ManifestFile::read(&manifest)?.manifest);

        let trials: Vec<_> = cases.iter().map(|case| gate.try_case(case, SystemTime::now())).collect();
        let printed = cases.iter().zip(&trials).try_for_each(|(case, trial)| report(&name, case, trial, settings));
        // Checked before `printed`: a closed pipe exits with 0, and must not hide a failed case.
        let failed = trials.iter().filter(|trial| !trial.failures.is_empty()).count();
        ensure!(failed == 0, "{failed} of {} cases failed", cases.len());
        output::note(&format!("{0} of {0} cases passed", cases.len()));
        printed
    }
}

fn report(file: &str, case: &Case, Trial { verdict, message, failures }: &Trial, settings: &Settings) -> Result<()> {
    let Case { name, line, expect, .. } = case;
    let words = match failures.as_slice() {
        [] => format!("ok      {name}"),
        failures => format!("FAILED  {name}\n        {file}:{line}: {}", failures.join("\n        ")),
    };
    let json = json!({
        "name": name,
        "line": line,
        "passed": failures.is_empty(),
        "expected": expect.verdict,
        "verdict": verdict,
        "message": message,
        "failures": failures,
    });
    output::result(settings, json, &words)
}
