"""A submission that comes as a ZIP file."""

import lzma
import shutil
import tempfile
import weakref
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fundusforge.errors import InputError

MAX_MEMBERS, MAX_UNPACKED_BYTES = 1_000_000, 2**35
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, ValueError)


class Unpacked:
    """A ZIP file's content in a temporary folder, which lasts as long as this object does."""

    def __init__(self, archive: Path) -> None:
        temporary = Path(tempfile.mkdtemp(prefix="fundusforge-"))
        weakref.finalize(self, shutil.rmtree, temporary, ignore_errors=True)
        self.archive, self.folder = archive, temporary / (archive.stem.strip(".") or "zip")
        self.folder.mkdir()
        try:
            with zipfile.ZipFile(archive) as opened:
                self._unpack(opened)
        except InputError:
            raise
        except (*_DAMAGE, OSError) as error:
            raise InputError(self.named(f"{archive}: cannot be unpacked: {error}")) from error

    def named(self, message: str) -> str:
        """A message with the archive's path in place of the temporary one."""
        return message.replace(str(self.folder), str(self.archive))

    def _unpack(self, opened: zipfile.ZipFile) -> None:
        members = [member for member in opened.infolist() if not member.filename.endswith(("/", "\\"))]
        limit = min(MAX_UNPACKED_BYTES, shutil.disk_usage(self.folder).free // 2)
        if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > limit:
            raise InputError(f"{self.archive}: unpacks to more than {MAX_MEMBERS:,} files or {limit:,} bytes")
        for member in members:
            name = PurePosixPath(member.filename.replace("\\", "/"))  # as some Windows programs write it
            if name.is_absolute() or ".." in name.parts or any(Path(part).drive for part in name.parts):
                raise InputError(f"{self.archive}: {member.filename!r} would lie outside the archive")
            if member.flag_bits & 1:
                raise InputError(f"{self.archive}: needs a password; send it without one")
            target = self.folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as file:
                with suppress(*_DAMAGE), opened.open(member) as packed:
                    shutil.copyfileobj(packed, file)
                    continue
                file.truncate(0)  # A damaged member then fails as any unreadable file does, by its name.
