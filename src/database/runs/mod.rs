//! The tables of runs, alerts, schedules and sign-outs in `runs.db`. Times are microseconds since 1970.

pub(crate) mod alerts;
pub(crate) mod heartbeats;
pub(crate) mod held;
pub(crate) mod history;
pub(crate) mod messages;
mod owner;
pub(crate) mod queue;
pub(super) mod restore;
mod row;
pub(crate) mod schedules;
pub(crate) mod sign_outs;

pub(crate) use owner::Owner;
pub(crate) use row::{Cause, Run, Status, now};

/// Format 1. Long columns come last, so that reading the others never follows their pages.
pub(super) const TABLES: &str = "
CREATE TABLE runs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    slug TEXT NOT NULL,
    section TEXT NOT NULL,
    cause TEXT NOT NULL,
    status TEXT NOT NULL,
    time INTEGER NOT NULL,
    ended INTEGER,
    seconds REAL,
    attempts INTEGER NOT NULL,
    owner TEXT,
    is_cancelling INTEGER NOT NULL DEFAULT 0,
    paused INTEGER NOT NULL DEFAULT 0,
    pause INTEGER NOT NULL DEFAULT 0,
    size INTEGER NOT NULL,
    is_truncated INTEGER NOT NULL,
    params TEXT NOT NULL,
    error TEXT,
    logs TEXT,
    data TEXT,
    given TEXT NOT NULL
);
CREATE INDEX unfinished_runs ON runs (number) WHERE ended IS NULL;
CREATE INDEX finished_runs ON runs (slug, number, ended) WHERE ended IS NOT NULL;

CREATE TABLE backlog (runs INTEGER NOT NULL, bytes INTEGER NOT NULL);
INSERT INTO backlog VALUES (0, 0);
CREATE TRIGGER run_added AFTER INSERT ON runs WHEN new.status = 'queued' BEGIN
    UPDATE backlog SET runs = runs + 1, bytes = bytes + new.size;
END;
CREATE TRIGGER run_requeued AFTER UPDATE OF status ON runs WHEN new.status = 'queued' BEGIN
    UPDATE backlog SET runs = runs + 1, bytes = bytes + new.size;
END;
CREATE TRIGGER run_taken AFTER UPDATE OF status ON runs WHEN old.status = 'queued' BEGIN
    UPDATE backlog SET runs = runs - 1, bytes = bytes - old.size;
END;
CREATE TRIGGER run_removed AFTER DELETE ON runs WHEN old.status = 'queued' BEGIN
    UPDATE backlog SET runs = runs - 1, bytes = bytes - old.size;
END;

CREATE TABLE streaks (
    slug TEXT NOT NULL,
    key TEXT NOT NULL,
    failures INTEGER NOT NULL,
    successes INTEGER NOT NULL,
    is_raised INTEGER NOT NULL,
    PRIMARY KEY (slug, key)
) WITHOUT ROWID;

CREATE TABLE cron_times (
    slug TEXT NOT NULL,
    time INTEGER NOT NULL,
    PRIMARY KEY (slug, time)
) WITHOUT ROWID;
CREATE TABLE last_runs (slug TEXT PRIMARY KEY, run TEXT NOT NULL);

CREATE TABLE topic_filters (client TEXT PRIMARY KEY, filters TEXT NOT NULL);
CREATE TABLE parked_messages (
    client TEXT NOT NULL,
    number INTEGER NOT NULL,
    slug TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (client, number, slug)
);
";

/// Stores a waiting message once for all its nodes, holds failed messages, frees the large
/// parameters of runs that succeeded, and records the key that started a run or sent a poke.
pub(super) const TO_FORMAT_2: &str = r#"
ALTER TABLE runs ADD COLUMN is_held INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN caller TEXT;
ALTER TABLE pokes ADD COLUMN caller TEXT;
UPDATE runs SET is_held = 1 WHERE cause = 'message' AND status = 'failed';
UPDATE runs SET given = '' WHERE status = 'ok' AND size > 65536;
DROP INDEX finished_runs;
CREATE INDEX finished_runs ON runs (slug, number, ended, is_held) WHERE ended IS NOT NULL;
CREATE INDEX held_runs ON runs (number, ended, is_held) WHERE is_held;

CREATE TABLE mqtt_sessions (client TEXT PRIMARY KEY, session TEXT NOT NULL);
INSERT INTO mqtt_sessions SELECT client, '{"filters":' || filters || '}' FROM topic_filters;
DROP TABLE topic_filters;

CREATE TABLE messages (
    client TEXT NOT NULL,
    number INTEGER NOT NULL,
    given TEXT NOT NULL,
    PRIMARY KEY (client, number)
);
CREATE TABLE deliveries (
    client TEXT NOT NULL,
    number INTEGER NOT NULL,
    slug TEXT NOT NULL,
    PRIMARY KEY (client, number, slug)
) WITHOUT ROWID;
INSERT OR IGNORE INTO messages
    SELECT client, number, '[["_message",' || message || ']]' FROM parked_messages;
INSERT INTO deliveries SELECT client, number, slug FROM parked_messages;
DROP TABLE parked_messages;

CREATE TABLE heartbeats (
    slug TEXT NOT NULL,
    key TEXT NOT NULL,
    time INTEGER NOT NULL,
    max_silence INTEGER NOT NULL,
    is_silent INTEGER NOT NULL,
    PRIMARY KEY (slug, key)
) WITHOUT ROWID;

CREATE TABLE applied_ages (slug TEXT PRIMARY KEY, age INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE sign_outs (
    caller TEXT NOT NULL,
    start INTEGER NOT NULL,
    ends_earlier INTEGER NOT NULL,
    PRIMARY KEY (caller, start)
) WITHOUT ROWID;
"#;
