//! Checkpoints that were kept elsewhere, against which an export proves that the log only grew.

use std::io::BufRead;

use crate::{
    checkpoint::Checkpoint,
    export::{EVENT_START, Line},
    key::PublicKey,
    lines::{Flaw, each_line},
};

#[derive(Default)]
pub struct Earlier(pub(crate) Vec<Checkpoint>);

impl Earlier {
    /// Adds every checkpoint in an export, or in any number of outputs of `toolgate audit checkpoint`.
    pub fn read(&mut self, file: impl BufRead, key: &PublicKey) -> Result<(), Flaw> {
        let before = self.0.len();
        let line = each_line(file, |text, _| {
            if !text.starts_with(EVENT_START) {
                let unknown = |_| "this comes from neither `toolgate audit checkpoint` nor `toolgate audit export`";
                if let Line::Checkpoint(note) = serde_json::from_str(text).map_err(unknown)? {
                    self.0.push(Checkpoint::open(&note, key)?);
                }
            }
            Ok(())
        })?;
        match self.0.len() > before {
            true => Ok(()),
            false => Err(Flaw { line, problem: "the file ends without a checkpoint".into() }),
        }
    }
}
