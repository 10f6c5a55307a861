//! How a chat's text is encrypted, and how a chat that was stored in clear gets its key.

use toolgate_keys::{ChatKey, TranscriptKey};

use super::{Change, ChatName, StoreError, upkeep::REWRITES};

/// A chat's key. Each value is bound to its place, so that it cannot be moved within the chat.
pub(super) struct Seal(ChatKey);

#[derive(Clone, Copy)]
pub(super) enum Place {
    Preamble,
    Shown(i64),
    Told(i64),
}

impl Place {
    fn name(self) -> String {
        match self {
            Self::Preamble => "preamble".into(),
            Self::Shown(sequence) => format!("shown {sequence}"),
            Self::Told(sequence) => format!("told {sequence}"),
        }
    }
}

impl Seal {
    /// The key opens only under the chat's own name and owner, which are in `name`.
    pub fn open(transcripts: &TranscriptKey, name: &[u8], stored: &[u8]) -> Result<Self, StoreError> {
        Ok(Self(transcripts.open_key(name, stored)?))
    }

    /// Gives a chat its key, and seals whatever it holds. The caller has locked the chat.
    pub async fn create(
        change: &mut Change,
        transcripts: &TranscriptKey,
        (name, chat): (&[u8], i64),
    ) -> Result<Self, StoreError> {
        let stored = transcripts.seal_new_key(name)?;
        let seal = Self::open(transcripts, name, &stored)?;
        let insert = change.statement("INSERT INTO chat_keys (chat_key, sealed) VALUES ($1, $2)");
        insert.with(chat).with(stored).execute(change).await?;

        // A chat gets its preamble with its first entries, so a new one has neither.
        let select = change.statement("SELECT body FROM preambles WHERE chat_key = $1").with(chat);
        let Some::<(Vec<u8>,)>((body,)) = select.fetch(change).await?.pop() else { return Ok(seal) };
        let update = change.statement("UPDATE preambles SET body = $2 WHERE chat_key = $1").with(chat);
        update.with(seal.seal(Place::Preamble, &body)?).execute(change).await?;
        let select = change.statement("SELECT sequence, shown, told FROM entries WHERE chat_key = $1").with(chat);
        let entries: Vec<(i64, Vec<u8>, Vec<u8>)> = select.fetch(change).await?;
        for (sequence, shown, told) in entries {
            let update = "UPDATE entries SET shown = $3, told = $4 WHERE chat_key = $1 AND sequence = $2";
            let update = change.statement(update).with(chat).with(sequence);
            let update = update.with(seal.seal(Place::Shown(sequence), &shown)?);
            update.with(seal.seal(Place::Told(sequence), &told)?).execute(change).await?;
        }
        change.statement("UPDATE clear_text SET rewrites_due = $1").with(REWRITES).execute(change).await?;
        Ok(seal)
    }

    /// An empty value stays empty, since queries tell entries apart by that.
    pub fn seal(&self, place: Place, plain: &[u8]) -> Result<Vec<u8>, StoreError> {
        Ok(if plain.is_empty() { Vec::new() } else { self.0.seal(&place.name(), plain)? })
    }

    pub fn unseal(&self, place: Place, sealed: &[u8]) -> Result<Vec<u8>, StoreError> {
        Ok(if sealed.is_empty() { Vec::new() } else { self.0.open(&place.name(), sealed)? })
    }
}

impl ChatName<'_> {
    pub(super) fn bytes(self) -> Vec<u8> {
        [self.workspace, self.owner, self.session_id].join("\0").into()
    }
}
