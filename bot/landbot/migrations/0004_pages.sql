-- So that a page of incidents or of commands is read in order, and costs the same however many there are.
CREATE INDEX records_by_end ON records (kind, ended, id);
CREATE INDEX commands_latest ON commands (said, id);
