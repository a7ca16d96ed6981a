-- Commands are the audit trail: who gave each, where, and what became of it.
ALTER TABLE commands ADD COLUMN place TEXT;
ALTER TABLE commands ADD COLUMN caller TEXT;
ALTER TABLE commands ADD COLUMN answered BIGINT;
ALTER TABLE commands ADD COLUMN answer TEXT;
-- It cost a reply on GitHub to someone without write access.
ALTER TABLE commands ADD COLUMN to_stranger BIGINT NOT NULL DEFAULT 0;
ALTER TABLE commands ADD COLUMN owes_reaction BIGINT NOT NULL DEFAULT 0;
CREATE INDEX commands_said ON commands (said);
CREATE INDEX commands_place ON commands (place, said);
CREATE INDEX commands_answered ON commands (answered);
CREATE INDEX commands_owe_reaction ON commands (owes_reaction);
