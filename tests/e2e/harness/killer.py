"""Usage: killer.py TALLY STEP COMMAND...

Runs a command, and kills it just before the STEP-th system call by which any of its threads changes
something. Steps count while the file TALLY exists, and their number is left there. It ends only
when all that the command started has ended, with 137 after a kill.
"""

import ctypes
import os
import signal
import struct
import sys

# On x86-64: write, pwrite, sendto, sendmsg, clone, vfork, wait4, fsync, fdatasync, ftruncate,
# rename, mkdir, rmdir, link, unlink, symlink, chmod, mknod, their variants, fallocate and clone3.
CHANGING = {1, 18, 44, 46, 56, 58, 61, 74, 75, 77, 82, 83, 84, 86, 87, 88, 90, 91, 133}
CHANGING |= {258, 259, 263, 264, 265, 266, 268, 316, 285, 435}
TRACE_ME, TO_NEXT_CALL, SET_OPTIONS, DESCRIBE_CALL = 0, 24, 0x4200, 0x420E
MARK_CALLS, FOLLOW_THREADS, TELL_OF_EXEC, KILL_WITH_TRACER = 1, 8, 0x10, 1 << 20
ADOPT_ORPHANS, ANY_CHILD, ENTRY = 36, 0x40000000, 1

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
tally, last, command = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
libc.prctl(ADOPT_ORPHANS, 1, 0, 0, 0)
if (child := os.fork()) == 0:
    os.environ["LSAN_OPTIONS"] = "detect_leaks=0"  # It needs to trace the process itself.
    libc.ptrace(TRACE_ME, 0, None, None)
    os.execvp(command[0], command)
signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
os.waitpid(child, 0)
libc.ptrace(SET_OPTIONS, child, None, MARK_CALLS | FOLLOW_THREADS | TELL_OF_EXEC | KILL_WITH_TRACER)
libc.ptrace(TO_NEXT_CALL, child, None, None)

steps, ending, call = 0, 0, ctypes.create_string_buffer(88)
while True:
    try:
        pid, status = os.waitpid(-1, ANY_CHILD)
    except ChildProcessError:
        break
    if not os.WIFSTOPPED(status):
        ending = os.waitstatus_to_exitcode(status) if pid == child else ending
        continue
    stop = os.WSTOPSIG(status)
    if stop == signal.SIGTRAP | 0x80:
        libc.ptrace(DESCRIBE_CALL, pid, len(call), call)
        moment, number = struct.unpack_from("B23xQ", call)
        if moment == ENTRY and number in CHANGING and os.path.exists(tally):
            steps += 1
            if steps == last:
                os.kill(child, signal.SIGKILL)
    is_ours = stop & 0x7F in (signal.SIGTRAP, signal.SIGSTOP)
    libc.ptrace(TO_NEXT_CALL, pid, None, 0 if is_ours else stop)
with open(tally, "w") as file:
    file.write(str(steps))
sys.exit(ending if ending >= 0 else 128 - ending)
