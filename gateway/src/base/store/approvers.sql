-- What a request's approvers have said, as JSON. Such a request has '' as its session.
ALTER TABLE approvals ADD COLUMN answers TEXT NOT NULL DEFAULT '{}';

-- The roles whose holders may answer each live request.
CREATE TABLE approval_roles (
    approval TEXT NOT NULL REFERENCES approvals (id) ON DELETE CASCADE,
    role TEXT NOT NULL,
    -- 1 while some rule that names the role has no approver.
    awaited BIGINT NOT NULL,
    PRIMARY KEY (approval, role)
);
