//! Reads settings from the process's environment.

use std::env;

/// An empty variable counts as unset.
pub(crate) fn setting(variable: &str) -> Option<String> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}
