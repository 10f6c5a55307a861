//! Checkpoints that were kept elsewhere, against which an export proves that the log only grew.

use std::io::BufRead;

use crate::{
    checkpoint::Checkpoint,
    export::{EVENT_START, Line},
    key::PublicKey,
    lines::{Flaw, each_line},
};

#[derive(Default)]
pub struct Earlier {
    pub(crate) checkpoints: Vec<Checkpoint>,
    /// The checkpoints that came from an export of a whole log.
    pub(crate) exported: Vec<Checkpoint>,
}

impl Earlier {
    /// Adds every checkpoint in an export, or in any number of outputs of `toolgate audit checkpoint`.
    pub fn read(&mut self, file: impl BufRead, key: &PublicKey) -> Result<(), Flaw> {
        let (before, mut in_whole_export) = (self.checkpoints.len(), false);
        let line = each_line(file, |text, _| {
            if !text.starts_with(EVENT_START) {
                let unknown = |_| "this comes from neither `toolgate audit checkpoint` nor `toolgate audit export`";
                match serde_json::from_str(text).map_err(unknown)? {
                    Line::Export(header) => in_whole_export = header.action.is_none(),
                    Line::Checkpoint(note) => {
                        let checkpoint = Checkpoint::open(&note, key)?;
                        self.exported.extend(in_whole_export.then(|| checkpoint.clone()));
                        self.checkpoints.push(checkpoint);
                    }
                    Line::Trimmed { .. } => {}
                    Line::End(_) => in_whole_export = false,
                }
            }
            Ok(())
        })?;
        match self.checkpoints.len() > before {
            true => Ok(()),
            false => Err(Flaw { line, problem: "the file ends without a checkpoint".into() }),
        }
    }
}
