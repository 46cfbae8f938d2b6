/*
 * The capture: all that the agent and the reporter share.
 *
 * A capture is the facts about one failure, as lines of JSON. Each line is an object, and later lines
 * add to earlier ones: arrays are appended to, objects gain members, anything else is replaced. Whoever
 * is cut off at a deadline therefore loses only the line that it was writing.
 *
 * The agent runs the reporter as a filter, `serialdiag STAGE MILLISECONDS`, with the capture on its
 * standard input:
 *
 *   examine   while the failing thread waits. Reads the host, and prints more lines for the capture.
 *   publish   once the failure is known to matter. Writes the report, and prints a receipt line,
 *             "FINGERPRINT PATH", followed by the summary for the terminal.
 *   recount   raises the counts of the reports that `repeats` names; so does publishing.
 *   verdict   after a test. Records in the reports that `verdicts[]{path, expected}` names whether the
 *             test expected them, and prints the summaries that were withheld by mistake.
 *
 * Both ends come from one build, so none of this is a public interface.
 *
 * Facts that any host may state, and that reach the report as they are:
 *
 *   operation, api, error{type, message}, root, complete, value_stack[], file{}, environment{},
 *   location{file, line, function, source}, notes[{kind, text}]
 *
 * Facts for the reporter alone:
 *
 *   host             "libtorch", "python" or "lua": who saw the failure first
 *   process          {pid, thread, agent (an address inside it), glibc, nonce, sequence, time_us}
 *   repeats[]        {path, count}: occurrences that an earlier report does not count yet
 *   registers[]      the failing thread's, in DWARF order
 *   native_frames[]  innermost first, from `registers`
 *   script_frames[]  Python's or Lua's, innermost first, in the report's form
 *   input            the file being read: {path}, {descriptor} or {address, size}, with `position`
 *   output           the file being written: {path}, {descriptor} or {memory: true}, with `errno`
 *   aborted          the process is aborting over this failure
 *
 * Each host describes its own further facts in its folder's header.
 */
#ifndef SERIALDIAG_CAPTURE_H
#define SERIALDIAG_CAPTURE_H

#define STAGE_EXAMINE "_examine"
#define STAGE_PUBLISH "_publish"
#define STAGE_RECOUNT "_recount"
#define STAGE_VERDICT "_verdict"

/* The kinds of `notes`. */
#define NOTE_INFERRED "inferred"
#define NOTE_NOT_EXAMINED "not-examined"
#define NOTE_LIMIT "limit"

enum {
    /* The reporter inherits the host's /proc/self/mem here, so it needs no right to trace the host. */
    CAPTURE_MEMORY_FD = 3,
    CAPTURE_REGISTER_COUNT = 17,
    CAPTURE_MAX_BYTES = 8 << 20,
    FINGERPRINT_LENGTH = 16,
};

#endif
