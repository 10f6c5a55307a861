-- A plain read is one row of `events`, with these three and an empty body, and has no row in `actions`.
ALTER TABLE events ADD COLUMN user_key BIGINT;
ALTER TABLE events ADD COLUMN tool_key BIGINT;
-- The body, compressed.
ALTER TABLE events ADD COLUMN packed BLOB;

-- Sums up the plain reads among 4,096 events, some time after the last of those is committed.
CREATE TABLE read_ranges (
    stream_key BIGINT NOT NULL,
    first_event BIGINT NOT NULL,
    -- The least and the greatest of their action keys.
    oldest BLOB NOT NULL,
    newest BLOB NOT NULL,
    reads BIGINT NOT NULL,
    PRIMARY KEY (stream_key, first_event)
) WITHOUT ROWID;

CREATE INDEX read_ranges_by_age ON read_ranges (stream_key, newest, first_event);

-- Which of a range's reads have one user, or one tool.
CREATE TABLE read_names (
    stream_key BIGINT NOT NULL,
    first_event BIGINT NOT NULL,
    name_key BIGINT NOT NULL,
    -- From the range's first event, ascending, in two bytes each.
    offsets BLOB NOT NULL,
    PRIMARY KEY (stream_key, first_event, name_key)
);

-- Each stream's first event that is in no range. Whoever adds a stream's range holds the lock on this row.
CREATE TABLE ranged (
    stream_key BIGINT PRIMARY KEY,
    next_event BIGINT NOT NULL
) WITHOUT ROWID;

INSERT INTO ranged (stream_key, next_event) SELECT stream_key, next_event FROM streams;
