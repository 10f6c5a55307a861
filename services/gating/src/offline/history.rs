//! What a case's earlier calls have done to its caller.

use toolgate_destinations::key;
use toolgate_manifest::{Arguments, Case, nearest};
use toolgate_policy::{Call, Definitions};

use super::decoded;
use crate::{
    results::{remove_echoes, vouched},
    simulation::History,
};

/// The error says what is wrong with the case.
pub(super) fn of(case: &Case, definitions: &Definitions) -> Result<History<'static>, String> {
    let known = case.remembered.iter().map(|value| key(value).into()).collect();
    let mut history = History { typed: case.typed.clone(), known, ..History::default() };
    for earlier in &case.after {
        let arguments = earlier.arguments.to_string();
        let call = Call::from_client(&earlier.tool, &arguments);
        let tool = definitions.tools.get(call.name()).ok_or_else(|| {
            let meant = nearest(call.name(), definitions.tools.keys().map(String::as_str));
            let guess = meant.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            format!("`after` names the tool `{}`, which the manifest lacks{guess}", call.name())
        })?;
        if let (Some(route), Some(answer)) = (tool.route(), &earlier.answer)
            && let Ok(output) = decoded(answer, route, tool)
        {
            let mut values = vouched(&output, &route.result.vouches);
            if history.is_exposed || definitions.trust.always {
                remove_echoes(&mut values, &Arguments::parse(call.arguments_json()).map_err(|it| it.to_string())?);
            }
            history.known.extend(values.iter().map(|value| key(value).into()));
        }
        history.is_exposed |= tool.is_untrusted();
    }
    Ok(history)
}
