"""The workspace, the results database and the query sandbox."""
