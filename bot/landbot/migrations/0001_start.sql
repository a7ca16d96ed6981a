-- Only BIGINT and TEXT, with ids made by the program, so that this runs on SQLite and PostgreSQL.
-- Times are seconds since the epoch, flags are 0 or 1, and each `doc` is JSON.

-- Webhook deliveries, stored before they are acknowledged.
CREATE TABLE inbox (
    id TEXT PRIMARY KEY,
    received BIGINT NOT NULL,
    doc TEXT NOT NULL,
    pending BIGINT NOT NULL
);
CREATE INDEX inbox_pending ON inbox (pending);

-- Every command, by the id of the comment that gave it.
CREATE TABLE commands (
    id TEXT PRIMARY KEY,
    said BIGINT NOT NULL,
    doc TEXT NOT NULL,
    pending BIGINT NOT NULL
);
CREATE INDEX commands_pending ON commands (pending);

-- Incidents, reversals, landings and holds.
CREATE TABLE records (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    changed BIGINT NOT NULL,
    ended BIGINT,
    doc TEXT NOT NULL,
    PRIMARY KEY (kind, id)
);
CREATE INDEX records_ended ON records (ended);
CREATE INDEX records_changed ON records (kind, changed);

CREATE TABLE builds (
    repo TEXT NOT NULL,
    id TEXT NOT NULL,
    builder TEXT NOT NULL,
    finished BIGINT NOT NULL,
    doc TEXT NOT NULL,
    PRIMARY KEY (repo, id)
);

-- Every write but comments. `in_doubt` is set from just before a write until its outcome is known.
CREATE TABLE intents (
    id TEXT PRIMARY KEY,
    subject TEXT NOT NULL,
    created BIGINT NOT NULL,
    doc TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    in_doubt BIGINT NOT NULL,
    outcome TEXT
);
CREATE INDEX intents_in_doubt ON intents (in_doubt);

-- Each of landbot's comments, as it should read and as it was last posted.
CREATE TABLE comments (
    place TEXT NOT NULL,
    name TEXT NOT NULL,
    position BIGINT NOT NULL,
    sections TEXT NOT NULL,
    posted TEXT NOT NULL,
    pending BIGINT NOT NULL,
    in_doubt BIGINT NOT NULL,
    github_id BIGINT,
    PRIMARY KEY (place, name)
);
CREATE INDEX comments_pending ON comments (pending, position);

-- How far each poll has read, and other single values.
CREATE TABLE marks (
    name TEXT PRIMARY KEY,
    doc TEXT NOT NULL
);
