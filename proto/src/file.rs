//! The files of a result: how each is described, and where it stands in the text.

use std::fmt;

use crate::{File, ToolResult};

/// One part of a result, apart from its notes.
#[derive(Debug, PartialEq, Eq)]
pub enum Block<'a> {
    Text(&'a str),
    File(&'a File),
}

impl File {
    /// Whether it is in one of the raster formats that browsers and models all read.
    pub fn is_image(&self) -> bool {
        matches!(self.media_type.as_str(), "image/png" | "image/jpeg" | "image/gif" | "image/webp")
    }
}

/// As in `"a.png" (image/png, 2048 bytes)`.
impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "{} of {} bytes", self.media_type, self.size),
            name => write!(f, "{name:?} ({}, {} bytes)", self.media_type, self.size),
        }
    }
}

impl ToolResult {
    /// The text and the files, in the app's order. There is always a block, and no empty text beside a file.
    pub fn blocks(&self) -> Vec<Block<'_>> {
        let (mut blocks, mut rest) = (Vec::new(), self.text.as_str());
        for file in &self.files {
            let length = (file.text_offset as usize).saturating_sub(self.text.len() - rest.len());
            if let Some((before, after)) = rest.split_at_checked(length).filter(|_| length > 0) {
                blocks.push(Block::Text(before));
                rest = after.strip_prefix('\n').unwrap_or(after);
            }
            blocks.push(Block::File(file));
        }
        blocks.extend((blocks.is_empty() || !rest.is_empty()).then_some(Block::Text(rest)));
        blocks
    }
}
