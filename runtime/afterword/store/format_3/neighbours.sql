-- The other checkouts in which a session has worked.
CREATE TABLE visits (session TEXT NOT NULL, folder TEXT NOT NULL, PRIMARY KEY (session, folder));

-- Each time that a project was linked to another, or unlinked. The latest whose changeset stands is what holds.
CREATE TABLE project_links (
    changeset TEXT NOT NULL, project TEXT NOT NULL, target TEXT NOT NULL, is_linked INTEGER NOT NULL
);
