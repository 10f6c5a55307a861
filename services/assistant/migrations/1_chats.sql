CREATE TABLE chats (
    chat_key BIGINT PRIMARY KEY,
    workspace TEXT NOT NULL,
    session_id TEXT NOT NULL,
    owner TEXT NOT NULL,
    -- A chat with no entry yet is born expired, so a refused first message leaves nothing behind.
    expires_ms BIGINT NOT NULL,
    -- The run that last took the chat. Only that run can append, and another can take it after lease_ends_ms.
    lease BIGINT NOT NULL,
    lease_ends_ms BIGINT NOT NULL,
    UNIQUE (workspace, session_id)
) WITHOUT ROWID;
CREATE INDEX chats_by_expiry ON chats (expires_ms);
CREATE INDEX chats_by_lease ON chats (lease);

-- The system prompt and the tools, as they were at the first message.
CREATE TABLE preambles (
    chat_key BIGINT PRIMARY KEY REFERENCES chats ON DELETE CASCADE,
    body BLOB NOT NULL
);

-- Rows are inserted, and deleted with their chat, never updated.
CREATE TABLE entries (
    chat_key BIGINT NOT NULL REFERENCES chats ON DELETE CASCADE,
    sequence BIGINT NOT NULL,
    -- What the person saw, and what the model was told. Either may be empty.
    shown BLOB NOT NULL,
    told BLOB NOT NULL,
    PRIMARY KEY (chat_key, sequence)
);
