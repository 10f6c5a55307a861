//! How a chat's text is encrypted, and how a chat that was stored in clear gets its key.

use sqlx::AnyConnection;
use toolgate_keys::{ChatKey, TranscriptKey};

use super::{ChatName, StoreError, upkeep::REWRITES};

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
    /// The key opens only under the chat's own name and owner.
    pub fn open(transcripts: &TranscriptKey, name: ChatName<'_>, stored: &[u8]) -> Result<Self, StoreError> {
        Ok(Self(transcripts.open_key(&name.bytes(), stored)?))
    }

    /// Gives a chat its key, and seals whatever it holds. The caller has locked the chat.
    pub async fn create(
        connection: &mut AnyConnection,
        transcripts: &TranscriptKey,
        (name, chat): (ChatName<'_>, i64),
    ) -> Result<Self, StoreError> {
        let stored = transcripts.seal_new_key(&name.bytes())?;
        let seal = Self::open(transcripts, name, &stored)?;
        let insert = sqlx::query("INSERT INTO chat_keys (chat_key, sealed) VALUES ($1, $2)");
        insert.bind(chat).bind(stored).execute(&mut *connection).await?;

        // A chat gets its preamble with its first entries, so a new one has neither.
        let select = sqlx::query_scalar("SELECT body FROM preambles WHERE chat_key = $1").bind(chat);
        let Some::<Vec<u8>>(body) = select.fetch_optional(&mut *connection).await? else { return Ok(seal) };
        let update = sqlx::query("UPDATE preambles SET body = $2 WHERE chat_key = $1").bind(chat);
        update.bind(seal.seal(Place::Preamble, &body)?).execute(&mut *connection).await?;
        let select = sqlx::query_as("SELECT sequence, shown, told FROM entries WHERE chat_key = $1").bind(chat);
        let entries: Vec<(i64, Vec<u8>, Vec<u8>)> = select.fetch_all(&mut *connection).await?;
        for (sequence, shown, told) in entries {
            let update = sqlx::query("UPDATE entries SET shown = $3, told = $4 WHERE chat_key = $1 AND sequence = $2");
            let update = update.bind(chat).bind(sequence).bind(seal.seal(Place::Shown(sequence), &shown)?);
            update.bind(seal.seal(Place::Told(sequence), &told)?).execute(&mut *connection).await?;
        }
        sqlx::query("UPDATE clear_text SET rewrites_due = $1").bind(REWRITES).execute(connection).await?;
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
    fn bytes(self) -> Vec<u8> {
        [self.workspace, self.owner, self.session_id].join("\0").into()
    }
}
