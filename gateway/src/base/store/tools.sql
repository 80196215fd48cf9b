-- The definition of an MCP server's tool that the audit log last noted.
CREATE TABLE tool_definitions (
    app TEXT NOT NULL,
    tool TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (app, tool)
);
