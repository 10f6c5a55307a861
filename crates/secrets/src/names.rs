//! What a field's name says of its value. A name is read by its last words, in any case and with any separator.

/// What a field holds, going by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Secret,
    /// Several secrets, or a count of them: `api_keys`, `max_tokens`.
    Secrets,
    /// A position in a list. It may look like a token, and paging needs it unchanged.
    Cursor,
    /// A cursor, or an object whose `token` is one.
    Paging,
    Id,
    /// The half of a pair that names it, as in `{"name": "DB_PASSWORD", "value": "…"}`.
    Label,
    /// The other half.
    Value,
    Other,
}

/// Words that make a token a position or a version, unless one of `GRANTS_ACCESS` is beside them.
const MARKS_A_POSITION: &str = "next prev page paging pagination cursor continu resum sync delta skip scroll marker \
    offset start after before idempoten concurren consisten etag revision clientrequest";
const GRANTS_ACCESS: &str = "access auth refresh api bearer session secret private";

/// Whether the values of fields with this name are hidden by default.
pub fn is_secret_name(name: &str) -> bool {
    matches!(Name::of(name), Name::Secret | Name::Secrets)
}

/// Whether a field inside a secret's object only says which secret it is, as `name` does in `"secrets": [{…}]`.
pub fn describes_a_secret(name: &str) -> bool {
    const WORDS: &str = "id ids uuid name username login type kind at on in date time created updated expires expiry \
        expiration description label title scope scopes permission permissions role roles status state url uri href \
        count total version visibility owner email provider host region namespace prefix format \
        currency symbol address method summary message category audience issuer subject algorithm browser os device icon path";
    let last = Words(name.as_bytes()).next().unwrap_or_default();
    WORDS.split(' ').any(|word| word.as_bytes() == last.as_bytes())
}

impl Name {
    pub fn of(name: &str) -> Self {
        let mut words = Words(name.as_bytes());
        let Some(last) = words.next() else { return Self::Other };
        let plain = match last.as_bytes() {
            b"id" | b"ids" | b"uuid" | b"sha" => Self::Id,
            b"cursor" | b"cursors" | b"next" | b"paging" | b"pagination" | b"continuation" => Self::Paging,
            b"prev" | b"previous" | b"after" | b"before" | b"marker" | b"continue" | b"page" => Self::Cursor,
            b"name" | b"key" | b"header" | b"variable" | b"setting" | b"option" | b"property" => Self::Label,
            b"field" | b"param" | b"path" | b"loc" | b"attribute" => Self::Label,
            b"value" | b"values" | b"val" | b"input" => Self::Value,
            _ => Self::Other,
        };
        let mut subject = last;
        while only_names_a_form(subject.as_bytes()) {
            let Some(word) = words.next() else { return plain };
            subject = word;
        }
        let mut qualifier = || words.next().unwrap_or_default();
        match subject.as_bytes() {
            b"pwd" | b"pw" | b"pin" | b"otp" | b"totp" | b"jwt" | b"psk" | b"cvv" | b"cvc" | b"sig" => Self::Secret,
            b"authorization" | b"bearer" | b"cookie" | b"mnemonic" | b"kubeconfig" => Self::Secret,
            b"pass" | b"cookies" | b"creds" => Self::Secrets,
            b"key" if is_secret_key(qualifier().as_bytes()) => Self::Secret,
            b"keys" if is_secret_key(qualifier().as_bytes()) => Self::Secrets,
            b"code" | b"codes" if is_secret_code(qualifier().as_bytes()) => Self::Secret,
            b"phrase" if matches!(qualifier().as_bytes(), b"pass" | b"seed" | b"recovery" | b"secret") => Self::Secret,
            b"seed" if matches!(qualifier().as_bytes(), b"totp" | b"otp" | b"mfa" | b"wallet") => Self::Secret,
            b"config" if qualifier().as_bytes() == b"kube" => Self::Secret,
            b"answer" if matches!(qualifier().as_bytes(), b"security" | b"secret") => Self::Secret,
            b"signature" if matches!(qualifier().as_bytes(), b"amz" | b"goog") => Self::Secret,
            word if word.ends_with(b"token") && is_position(name) => Self::Cursor,
            word if ends_like_a_secret(word) => Self::Secret,
            word if word.strip_suffix(b"s").is_some_and(ends_like_a_secret) => Self::Secrets,
            _ => plain,
        }
    }
}

