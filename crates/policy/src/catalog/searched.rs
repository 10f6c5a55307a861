//! What search indexes besides the tools' own fields.

use toolgate_manifest::SharedSchemas;

use super::Definitions;

impl Definitions {
    /// The schemas that the inputs of the manifest's tools refer to. `None` if it has no tools.
    pub fn shared_schemas(&self) -> Option<&SharedSchemas> {
        self.tools.values().find(|tool| !tool.is_built_in()).map(|tool| &tool.shared.written)
    }
}
