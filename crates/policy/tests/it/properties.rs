//! What holds for every caller, catalog, call and set of facts.

use std::time::SystemTime;

use fastrand::Rng;
use toolgate_ids::ActionId;
use toolgate_manifest::{Risk, Scope, Surface};
use toolgate_policy::{Call, Confirmation, admit};

use crate::fixture::{Scripted, caller_with, catalog_of, manifest};

const ARGUMENTS: [&str; 6] =
    ["", r#"{"id":7}"#, r#"{"confirm":true}"#, r#"{"confirm":false}"#, r#"{"sql":"select id from pages"}"#, "["];

/// Lists and the consent page show what `admit` says, so `decide` must never do more than that.
#[test]
fn a_call_never_goes_further_than_its_tool_is_shown_to() {
    let (mut rng, mut catalog) = (Rng::with_seed(12), catalog_of(manifest()));
    let names: Vec<_> = catalog.definitions.tools.keys().cloned().chain(["missing".into()]).collect();
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..20_000 {
        catalog.enabled = names.iter().filter(|_| rng.u8(..8) > 0).cloned().collect();
        catalog.read_only = rng.u8(..8) == 0;
        let (scope, surface) = (rng.choice(Scope::ALL).unwrap(), rng.choice(Surface::ALL).unwrap());
        let caller = caller_with(rng.u8(..4) > 0, scope, surface);
        let (name, arguments) = (rng.choice(&names).unwrap(), rng.choice(ARGUMENTS).unwrap());
        let preview = rng.bool().then(|| ActionId::new(SystemTime::UNIX_EPOCH));
        let mut facts =
            Scripted { preview, is_parked: rng.bool(), has_credential: rng.u8(..8) > 0, ..Scripted::default() };

        let verdict = facts.verdict(&caller, &catalog, &Call::from_client(name, arguments));
        seen.insert(verdict);
        let case = format!("{caller:?} calling {name} with {arguments}: {verdict}");
        let tool = match admit(&catalog, &caller, name) {
            Ok(tool) => tool,
            Err(refusal) => {
                assert_eq!(verdict, refusal.reason().name(), "{case}");
                assert!(facts.asked.iter().all(|asked| asked.starts_with("note")), "{case}");
                continue;
            }
        };
        let possible = match tool.confirmation() {
            None => ["runs"].as_slice(),
            Some(Confirmation::LocalPreview) => &["preview", "confirmed", "not_previewed"],
            Some(Confirmation::DryRun) => &["dry-run", "confirmed", "not_previewed"],
            Some(Confirmation::Approval) => &["asks", "repeat"],
        };
        assert!(possible.contains(&verdict) || ["invalid_arguments", "no_identity"].contains(&verdict), "{case}");
        let is_exempt = name == "exempt" && surface == Surface::Mcp;
        assert_eq!(tool.confirmation().is_none(), tool.effect.risk() == Risk::Low || is_exempt, "{case}");
        assert!(verdict != "confirmed" || (preview.is_some() && arguments == r#"{"confirm":true}"#), "{case}");
    }
    for verdict in ["runs", "preview", "dry-run", "confirmed", "asks", "repeat", "not_previewed", "no_identity"] {
        assert!(seen.contains(verdict), "no case gave {verdict}");
    }
}
