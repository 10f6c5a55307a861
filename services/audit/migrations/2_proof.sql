-- The public half of the key that signs this log. One row.
CREATE TABLE signer (
    id BIGINT PRIMARY KEY,
    public_key TEXT NOT NULL
) WITHOUT ROWID;

-- Each stream's latest checkpoint. Whoever adds to a stream's tiles holds the lock on this row.
CREATE TABLE checkpoints (
    stream_key BIGINT PRIMARY KEY,
    size BIGINT NOT NULL,
    note TEXT NOT NULL
) WITHOUT ROWID;

-- The tree: up to 256 hashes a row.
CREATE TABLE tiles (
    stream_key BIGINT NOT NULL,
    tile_key BIGINT NOT NULL,
    hashes BLOB NOT NULL,
    PRIMARY KEY (stream_key, tile_key)
);

-- The sizes of the checkpoints that somebody was given, until trimming passes them.
CREATE TABLE given_checkpoints (
    stream_key BIGINT NOT NULL,
    size BIGINT NOT NULL,
    PRIMARY KEY (stream_key, size)
) WITHOUT ROWID;

-- What is left of trimmed events: a few hashes for each stretch between two checkpoints that were given out.
CREATE TABLE trimmed_spans (
    stream_key BIGINT NOT NULL,
    first_event BIGINT NOT NULL,
    next_event BIGINT NOT NULL,
    hashes BLOB NOT NULL,
    PRIMARY KEY (stream_key, first_event)
);

-- Trimming waits at the first event that an export has yet to send, until its lease runs out.
CREATE TABLE export_leases (
    stream_key BIGINT NOT NULL,
    export TEXT NOT NULL,
    first_event BIGINT NOT NULL,
    deadline_ms BIGINT NOT NULL,
    PRIMARY KEY (stream_key, export)
) WITHOUT ROWID;
