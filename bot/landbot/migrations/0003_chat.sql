-- Each command from Discord, for as long as Discord takes an answer to it. `token` is what the
-- answer is sent with, and is erased once it has been. `known` is 1 for someone tied to GitHub.
CREATE TABLE chat_replies (
    command TEXT PRIMARY KEY,
    caller TEXT NOT NULL,
    known BIGINT NOT NULL,
    received BIGINT NOT NULL,
    token TEXT
);

-- Each incident's message in a channel. `attempted` is when it was last sent as a new message, and
-- `message` is NULL until that is known to have worked. `posted` is empty while it is unknown.
CREATE TABLE chat_messages (
    channel TEXT NOT NULL,
    incident TEXT NOT NULL,
    attempted BIGINT NOT NULL,
    message TEXT,
    posted TEXT NOT NULL,
    followed BIGINT NOT NULL,
    PRIMARY KEY (channel, incident)
);
CREATE INDEX chat_messages_followed ON chat_messages (followed);