/// In `password_hash` or `client-key-data`, the word before such a word says what it is.
fn only_names_a_form(word: &[u8]) -> bool {
    matches!(word, b"value" | b"values" | b"plain" | b"plaintext" | b"cleartext" | b"raw" | b"string" | b"text")
        || matches!(word, b"b" | b"base" | b"hex" | b"pem" | b"json" | b"data" | b"content" | b"header" | b"binary")
        || matches!(word, b"hash" | b"hashed" | b"digest" | b"salt" | b"encrypted" | b"enc" | b"sha" | b"md")
        || matches!(word, b"confirmation" | b"confirm" | b"old" | b"new" | b"current" | b"rotated")
        || matches!(word, b"live" | b"test" | b"prod" | b"production" | b"sandbox" | b"staging")
}

/// Names such as `accesstoken` have no separator, so only the end of the word counts.
fn ends_like_a_secret(word: &[u8]) -> bool {
    match word.last() {
        Some(b'd') => word.ends_with(b"password") || word.ends_with(b"passwd"),
        Some(b'e') => word.ends_with(b"passphrase") || word.ends_with(b"passcode"),
        Some(b'h') => word.ends_with(b"passwordhash"),
        Some(b'l') => word.ends_with(b"credential"),
        Some(b'n') => word.ends_with(b"token"),
        Some(b't') => word.ends_with(b"secret"),
        Some(b'y') => word.strip_suffix(b"key").is_some_and(is_secret_key),
        _ => false,
    }
}

/// Most keys are names, as in `sort_key`, or public.
fn is_secret_key(kind: &[u8]) -> bool {
    matches!(kind, b"api" | b"secret" | b"private" | b"priv" | b"access" | b"auth" | b"authentication" | b"master")
        || matches!(kind, b"signing" | b"encryption" | b"decryption" | b"hmac" | b"shared" | b"preshared" | b"jwt")
        || matches!(kind, b"client" | b"consumer" | b"app" | b"application" | b"account" | b"subscription" | b"admin")
        || matches!(kind, b"session" | b"license" | b"licence" | b"activation" | b"recovery" | b"stream" | b"write")
        || matches!(kind, b"token" | b"password" | b"pass" | b"totp" | b"otp" | b"webhook" | b"server" | b"wpa")
}

fn is_secret_code(kind: &[u8]) -> bool {
    matches!(kind, b"recovery" | b"backup" | b"access" | b"auth" | b"authorization" | b"verification" | b"security")
        || matches!(kind, b"reset" | b"secret" | b"pass" | b"pin" | b"otp" | b"totp" | b"mfa")
}

fn is_position(token_name: &str) -> bool {
    let name = token_name.to_ascii_lowercase();
    let has = |words: &str| words.split(' ').any(|word| name.contains(word));
    (has(MARKS_A_POSITION) && !has(GRANTS_ACCESS)) || matches!(&*name, "locktoken" | "lock_token" | "changetoken")
}

/// The end of a word, in lower case. It is on the stack because every key of every answer is read.
#[derive(Default)]
pub(crate) struct Word {
    letters: [u8; 16],
    length: usize,
}

impl Word {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.letters.get(..self.length).unwrap_or_default()
    }
}

/// A name's words, last first. Digits separate words, and so does a change of case as in `APIKey`.
pub(crate) struct Words<'a>(pub &'a [u8]);

impl Iterator for Words<'_> {
    type Item = Word;

    fn next(&mut self) -> Option<Word> {
        let (name, _) = self.0.split_at(self.0.iter().rposition(u8::is_ascii_alphabetic)? + 1);
        let lower = name.iter().rev().take_while(|letter| letter.is_ascii_lowercase()).count();
        let upper = name.iter().rev().skip(lower).take_while(|letter| letter.is_ascii_uppercase());
        let length = lower + if lower == 0 { upper.count() } else { upper.take(1).count() };
        let (rest, letters) = name.split_at(name.len() - length);
        self.0 = rest;
        let mut word = Word::default();
        let (_, end) = letters.split_at(length.saturating_sub(word.letters.len()));
        word.letters.iter_mut().zip(end).for_each(|(slot, letter)| *slot = letter.to_ascii_lowercase());
        word.length = end.len();
        Some(word)
    }
}
