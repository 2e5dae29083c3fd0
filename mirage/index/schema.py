"""The catalogue's tables and settings, and how each earlier format becomes the next."""

FORMAT_VERSION = 3
APPLICATION_ID = 0x4D495247  # "MIRG"
TABLES = ("settings", "shards", "contents", "files", "skipped")

# Settings
CHECKSUM = "checksum"  # of every other row
EXPECTED = "expected_files"  # stands only until an update has finished
MANIFEST = "manifest"  # then takes its place: the manifest's checksum
UNREAD = "unread"  # stands until OCR has finished: how many pictures are left, or nothing until they are counted
TRANSCRIBED = "transcribed"  # which pictures OCR has been through. New content removes it
MOUNTS = "mounts"  # as JSON, the folders at which a drive was mounted
# Before format 3, the paper's architecture ignored EXIF rotation. The hashes that are left to check; if none, all.
MAYBE_SIDEWAYS = "maybe_sideways"

# A photo is part 0 of its file. Of pages and frames, part 0 is stored last, and so shows that none is missing.
_CONTENTS = """CREATE TABLE contents (
    sha256 BLOB NOT NULL, shard INTEGER NOT NULL, row INTEGER NOT NULL, taken TEXT,
    part INTEGER NOT NULL DEFAULT 0, page INTEGER, time REAL, text TEXT, PRIMARY KEY (sha256, part)
) WITHOUT ROWID"""
_BY_SHARD = "CREATE INDEX contents_by_shard ON contents (shard)"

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
"""

MIGRATIONS = {  # by the version that each starts from
    1: (
        "ALTER TABLE shards ADD COLUMN basis INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE contents RENAME TO earlier",
        _CONTENTS,
        "INSERT INTO contents (sha256, shard, row, taken) SELECT * FROM earlier",
        "DROP TABLE earlier",
        _BY_SHARD,
    ),
    2: (
        f"INSERT OR REPLACE INTO settings VALUES ('{MAYBE_SIDEWAYS}', x'')",
        f"INSERT OR REPLACE INTO settings SELECT '{UNREAD}', x'' FROM settings WHERE name = '{EXPECTED}'",
    ),
}
