"""The catalogue's tables and settings, and how each earlier format becomes the next."""

FORMAT_VERSION = 4
APPLICATION_ID = 0x4D495247  # "MIRG"
TABLES = ("settings", "shards", "contents", "files", "skipped", "facts", "records")

# Settings
CHECKSUM = "checksum"  # of every other row
EXPECTED = "expected_files"  # stands only until an update has finished
MANIFEST = "manifest"  # then takes its place: the manifest's checksum
UNREAD = "unread"  # stands until OCR has finished: how many pictures are left, or nothing until they are counted
TRANSCRIBED = "transcribed"  # which pictures OCR has been through. New content removes it
MOUNTS = "mounts"  # as JSON, the folders at which a drive was mounted
STREAMING = "streaming"  # stands while records are taken in: "all" that the index is to hold, or "some" to add
# Before format 3, the paper's architecture ignored EXIF rotation. The hashes that are left to check; if none, all.
MAYBE_SIDEWAYS = "maybe_sideways"

# A photo is part 0 of its file. Of pages and frames, part 0 is stored last, and so shows that none is missing.
_CONTENTS = """CREATE TABLE contents (
    sha256 BLOB NOT NULL, shard INTEGER NOT NULL, row INTEGER NOT NULL,
    part INTEGER NOT NULL, page INTEGER, time REAL, text TEXT, digest INTEGER, PRIMARY KEY (sha256, part)
) WITHOUT ROWID"""
_BY_SHARD = "CREATE INDEX contents_by_shard ON contents (shard)"
# Copies of a file have one content, but each has its own name and sidecars.
_FACTS = """CREATE TABLE facts (
    path BLOB PRIMARY KEY, stamp INTEGER NOT NULL, taken TEXT, north REAL, east REAL, tags TEXT
) WITHOUT ROWID"""
# In every table, a record's id as JSON stands for the path. ``source`` is its file, if it has one.
_RECORDS = "CREATE TABLE records (path BLOB PRIMARY KEY, fields TEXT NOT NULL, source BLOB NOT NULL) WITHOUT ROWID"

# A rollback journal, not WAL, which cannot be read from a read-only drive or shared over a network.
# Paths are bytes relative to the root, with "/" between parts, since file names need not be UTF-8.
SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE shards (
    id INTEGER PRIMARY KEY, rows INTEGER NOT NULL, size INTEGER NOT NULL, digest TEXT NOT NULL, basis INTEGER NOT NULL
);
{_CONTENTS};
{_BY_SHARD};
CREATE TABLE files (
    path BLOB PRIMARY KEY, position INTEGER NOT NULL, sha256 BLOB NOT NULL,
    size INTEGER NOT NULL, modified_ns INTEGER NOT NULL, changed_ns INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE skipped (position INTEGER PRIMARY KEY, path BLOB NOT NULL, reason TEXT NOT NULL);
{_FACTS};
{_RECORDS};
"""

MIGRATIONS = {  # by the version that each starts from
    1: (
        "ALTER TABLE shards ADD COLUMN basis INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE contents ADD COLUMN part INTEGER NOT NULL DEFAULT 0",
        *(f"ALTER TABLE contents ADD COLUMN {name}" for name in ("page", "time", "text")),
    ),
    2: (
        f"INSERT OR REPLACE INTO settings VALUES ('{MAYBE_SIDEWAYS}', x'')",
        f"INSERT OR REPLACE INTO settings SELECT '{UNREAD}', x'' FROM settings WHERE name = '{EXPECTED}'",
    ),
    3: (
        _FACTS,
        _RECORDS,
        "INSERT INTO facts (path, stamp, taken) SELECT path, 0, taken FROM files JOIN contents USING (sha256)"
        " WHERE part = 0",
        "ALTER TABLE contents RENAME TO earlier",
        _CONTENTS,
        "INSERT INTO contents SELECT sha256, shard, row, part, page, time, text, NULL FROM earlier",
        "DROP TABLE earlier",
        _BY_SHARD,
    ),
}
