-- Which signing sent the line to approvals. A draft's line has none, and one that was signed before
-- signings had ids has ''.
ALTER TABLE lines ADD COLUMN signature_id TEXT;
UPDATE lines SET signature_id = ''
WHERE report_id IN (SELECT id FROM reports WHERE signed_seq IS NOT NULL);

-- Of employee, merchant, date and amount. The app fills it in for older lines when it starts.
ALTER TABLE lines ADD COLUMN fingerprint TEXT;
CREATE INDEX lines_by_fingerprint ON lines (fingerprint);

-- After a restore, a decision can be about a line that is gone, or about an earlier signing of one.
CREATE TABLE line_decisions (
    line_id TEXT NOT NULL,
    signature_id TEXT NOT NULL,
    rejected BIGINT NOT NULL,
    paid BIGINT NOT NULL,
    decision TEXT NOT NULL,
    PRIMARY KEY (line_id, signature_id)
);
INSERT INTO line_decisions SELECT line_id, '', rejected, 0, decision FROM decisions;
DROP TABLE decisions;
