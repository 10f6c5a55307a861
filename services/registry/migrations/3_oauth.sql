-- A grant is a row of tokens. Its sha256 is that of its current access token, which ends before the grant does.
ALTER TABLE tokens ADD COLUMN access_expires_at BIGINT;

-- Clients that registered themselves, and copies of metadata documents, whose id is their URL.
CREATE TABLE oauth_clients (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    -- One a line.
    redirect_uris TEXT NOT NULL,
    stored_at BIGINT NOT NULL,
    -- Set for a document alone.
    stale_at BIGINT
);

CREATE TABLE oauth_grants (
    token_id TEXT PRIMARY KEY REFERENCES tokens (id) ON DELETE CASCADE,
    client_id TEXT NOT NULL,
    resource TEXT NOT NULL,
    -- All of a grant's refresh tokens start alike, so a spent one is known for good without being kept.
    family_sha256 BLOB NOT NULL UNIQUE,
    refresh_sha256 BLOB NOT NULL
) WITHOUT ROWID;

CREATE INDEX oauth_grants_by_client ON oauth_grants (client_id);

CREATE TABLE oauth_codes (
    sha256 BLOB PRIMARY KEY,
    workspace TEXT NOT NULL,
    user_name TEXT NOT NULL,
    client_id TEXT NOT NULL,
    client_name TEXT NOT NULL,
    redirect_uri TEXT NOT NULL,
    resource TEXT NOT NULL,
    challenge TEXT NOT NULL,
    scope TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- Set once the code is spent. It is then kept as long as its grant.
    token_id TEXT UNIQUE REFERENCES tokens (id) ON DELETE CASCADE,
    FOREIGN KEY (workspace, user_name) REFERENCES users (workspace, name) ON DELETE CASCADE
);

CREATE INDEX oauth_codes_by_client ON oauth_codes (client_id);
CREATE INDEX oauth_codes_unspent ON oauth_codes (workspace, user_name) WHERE token_id IS NULL;
CREATE INDEX oauth_codes_to_sweep ON oauth_codes (expires_at) WHERE token_id IS NULL;
