//! A reviewed file as the whole policy: `enabled`, `apply --dry-run`, and the manifest's hash.

use serde_json::json;
use toolgate_ids::sha256;

use super::{ASSERTION, Company};
use crate::harness::{Topology, on_every_topology};

on_every_topology!(a_file_switches_tools_on_and_never_undoes_a_stop);

async fn a_file_switches_tools_on_and_never_undoes_a_stop(topology: Topology) {
    let company = Company::empty(topology, |command| command).await;
    let (stack, manifest) = (&company.stack, company.manifest(ASSERTION, ""));
    let apply = async |manifest: &str, flags: &str| {
        stack.operate(&format!("apply {} --json {flags}", stack.file("policy.yaml", manifest))).await.json()
    };
    let mut plan = apply(&manifest, "--dry-run").await;
    assert_eq!((&plan["created"], &plan["switchedOn"]), (&json!(true), &json!(["draft", "publish"])));
    assert_eq!(stack.operate("workspace list --json").await.stdout, "");
    plan["dryRun"] = false.into();
    assert_eq!(apply(&manifest, "").await, plan);
    let editor = company.add("editor --group developers").await;
    editor.expect("draft", "ok").await;

    let without = manifest.replace("write, enabled: true", "write");
    assert_eq!(apply(&without, "--dry-run").await["switchedOff"], json!(["draft"]));
    editor.expect("draft", "ok").await;
    let logged = company.changes("manifest.apply").await;
    assert_eq!((logged.len(), &logged[0][1]["sha256"]), (1, &json!(hex::encode(sha256(manifest.as_bytes())))));
    for (manifest, outcome) in [(&without, "disabled"), (&manifest, "ok")] {
        apply(manifest, "").await;
        editor.expect("draft", outcome).await;
    }

    let raised =
        manifest.replace("{ scope: content }", "{ scope: full, admin: true }").replace("audience: app", "audience: b");
    let remarks = ["group developers: from content to full and admin", "upstream app: changed in identity"];
    assert_eq!(apply(&raised, "--dry-run").await["remarks"], json!(remarks));
    // What someone switched on for one group does not stay on for more.
    apply(&without.replace("Draft.,", "Draft., groups: [developers],"), "").await;
    stack.operate("tool enable draft").await;
    assert_eq!(apply(&without, "").await["switchedOff"], json!(["draft"]));

    // Neither the same file, nor one that drops the tool for a while, ends a stop.
    stack.operate("tool disable draft").await;
    for manifest in [&manifest, &manifest.replace("draft:", "other:"), &without] {
        apply(manifest, "").await;
    }
    assert!(stack.apply(&manifest).await.stdout.contains("kept off despite `enabled: true`"));
    editor.expect("draft", "disabled").await;
    stack.operate("read-only on").await;
    stack.operate("tool enable draft").await;
    apply(&manifest.replace("Draft.", "Save a draft."), "").await;
    editor.expect("draft", "read_only").await;
}
