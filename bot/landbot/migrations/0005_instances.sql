-- Which instance may write. `epoch` counts the takeovers, and `expires` is in milliseconds by the
-- database's own clock.
CREATE TABLE lease (
    holder TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    expires BIGINT NOT NULL
);
INSERT INTO lease (holder, epoch, expires) VALUES ('', 0, 0);

-- When a comment was last sent with an earlier attempt unanswered, and when to look for a double.
ALTER TABLE comments ADD COLUMN doubted BIGINT;
ALTER TABLE comments ADD COLUMN look_again BIGINT;
CREATE INDEX comments_look_again ON comments (look_again);

CREATE INDEX intents_created ON intents (created);
CREATE INDEX intents_subject ON intents (subject);
