//! A file for a model to read, and which API takes which.

use serde::{Deserialize, Serialize};

use crate::Api;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub media_type: String,
    pub content: FileContent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileContent {
    Base64(String),
    /// Holds the reason, which the model is told.
    LeftOut(String),
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Image,
    Pdf,
    /// Holds the name of its format.
    Audio(&'static str),
}

/// A file that the API of the request takes.
#[derive(Clone, Copy)]
pub(crate) struct Attached<'a> {
    pub(crate) kind: Kind,
    pub(crate) name: &'a str,
    pub(crate) media_type: &'a str,
    pub(crate) base64: &'a str,
}

impl Api {
    pub fn takes(self, media_type: &str) -> bool {
        self.kind_of(media_type).is_some()
    }

    fn kind_of(self, media_type: &str) -> Option<Kind> {
        match (media_type, self) {
            ("image/png" | "image/jpeg" | "image/gif" | "image/webp", _) => Some(Kind::Image),
            ("application/pdf", _) => Some(Kind::Pdf),
            ("audio/wav", Self::OpenaiChat) => Some(Kind::Audio("wav")),
            ("audio/mpeg", Self::OpenaiChat) => Some(Kind::Audio("mp3")),
            _ => None,
        }
    }
}

impl File {
    pub const OF_ANOTHER_TYPE: &str = "your API takes no file of this type";

    /// The length of its base64.
    pub fn encoded_bytes(&self) -> usize {
        if let FileContent::Base64(base64) = &self.content { base64.len() } else { 0 }
    }

    /// The error is the line that the model is told in its place.
    pub(crate) fn attached(&self, api: Api) -> Result<Attached<'_>, String> {
        let Self { name, media_type, content } = self;
        let why = match (content, api.kind_of(media_type)) {
            (FileContent::Base64(base64), Some(kind)) => return Ok(Attached { kind, name, media_type, base64 }),
            (FileContent::Base64(_), None) => Self::OF_ANOTHER_TYPE,
            (FileContent::LeftOut(why), _) => why,
        };
        let named = if name.is_empty() { String::new() } else { format!(" {name:?}") };
        Err(format!("[toolgate] You are not given the {media_type} file{named}: {why}. Do not guess what it holds."))
    }
}

impl Attached<'_> {
    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }

    /// OpenAI's APIs demand a name, and tell a file's type by its ending.
    pub(crate) fn pdf_name(&self) -> &str {
        if self.name.ends_with(".pdf") { self.name } else { "file.pdf" }
    }
}
