-- The report that the item came in, and which signing of it. A restored report can be signed again.
ALTER TABLE items ADD COLUMN report_id TEXT NOT NULL DEFAULT '';
ALTER TABLE items ADD COLUMN signature_id TEXT NOT NULL DEFAULT '';
-- Orders a report's signings, which a restore can deliver in any order. It is 0 if unknown.
ALTER TABLE items ADD COLUMN signed_ms BIGINT NOT NULL DEFAULT 0;
-- A later signing of its report has arrived.
ALTER TABLE items ADD COLUMN replaced BIGINT NOT NULL DEFAULT 0;
ALTER TABLE items ADD COLUMN attendees BIGINT NOT NULL DEFAULT 1;
ALTER TABLE items ADD COLUMN receipt_sha256 TEXT NOT NULL DEFAULT '';
-- What the employee paid, such as '20 EUR', and the fingerprint with that in place of the USD
-- amount, which moves with the rate. They are '' and NULL if unknown.
ALTER TABLE items ADD COLUMN original_amount TEXT NOT NULL DEFAULT '';
ALTER TABLE items ADD COLUMN original_fingerprint TEXT;
-- The id of the rejected line that this one claims again.
ALTER TABLE items ADD COLUMN refile_of TEXT;
-- A manager rejected that line, and nothing that the rules can see has changed.
ALTER TABLE items ADD COLUMN rejected_before BIGINT NOT NULL DEFAULT 0;
-- Shared by items that may be one expense. `duplicate` is 1 once the group has a second item.
ALTER TABLE items ADD COLUMN twin_group TEXT NOT NULL DEFAULT '';
-- The number of the payment run that took it, or 0 if it was paid before there were runs.
ALTER TABLE items ADD COLUMN run BIGINT;

UPDATE items SET twin_group = fingerprint;

-- Nothing recorded whether these were paid, so a manager must say.
UPDATE items SET status = 'held' WHERE status = 'approved';
UPDATE tallies SET status = 'held' WHERE status = 'approved';
ALTER TABLE tallies RENAME TO item_counts;

DROP INDEX items_by_decision;
DROP INDEX items_by_duplicate;
CREATE INDEX items_by_run ON items (status, run, amount_cents);
CREATE INDEX items_by_duplicate ON items (duplicate, status);
CREATE INDEX items_by_twin_group ON items (twin_group, status);
CREATE INDEX items_by_line ON items (line_id);
CREATE INDEX items_by_report ON items (report_id);
CREATE INDEX items_by_original ON items (refile_of) WHERE refile_of IS NOT NULL;
CREATE INDEX items_by_receipt ON items (receipt_sha256);
CREATE INDEX items_by_original_fingerprint ON items (original_fingerprint)
    WHERE original_fingerprint IS NOT NULL;
CREATE INDEX items_of_unknown_currency ON items (employee_sub, date)
    WHERE original_fingerprint IS NULL;

CREATE TABLE payment_runs (
    number BIGINT PRIMARY KEY,
    -- Random. After a restore, a new run can have the number of one that was lost.
    id TEXT NOT NULL UNIQUE,
    stage TEXT NOT NULL,
    approved_by TEXT NOT NULL,
    approved_ms BIGINT NOT NULL,
    item_count BIGINT NOT NULL,
    total_cents BIGINT NOT NULL
);

-- A run's rows as JSON, in parts that each fit an event. They are never updated.
CREATE TABLE payment_run_parts (
    run_id TEXT NOT NULL,
    part BIGINT NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (run_id, part)
);
