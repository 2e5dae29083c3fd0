"""The one writer of an index: data first, then the catalogue's pointer to it."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import torch

from mirage.backbones import packing
from mirage.errors import InputError
from mirage.index import shards
from mirage.index.catalogue import (
    SHARDS_FOLDER,
    Catalogue,
    NewerCatalogue,
    Shard,
    UnusableCatalogue,
    explained,
    is_index,
)
from mirage.index.compaction import Compaction
from mirage.index.facts import FactRow
from mirage.index.files import FileRecord
from mirage.index.listing import About
from mirage.index.lock import LOCK_NAME, locked
from mirage.index.manifest import Manifest, manifest_files
from mirage.index.pictures import keep_pictures, kept_picture, purge_pictures
from mirage.index.readings import READINGS_FILES, purge_readings
from mirage.index.schema import EXPECTED, FORMAT_VERSION, MANIFEST, TRANSCRIBED, UNREAD
from mirage.index.shards import Basis, DamagedShard, MappedShard
from mirage.index.transcription import Transcriber
from mirage.index.view import Index
from mirage.media.folders import CATALOGUE_NAME
from mirage.media.unreadable import UnreadableImage
from mirage.runtime import private
from mirage.runtime.console import say

COMMIT_SECONDS = 5.0  # a kill loses this much work, and the batch in hand
_DRAFT_NAME = CATALOGUE_NAME + ".new"
_COMMITS_PER_MERGE = 32


@contextmanager
def open_writer(
    folder: Path, fingerprint: str, *, pack: bool = False, wait: bool = False, mend: bool = True, rebuild: bool = False
) -> Iterator[Writer]:
    """Lock the index at ``folder``, creating it with ``fingerprint`` if there is none.

    ``mend`` starts a damaged catalogue again from the last manifest, which only a whole update makes good.
    """
    with explained(folder):
        _check_ours(folder)
        private.make_folder(folder)
        if not is_index(folder):
            private.restrict(folder)
        with locked(folder, wait=wait):
            if not is_index(folder) or _is_damaged(folder, mend=mend, rebuild=rebuild):
                _start_catalogue(folder, fingerprint)
            (folder / SHARDS_FOLDER).mkdir(folder.stat().st_mode, exist_ok=True)
            shards.sync_folder(folder)
            with closing(Catalogue(folder)) as catalogue:
                writer = Writer(catalogue, pack)
                writer.sweep()
                yield writer


def _check_ours(folder: Path) -> None:
    if is_index(folder) or not folder.exists():
        return
    ours = {LOCK_NAME, _DRAFT_NAME, *READINGS_FILES}
    if not folder.is_dir() or {name for name in os.listdir(folder) if name[0] != "."} - ours:
        raise InputError(f"{folder} already holds something that is not an index. Give a new or empty folder.")


def _is_damaged(folder: Path, *, mend: bool, rebuild: bool) -> bool:
    try:
        with explained(folder), closing(Catalogue(folder)) as catalogue:
            if catalogue.version < FORMAT_VERSION:
                Manifest.checked(catalogue)
            else:
                catalogue.verify()
            catalogue.check_writable()
    except UnusableCatalogue as error:
        if not mend or (isinstance(error, NewerCatalogue) and not rebuild):
            raise
        say(f"The catalogue of the index at {folder} cannot be used, so it is made again.")
        return True
    return False


def _start_catalogue(folder: Path, fingerprint: str) -> None:
    """From the last finished update, if there was one."""
    Catalogue.create(folder / _DRAFT_NAME, fingerprint)
    if manifest := next(filter(None, map(Manifest.read, manifest_files(folder))), None):
        manifest.restore(folder / _DRAFT_NAME)
    (folder / f"{CATALOGUE_NAME}-journal").unlink(missing_ok=True)  # it would be played back onto the new one
    os.replace(folder / _DRAFT_NAME, folder / CATALOGUE_NAME)


class Writer:
    def __init__(self, catalogue: Catalogue, pack: bool) -> None:
        self.catalogue, self._folder, self._pack = catalogue, catalogue.folder, pack
        self._contents: dict[tuple[bytes, int], tuple[torch.Tensor, About]] = {}
        self._files: list[tuple[FileRecord, FactRow, tuple[str, bytes] | None]] = []
        self._pictures: dict[bytes, bytes] = {}
        self._room = shards.MAX_ROWS
        self._committed_at = time.monotonic()
        self._commits = 0
        self.changed = catalogue.expected() is not None
        """Whether this run, or one that was stopped, has changed the index. Known after ``finish``."""
        self.dropped: set[bytes] = set()
        """The hashes of the contents that have left the index."""

    @contextmanager
    def beginning(self, expected: int, *, ocr: bool = False) -> Iterator[None]:
        """An update's first transaction. Until ``finish``, readers are told of the files and the text that it lacks."""
        if self.catalogue.version < FORMAT_VERSION:
            for path in (self._folder, *self._folder.rglob("*")):  # earlier releases left them readable by all
                with suppress(FileNotFoundError):  # a journal comes and goes
                    if not path.is_symlink():
                        private.restrict(path)
            self.catalogue.upgrade()
        with self.catalogue.transaction():
            self.catalogue.unset(MANIFEST)
            self.catalogue.expect(expected)
            if ocr:
                self.catalogue.set(UNREAD, "")
            yield

    def finish(self, *, whole: bool = True, notes: Sequence[str] = ()) -> Index:
        """Erase what has left, and bring every shard to today's format. Unless ``whole``, it stays unfinished."""
        catalogue, unused = self.catalogue, "FROM contents WHERE sha256 NOT IN (SELECT sha256 FROM files)"
        with catalogue.transaction() as db:
            self.dropped |= {sha256 for (sha256,) in db.execute(f"SELECT sha256 {unused}")}
            db.execute(f"DELETE {unused}")
            for table in ("facts", "records"):
                db.execute(f"DELETE FROM {table} WHERE path NOT IN (SELECT path FROM files)")
        self._compact(refit=True)
        with catalogue.transaction(write=False):
            manifest = Manifest.of(catalogue)
        self.changed |= Manifest.read(manifest.file(self._folder)) is None
        if self.changed:
            purge_readings(self._folder, manifest.listing)
            purge_pictures(self._folder, manifest.listing)
            catalogue.scrub()
            manifest.write(self._folder)
        if whole and catalogue.get(UNREAD) is None:
            with catalogue.transaction():
                catalogue.unset(EXPECTED)
                catalogue.set(MANIFEST, manifest.digest)
        self.sweep(manifest.digest)
        # Mapped while the lock is held, so that the view is of this run.
        return Index.from_manifest(manifest, catalogue, verified=True, notes=notes)

    def stored_parts(self, sha256: bytes) -> set[int]:
        """A file is whole once it has part 0."""
        stored = {part for (part,) in self.catalogue.db.execute("SELECT part FROM contents WHERE sha256 = ?", [sha256])}
        return stored | {0} if (sha256, 0) in self._contents else stored

    def add_content(self, sha256: bytes, tokens: torch.Tensor, about: About) -> None:
        tokens = packing.pack(tokens) if self._pack else tokens
        self._contents[sha256, about.part], self._room = (tokens, about), shards.capacity(tokens)
        if about.part:  # the file's own record may be hours away
            self._commit_if_due()

    def tokens(self, shard: int, row: int) -> torch.Tensor:
        """Of a picture that has been committed, in the form in which they are stored."""
        own = Shard(*self.catalogue.db.execute("SELECT * FROM shards WHERE id = ?", [shard]).fetchone())
        return MappedShard(self._folder, own).take(slice(row, row + 1))[0].clone()

    def has_picture(self, sha256: bytes) -> bool:
        with suppress(UnreadableImage):
            return sha256 in self._pictures or bool(kept_picture(self._folder, sha256))
        return False

    def add_picture(self, sha256: bytes, copy: bytes) -> None:
        self._pictures[sha256] = copy

    def add_file(self, file: FileRecord, facts: FactRow, record: tuple[str, bytes] | None = None) -> None:
        """``record`` is a record's fields and source."""
        self._files.append((file, facts, record))
        self._commit_if_due()

    def transcribe(self, transcriber: Transcriber | None) -> None:
        """Store the text of the pictures that it reads, each as soon as it is read. With none, no text is awaited."""
        catalogue, scope = self.catalogue, "all" if transcriber and transcriber.everything else "auto"
        through = transcriber and catalogue.get(TRANSCRIBED) not in (scope, "all") and self._read_text(transcriber)
        with catalogue.transaction():
            catalogue.unset(UNREAD)
            if through:
                catalogue.set(TRANSCRIBED, scope)

    def _read_text(self, transcriber: Transcriber) -> bool:
        """Returns False if some pictures were set aside or out of reach, and are to be read when they are back."""
        catalogue = self.catalogue
        with catalogue.transaction(write=False):
            index = Index.from_manifest(Manifest.of(catalogue), catalogue, verified=True)
        listing, rows = index.store.listing, transcriber.choose(index)
        with catalogue.transaction():
            catalogue.set(UNREAD, str(unread := len(rows)))
        for row, text in transcriber.read(index, rows):
            key = listing.sha256[index.entries[row]].tobytes(), int(listing.part[index.entries[row]])
            with catalogue.transaction() as db:
                db.execute("UPDATE contents SET text = ? WHERE sha256 = ? AND part = ?", [text, *key])
                catalogue.set(UNREAD, str(unread := unread - 1))
        return not unread and len(index) == len(listing)

    def _commit_if_due(self) -> None:
        if len(self._contents) >= self._room or time.monotonic() - self._committed_at >= COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        contents, files, self._contents, self._files = self._contents, self._files, {}, []
        keep_pictures(self._folder, self._pictures)
        self._pictures = {}
        shard = self._write(torch.stack([tokens for tokens, _ in contents.values()])) if contents else None
        with self.catalogue.transaction() as db:
            if shard:
                db.execute("INSERT INTO shards VALUES (?, ?, ?, ?, ?)", shard)
                self.catalogue.put_contents(
                    (sha256, shard.id, row, *about) for row, ((sha256, _), (_, about)) in enumerate(contents.items())
                )
            self.catalogue.put_files(file for file, _, _ in files)
            self.catalogue.put_facts((file.path, *facts) for file, facts, _ in files)
            self.catalogue.put_records((file.path, *record) for file, _, record in files if record)
        self._commits += 1
        if self._commits % _COMMITS_PER_MERGE == 0:
            self._compact(refit=False)
        self._committed_at = time.monotonic()

    def clear(self, fingerprint: str) -> None:
        with self.catalogue.transaction() as db:
            self.dropped |= {sha256 for (sha256,) in db.execute("SELECT sha256 FROM contents")}
            for table in ("files", "contents", "shards", "skipped"):
                db.execute(f"DELETE FROM {table}")
            self.catalogue.set("fingerprint", fingerprint)
        self.sweep()

    def damaged_shards(self) -> list[Shard]:
        damaged = []
        for shard in self.catalogue.shards():
            try:
                MappedShard(self._folder, shard).take(slice(None))
            except DamagedShard:
                damaged.append(shard)
        return damaged

    def drop(self, damaged: list[Shard]) -> None:
        """Forget these, so that their images are encoded again."""
        ids = [[shard.id] for shard in damaged]
        with self.catalogue.transaction() as db:
            lost = "sha256 IN (SELECT sha256 FROM contents WHERE shard = ?)"
            db.executemany(f"DELETE FROM files WHERE {lost}", ids)
            db.executemany(f"DELETE FROM contents WHERE part = 0 AND {lost}", ids)  # so that none passes for whole
            db.executemany("DELETE FROM contents WHERE shard = ?", ids)
            db.executemany("DELETE FROM shards WHERE id = ?", ids)

    def sweep(self, manifest: str | None = None) -> None:
        """Delete the shards that the catalogue does not name, and the manifests before ``manifest`` or its own."""
        named = {shard.file(self._folder) for shard in self.catalogue.shards()}
        unnamed = set((self._folder / SHARDS_FOLDER).glob("*.safetensors")) - named
        if digest := manifest or self.catalogue.get(MANIFEST):
            unnamed |= {file for file in manifest_files(self._folder) if not file.name.endswith(digest)}
        for file in unnamed:
            with suppress(PermissionError):  # Windows refuses while a reader has it mapped; a later run will do it
                file.unlink()

    def _compact(self, *, refit: bool) -> None:
        live = dict(self.catalogue.db.execute("SELECT shard, count(*) FROM contents GROUP BY shard"))
        compaction = Compaction(self._folder, self.catalogue.shards(), live, pack=self._pack, refit=refit)
        for group in compaction.groups():
            try:
                self._merge(group, compaction)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                return  # the index is whole without it, and a later run may have room
            for shard in group:  # at once, so that compacting needs room for only one more shard
                with suppress(PermissionError):
                    shard.file(self._folder).unlink()

    def _merge(self, group: list[Shard], compaction: Compaction) -> None:
        hashes: list[tuple[bytes, int]] = []  # each with its part
        tokens: list[torch.Tensor] = []
        for shard in group:
            query = "SELECT sha256, part, row FROM contents WHERE shard = ? ORDER BY row"
            if kept := {one[:2]: one[2] for one in self.catalogue.db.execute(query, [shard.id])}:
                hashes += kept
                tokens.append(compaction.take(shard, np.fromiter(kept.values(), np.int64)))
        merged = self._write(torch.cat(tokens), compaction.basis_for(len(hashes))) if tokens else None
        with self.catalogue.transaction() as db:
            if merged:
                db.execute("INSERT INTO shards VALUES (?, ?, ?, ?, ?)", merged)
                moves = [(merged.id, row, *key) for row, key in enumerate(hashes)]
                db.executemany("UPDATE contents SET shard = ?, row = ? WHERE sha256 = ? AND part = ?", moves)
            db.executemany("DELETE FROM shards WHERE id = ?", [[shard.id] for shard in group])

    def _write(self, tokens: torch.Tensor, basis: Basis | None = None) -> Shard:
        try:
            return shards.write_shard(self._folder, tokens, basis)
        except OSError:
            self.sweep()  # a disk that is full needs the space back
            raise
