"""Confine a worker on Linux, before it has seen any student's code. See docs/security.md."""

from __future__ import annotations

import errno
import os
import resource
import stat
import tempfile
from collections.abc import Sequence
from pathlib import Path

from labgrade.model.errors import Fault
from labgrade.sandbox.host.disk import MAX_DISK_BYTES

try:
    import py_landlock
    import pyprctl
    import pyseccomp
except (ImportError, RuntimeError) as missing:
    raise Fault(
        f"Confinement needs libseccomp and labgrade's `staff` extra ({missing}). "
        "Install libseccomp2, and run `make setup`."
    ) from missing

_SHARED_FOLDERS = "/tmp /var/tmp /dev/shm /dev/mqueue /run/lock"
# Anything else fails. So there are no new processes or sockets, no signals, tracing or System V
# IPC, and no changes to owners, modes or limits.
_SYSCALLS = """
    read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2 fsync ftruncate
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
    readlink readlinkat getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat
    rename renameat renameat2 sendto recvfrom poll ppoll select pselect6
    brk mmap munmap mremap mprotect madvise mbind get_mempolicy membarrier
    futex rseq set_robust_list sched_yield sched_getaffinity getcpu exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall pause
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage
    alarm getitimer setitimer fdatasync fadvise64 mincore msync arch_prctl getpriority
    sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max
    getgroups getresuid getresgid getpgrp
    getpid getppid gettid getuid geteuid getgid getegid getrlimit getrandom uname sysinfo
"""
_CLONE_THREAD = 0x10000
_SAFE_FCNTL = (0, 1, 2, 3, 1030)  # duplicate, and get or set close-on-exec; no locks, no SIGIO
_FIRST_USER, _USERS = 40_000, 20_000


class Confinement:
    """Prepared once, and entered by each worker."""

    def __init__(self, readable: Sequence[Path]) -> None:
        """Raise `Fault` if this machine offers no way to confine a worker."""
        self._readable = readable
        self._landlock = _has_landlock()
        public = all(map(_anyone_can_reach, [*self._readable, Path(tempfile.gettempdir())]))
        lacking = _lacking_capabilities()
        self._own_user = os.geteuid() == 0 and public and not lacking
        if os.geteuid() == 0 and lacking and not self._landlock:
            raise Fault(
                f"Students' code cannot be confined here: the container lacks {lacking}, which "
                "is needed to run it as another user. Start the container with the default "
                "capabilities."
            )
        if not (self._landlock or self._own_user):
            raise Fault(
                "Students' code cannot be confined here. Use Linux 5.13 or later with Landlock, or "
                "run as root with Python and labgrade in folders that every user can read. "
                "docs/security.md has a container recipe."
            )
        self._filter = _syscall_filter()

    def enter(self, workdir: str) -> None:
        """Confine this process for good. It can then write only under `workdir`."""
        os.umask(0o077)
        resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_DISK_BYTES, MAX_DISK_BYTES))
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        if self._landlock:
            self._restrict_files(workdir)
        if self._own_user:
            user = _user_of(os.getpid())
            os.chown(workdir, user, user)
            os.setgroups([])
            os.setresgid(user, user, user)
            os.setresuid(user, user, user)
            resource.setrlimit(resource.RLIMIT_NPROC, (64, 64))
        pyprctl.CapState().set_current()  # root without its powers, where it has to stay root
        pyprctl.set_pdeathsig(9)
        self._filter.load()

    def left_outside(self, pid: int) -> list[str]:
        """Return what a worker has made outside its folder, which only Landlock can prevent."""
        if self._landlock:
            return []
        folders = filter(os.path.isdir, {*_SHARED_FOLDERS.split(), tempfile.gettempdir()})
        entries = [entry.path for folder in folders for entry in os.scandir(folder)]
        return [path for path in entries if _owner(path) == _user_of(pid)]

    def _restrict_files(self, workdir: str) -> None:
        access = py_landlock.AccessFs
        read, write = access.READ_FILE, access.WRITE_FILE | access.TRUNCATE
        manage = access.MAKE_REG | access.MAKE_DIR | access.REMOVE_FILE | access.REMOVE_DIR
        rules = py_landlock.Landlock(strict=False)
        for path in self._readable:
            rules.add_path_rule(path, access=read | access.READ_DIR if path.is_dir() else read)
        rules.add_path_rule(os.devnull, access=read | write)
        rules.add_path_rule(workdir, access=read | access.READ_DIR | write | manage)
        rules.apply()


def _lacking_capabilities() -> str:
    """Name those that root needs to start a worker as another user, stop it and clean up."""
    cap = pyprctl.Cap
    needed = (cap.SETUID, cap.SETGID, cap.CHOWN, cap.KILL, cap.DAC_OVERRIDE, cap.FOWNER)
    held = pyprctl.CapState.get_current().effective
    return ", ".join(f"CAP_{each.name}" for each in needed if each not in held)


def _has_landlock() -> bool:
    if os.environ.get("LABGRADE_LANDLOCK") == "off":
        return False
    try:
        return py_landlock.get_abi_version() >= 1
    except (py_landlock.LandlockError, OSError):
        return False


def _anyone_can_reach(path: Path) -> bool:
    searchable = all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)
    return searchable and bool(path.stat().st_mode & stat.S_IROTH)


def _syscall_filter() -> pyseccomp.SyscallFilter:
    allow, arg = pyseccomp.ALLOW, pyseccomp.Arg
    rules = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))
    for name in filter(_exists, _SYSCALLS.split()):
        rules.add_rule(allow, name)
    rules.add_rule(allow, "clone", arg(0, pyseccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
    rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "clone3")  # so that libc falls back on clone
    rules.add_rule(pyseccomp.ERRNO(errno.ENOTTY), "ioctl")
    rules.add_rule(allow, "sched_setaffinity", arg(0, pyseccomp.EQ, 0))  # or OpenMP aborts
    rules.add_rule(allow, "prlimit64", arg(0, pyseccomp.EQ, 0), arg(2, pyseccomp.EQ, 0))
    # Before Linux 6.2, Landlock lets a file be emptied by opening it for reading with O_TRUNC.
    for name, flags in (("open", 1), ("openat", 2)):
        for mask, value in (
            (os.O_TRUNC, 0),
            (os.O_ACCMODE, os.O_WRONLY),
            (os.O_ACCMODE, os.O_RDWR),
        ):
            if _exists(name):
                rules.add_rule(allow, name, arg(flags, pyseccomp.MASKED_EQ, mask, value))
    for command in _SAFE_FCNTL:
        rules.add_rule(allow, "fcntl", arg(1, pyseccomp.EQ, command))
    return rules


def _exists(syscall: str) -> bool:
    """Arm lacks the oldest ones."""
    return bool(pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, syscall) >= 0)


def _user_of(pid: int) -> int:
    return _FIRST_USER + pid % _USERS


def _owner(path: str) -> int | None:
    try:
        return os.lstat(path).st_uid
    except OSError:
        return None
