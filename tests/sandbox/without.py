"""`python -m tests.sandbox.without CALLS COMMAND...` runs a command as on a kernel that lacks those system calls."""

import errno
import os
import sys

if __name__ == "__main__":
    import pyseccomp

    calls, *command = sys.argv[1:]
    rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for name in calls.split(","):
        rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), name)
    rules.load()
    os.execv(command[0], command)
