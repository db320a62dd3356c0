"""Covers a folder with a file system that keeps the spelling of names but ignores it, as macOS's does by default.

Like Windows's, it also knows `.git` as `GIT~1`. It is gone once its input closes.
"""

import os
import signal
import sys
import threading
import time
import unicodedata

os.environ["FUSE_LIBRARY_NAME"] = "fuse3"
from mfusepy import FUSE, Operations  # noqa: E402

UTIME_NOW, UTIME_OMIT = 2**30 - 1, 2**30 - 2
# Opened before the mount, so that it leads to what is covered.
COVERED = f"/proc/self/fd/{os.open(sys.argv[1], os.O_DIRECTORY)}/."


def fold(name):
    return unicodedata.normalize("NFD", name).casefold().replace("git~1", ".git")


def real(path):
    found = COVERED
    for name in filter(None, path.split("/")):
        if not os.path.lexists(f"{found}/{name}"):
            name = next((other for other in os.listdir(found) if fold(other) == fold(name)), name)
        found += f"/{name}"
    return found


def passed_on(call):
    return lambda _, path, *rest: call(real(path), *rest) or 0


class Disk(Operations):
    use_ns = True
    chmod, chown, mkdir, mknod = map(passed_on, [os.chmod, os.lchown, os.mkdir, os.mknod])
    open, readlink, rmdir, unlink = map(passed_on, [os.open, os.readlink, os.rmdir, os.unlink])

    def init(self, path):
        print("mounted", flush=True)

    def getattr(self, path, fh=None):
        found = os.fstat(fh) if fh else os.lstat(real(path))
        plain = {key: getattr(found, key) for key in ["st_ino", "st_mode", "st_nlink", "st_size", "st_uid", "st_gid"]}
        return plain | {key: getattr(found, f"{key}_ns") for key in ["st_atime", "st_ctime", "st_mtime"]}

    def readdir(self, path, fh):
        found = [(name, os.lstat(f"{real(path)}/{name}")) for name in os.listdir(real(path))]
        return [(name, {"st_ino": it.st_ino, "st_mode": it.st_mode}, 0) for name, it in found]

    def create(self, path, mode, flags):
        return os.open(real(path), flags, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def truncate(self, path, length, fh=None):
        return os.truncate(real(path), length) or 0

    def release(self, path, fh):
        return os.close(fh) or 0

    def utimens(self, path, times):
        special = {UTIME_NOW: time.time_ns(), UTIME_OMIT: os.lstat(real(path)).st_mtime_ns}
        return os.utime(real(path), ns=tuple(special.get(it, it) for it in times), follow_symlinks=False) or 0

    def symlink(self, path, target):
        return os.symlink(target, real(path)) or 0

    def rename(self, old, new):
        folder, name = new.rsplit("/", 1)
        os.rename(real(old), real(new))
        return os.rename(real(new), f"{real(folder)}/{name}") or 0


def leave_with_the_test():
    sys.stdin.read()
    os.kill(os.getpid(), signal.SIGKILL)


os.umask(0)
threading.Thread(target=leave_with_the_test, daemon=True).start()
uncached = {"entry_timeout": 0, "attr_timeout": 0}
FUSE(Disk(), sys.argv[1], foreground=True, nothreads=True, auto_unmount=True, use_ino=True, **uncached)
