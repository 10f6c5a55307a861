-- As in the message Exposure. Tools and parked calls are one a line.
ALTER TABLE users ADD COLUMN untrusted_read_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE users ADD COLUMN untrusted_tools TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN parked_calls TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN parked_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE users ADD COLUMN destinations_revision BIGINT NOT NULL DEFAULT 0;

CREATE TABLE vouched_destinations (
    workspace TEXT NOT NULL,
    user_name TEXT NOT NULL,
    digest TEXT NOT NULL,
    voucher TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (workspace, user_name, digest, voucher),
    FOREIGN KEY (workspace, user_name) REFERENCES users (workspace, name) ON DELETE CASCADE
) WITHOUT ROWID;

CREATE INDEX vouched_destinations_to_forget ON vouched_destinations (expires_at);

CREATE TABLE remembered_destinations (
    -- It starts with the time, so that it orders the list.
    id TEXT PRIMARY KEY,
    workspace TEXT NOT NULL,
    user_name TEXT NOT NULL,
    digest TEXT NOT NULL,
    -- The value, which only its person is shown.
    sealed BLOB NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (workspace, user_name, digest),
    FOREIGN KEY (workspace, user_name) REFERENCES users (workspace, name) ON DELETE CASCADE
);
