-- Each chat's own key, sealed. Its entries and preamble are sealed with that key. A chat with no row here is still in
-- clear, and is sealed when it is first taken.
CREATE TABLE chat_keys (
    chat_key BIGINT PRIMARY KEY REFERENCES chats ON DELETE CASCADE,
    sealed BLOB NOT NULL
);

-- One row: how often the tables are still to be rewritten, to rid their files of text that was once in clear.
CREATE TABLE clear_text (
    id BIGINT PRIMARY KEY,
    rewrites_due BIGINT NOT NULL
);

INSERT INTO clear_text (id, rewrites_due) VALUES (1, 2);
