/*
 * The facts of a fatal signal (include/capture.h), under `crash`. Addresses are the host's.
 *
 * The agent decides only that the process is going to die. Whether that has to do with serialization
 * shows in the frames, so the reporter decides it, and answers with one of the two verdicts below.
 *
 *   signal, code, address   as in siginfo_t
 *   sender                  the pid that sent the signal, if it was no fault
 *   overflow                the address is at the end of the thread's stack
 *   frames_only             the failure is known already, and lacks only its Python frames
 *   pickle{function, object, file}   the innermost call of _pickle that is under way
 *   libtorch{module, value, calls[], calls_overflowed, output_path, input_path}
 *                           the thread's records (agent/libtorch/thread.h), which may be stale;
 *                           the paths are addresses too
 *   mapped[]                {path, inode, size, changed_ns}: the files that PyTorch mapped, as they were
 */
#ifndef SERIALDIAG_CRASH_H
#define SERIALDIAG_CRASH_H

/* The name of a fact whose value is true. A text cannot forge it, since its quotes would be escaped. */
#define CRASH_RELATED "crash_is_related"
#define CRASH_UNRELATED "crash_is_unrelated"

#endif
