"""The one writer of an index: data first, then the catalogue's pointer to it."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import torch

from mirage.errors import InputError
from mirage.index import shards
from mirage.index.catalogue import Catalogue, explained, is_index
from mirage.index.files import FileRecord
from mirage.index.lock import LOCK_NAME, locked
from mirage.index.shards import SHARDS_FOLDER, DamagedShard, MappedShard, Shard
from mirage.media.folders import CATALOGUE_NAME

COMMIT_SECONDS = 5.0  # a kill loses this much work, and the batch in hand
_DRAFT_NAME = CATALOGUE_NAME + ".new"
_COMMITS_PER_MERGE = 32


@contextmanager
def open_writer(folder: Path, fingerprint: str, *, wait: bool = False) -> Iterator[Writer]:
    """Lock the index at ``folder``, creating it with ``fingerprint`` if there is none."""
    with explained(folder):
        _check_ours(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder, wait=wait):
            if not is_index(folder):
                Catalogue.create(folder / _DRAFT_NAME, fingerprint)
                os.replace(folder / _DRAFT_NAME, folder / CATALOGUE_NAME)
            (folder / SHARDS_FOLDER).mkdir(exist_ok=True)
            shards.sync_folder(folder)
            with closing(Catalogue(folder)) as catalogue:
                writer = Writer(catalogue)
                writer.sweep()
                yield writer


def _check_ours(folder: Path) -> None:
    if is_index(folder) or not folder.exists():
        return
    if not folder.is_dir() or {name for name in os.listdir(folder) if name[0] != "."} - {LOCK_NAME, _DRAFT_NAME}:
        raise InputError(f"{folder} already holds something that is not an index. Give a new or empty folder.")


class Writer:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self._folder = catalogue.folder
        self._contents: dict[bytes, tuple[torch.Tensor, datetime | None]] = {}
        self._files: list[FileRecord] = []
        self._committed_at = time.monotonic()
        self._commits = 0

    def has_content(self, sha256: bytes) -> bool:
        query = "SELECT 1 FROM contents WHERE sha256 = ?"
        return sha256 in self._contents or bool(self.catalogue.db.execute(query, [sha256]).fetchall())

    def add_content(self, sha256: bytes, tokens: torch.Tensor, taken: datetime | None) -> None:
        self._contents[sha256] = tokens, taken

    def add_file(self, record: FileRecord) -> None:
        self._files.append(record)
        if len(self._contents) >= shards.MAX_ROWS or time.monotonic() - self._committed_at >= COMMIT_SECONDS:
            self.commit()

    def put_files(self, records: list[FileRecord]) -> None:
        """Within a transaction."""
        self.catalogue.db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", records)

    def commit(self) -> None:
        contents, files, self._contents, self._files = self._contents, self._files, {}, []
        shard = self._write([tokens for tokens, _ in contents.values()]) if contents else None
        with self.catalogue.transaction() as db:
            if shard:
                db.execute("INSERT INTO shards VALUES (?, ?, ?, ?)", shard)
                rows = [
                    (sha256, shard.id, row, taken and taken.isoformat())
                    for row, (sha256, (_, taken)) in enumerate(contents.items())
                ]
                db.executemany("INSERT INTO contents VALUES (?, ?, ?, ?)", rows)
            self.put_files(files)
        self._commits += 1
        if self._commits % _COMMITS_PER_MERGE == 0:
            self.compact()
        self._committed_at = time.monotonic()

    def clear(self, fingerprint: str) -> None:
        with self.catalogue.transaction() as db:
            for table in ("files", "contents", "shards", "skipped"):
                db.execute(f"DELETE FROM {table}")
            self.catalogue.set("fingerprint", fingerprint)
        self.sweep()

    def drop_damaged(self) -> int:
        """Forget the shards that fail their checks, so that their images are encoded again. Returns how many."""
        damaged = []
        for shard in self._shards():
            try:
                MappedShard(self._folder, shard)()
            except DamagedShard:
                damaged.append([shard.id])
        with self.catalogue.transaction() as db:
            db.executemany("DELETE FROM files WHERE sha256 IN (SELECT sha256 FROM contents WHERE shard = ?)", damaged)
            db.executemany("DELETE FROM contents WHERE shard = ?", damaged)
            db.executemany("DELETE FROM shards WHERE id = ?", damaged)
        return len(damaged)

    def compact(self) -> None:
        """Rewrite the shards that hold removed images, and merge the small ones that frequent commits leave."""
        live = dict(self.catalogue.db.execute("SELECT shard, count(*) FROM contents GROUP BY shard"))
        groups: list[list[Shard]] = []
        room = 0
        for shard in self._shards():
            rows = live.get(shard.id, 0)
            if rows == shard.rows and rows > shards.MAX_ROWS // 2:
                continue
            if rows > room or not groups:
                groups.append([])
                room = shards.MAX_ROWS
            groups[-1].append(shard)
            room -= rows
        for group in groups:
            if len(group) > 1 or live.get(group[0].id, 0) < group[0].rows:
                try:
                    self._merge(group)
                except OSError as error:
                    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                        raise
                    return  # the index is whole without it, and a later run may have room
                self.sweep()  # at once, so that compacting needs room for only one more shard

    def sweep(self) -> None:
        """Delete the shards that the catalogue does not name."""
        named = {shard.file(self._folder) for shard in self._shards()}
        for file in set((self._folder / SHARDS_FOLDER).glob("*.safetensors")) - named:
            with suppress(PermissionError):  # Windows refuses while a reader has it mapped; a later run will do it
                file.unlink()

    def _merge(self, group: list[Shard]) -> None:
        hashes: list[bytes] = []
        tokens: list[torch.Tensor] = []
        for shard in group:
            stored = MappedShard(self._folder, shard)()
            query = "SELECT sha256, row FROM contents WHERE shard = ? ORDER BY row"
            for sha256, row in self.catalogue.db.execute(query, [shard.id]).fetchall():
                hashes.append(sha256)
                tokens.append(stored[row])
        merged = self._write(tokens) if tokens else None
        with self.catalogue.transaction() as db:
            if merged:
                db.execute("INSERT INTO shards VALUES (?, ?, ?, ?)", merged)
                moves = [(merged.id, row, sha256) for row, sha256 in enumerate(hashes)]
                db.executemany("UPDATE contents SET shard = ?, row = ? WHERE sha256 = ?", moves)
            db.executemany("DELETE FROM shards WHERE id = ?", [[shard.id] for shard in group])

    def _write(self, tokens: Iterable[torch.Tensor]) -> Shard:
        try:
            return shards.write_shard(self._folder, torch.stack(list(tokens)))
        except OSError:
            self.sweep()  # a disk that is full needs the space back
            raise

    def _shards(self) -> list[Shard]:
        return [Shard(*row) for row in self.catalogue.db.execute("SELECT * FROM shards ORDER BY rows DESC, id")]
