/*
 * Gathers the facts of a snapshot. `snapshot.threads[]` has, for each thread:
 *
 *   id, name, state, call   `call` is the system call that it waits in, with `file` if that has one
 *   busy_ms, bytes          what it has computed, and read or written, within `snapshot.interval_ms`
 *   frames[], location      as in a report
 *   native_frames[], and what activity/activity.h states
 *
 * The facts of the thread that matters most are at the top level too, as a failure's would be.
 */
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "tools/activity/activity.h"
#include "tools/attach/attach.h"
#include "tools/attach/tracee.h"
#include "tools/base/deadline.h"
#include "tools/base/facts.h"
#include "tools/base/files.h"
#include "tools/examine/examine.h"
#include "tools/publish/publish.h"
#include "tools/report/report.h"
#include "tools/stack/symbolize.h"
#include "tools/stack/unwind.h"

enum { INTERVAL_MS = 500, MAX_LOOKS = 3, MAX_FRAME_GUESSES = 24, GUESSED_BYTES = 64 << 10 };

static const struct {
    long number;
    const char *name;
    bool takes_descriptor;
} calls[] = {
    {SYS_read, "read", true},         {SYS_pread64, "pread", true},
    {SYS_readv, "readv", true},       {SYS_write, "write", true},
    {SYS_pwrite64, "pwrite", true},   {SYS_writev, "writev", true},
    {SYS_fsync, "fsync", true},       {SYS_fdatasync, "fdatasync", true},
    {SYS_flock, "flock", true},       {SYS_fcntl, "fcntl", true},
    {SYS_ioctl, "ioctl", true},       {SYS_recvfrom, "recv", true},
    {SYS_recvmsg, "recvmsg", true},   {SYS_sendto, "send", true},
    {SYS_sendmsg, "sendmsg", true},   {SYS_connect, "connect", true},
    {SYS_accept, "accept", true},     {SYS_accept4, "accept", true},
    {SYS_close, "close", false},      {SYS_openat, "open", false},
    {SYS_rename, "rename", false},    {SYS_futex, "futex", false},
    {SYS_poll, "poll", false},        {SYS_ppoll, "poll", false},
    {SYS_select, "select", false},    {SYS_pselect6, "select", false},
    {SYS_epoll_wait, "epoll", false}, {SYS_epoll_pwait, "epoll", false},
    {SYS_nanosleep, "sleep", false},  {SYS_clock_nanosleep, "sleep", false},
    {SYS_wait4, "wait", false},       {SYS_waitid, "wait", false},
    {SYS_pause, "pause", false},      {SYS_restart_syscall, "a timed wait", false},
};

static void describe_call(struct target *target, const struct task *task, json_t *thread)
{
    if (task->state == 'R' || task->call == NO_SYSTEM_CALL)
        return;
    put_format(thread, "call", "system call %ld", task->call);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (calls[i].number != task->call)
            continue;
        put_text(thread, "call", calls[i].name);
        AUTO_FREE char *link = format_string("/proc/%d/fd/%d", target->main.id, (int)task->arguments[0]);
        AUTO_FREE char *path = calls[i].takes_descriptor ? read_link(link) : NULL;
        struct stat status;
        put_text(thread, "file", path);
        if (path && stat(link, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
            put_bool(thread, "has_peer", true);
    }
    char opened[4096];
    if (task->call == SYS_openat && host_c_string(&target->host, task->arguments[1], opened, sizeof opened))
        put_text(thread, "file", opened);
}

/* The outermost frame is where the kernel started the program or the thread. */
static bool reaches_start(const json_t *frames)
{
    size_t count = json_array_size(frames);
    return count > 3 && starts_with(base_name(get_text(json_array_get(frames, count - 2), "module")), "libc");
}

/*
 * /proc gives only the stack pointer and the address, and some functions need the frame pointer too. Its
 * value is the place on the stack where an outer one was saved, just below a return address.
 */
static json_t *unwind_guessing(struct host *host, uint64_t registers[CAPTURE_REGISTER_COUNT])
{
    json_t *best = new_array();
    unwind_stack(host, registers, 0, best);
    uint64_t at = registers[REGISTER_STACK], end = at + GUESSED_BYTES;
    for (int guesses = 0; !reaches_start(best) && guesses < MAX_FRAME_GUESSES && at < end; at += 8) {
        const struct mapping *code = host_mapping(host, host_word(host, at + 8));
        if (at % 16 != 0 || !code || !code->executable)
            continue;
        AUTO_JSON json_t *frames = new_array();
        registers[REGISTER_FRAME] = at;
        unwind_stack(host, registers, 0, frames);
        guesses++;
        if (reaches_start(frames)) {
            json_decref(best);
            best = TAKE(frames);
        }
    }
    return best;
}

static void read_thread(struct target *target, struct cpython *python, const struct task *task,
                        uint64_t registers[CAPTURE_REGISTER_COUNT], bool exact, json_t *thread)
{
    struct host *host = &target->host;
    json_t *frames = put(thread, "native_frames", exact ? new_array() : unwind_guessing(host, registers));
    if (exact)
        unwind_stack(host, registers, 0, frames);
    name_frames(frames, &(struct image_search){.live = true});
    AUTO(activity_deinit) struct activity activity;
    activity_init(&activity, host, python, task->inner_id, registers);
    activity_recognize(&activity, frames, NULL);
    activity_state(&activity, thread);
    if (activity.operation)
        activity_state_value(&activity, thread);
}

static void read_stopped_thread(struct target *target, struct cpython *python, const struct task *task,
                                json_t *thread)
{
    struct tracee tracee;
    AUTO_ERROR struct error *error = tracee_stop(&tracee, task->id);
    if (error) {
        AUTO_ERROR struct error *refusal = error->number == EPERM ? explain_refusal(target->main.id) : NULL;
        add_note(thread, NOTE_NOT_EXAMINED, "thread %d: %s", task->id, (refusal ? refusal : error)->message);
        return;
    }
    const struct user_regs_struct *r = &tracee.registers;
    uint64_t registers[CAPTURE_REGISTER_COUNT] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                                                  r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
                                                  r->r12, r->r13, r->r14, r->r15, r->rip};
    target_refresh(target);
    read_thread(target, python, task, registers, true, thread);
    tracee_release(&tracee);
}

/* It is read where it lies: stopping it could cut a write short, or never succeed. False if it has woken. */
static bool read_sleeping_thread(struct target *target, struct cpython *python, const struct task *task,
                                 json_t *thread)
{
    uint64_t registers[CAPTURE_REGISTER_COUNT] = {
        [REGISTER_STACK] = task->stack_pointer, [REGISTER_ADDRESS] = task->address};
    target_refresh(target);
    read_thread(target, python, task, registers, false, thread);
    struct task after;
    return task_read(task->id, &after) && after.stack_pointer == task->stack_pointer &&
           after.address == task->address && after.arguments[1] == task->arguments[1];
}

static json_t *look_at_thread(struct target *target, struct cpython *python, pid_t id)
{
    struct task task;
    json_t *thread = new_object();
    for (int looks = 1; task_read(id, &task); looks++) {
        json_object_clear(thread);
        put_text(thread, "name", task.name);
        put_format(thread, "state", "%c", task.state);
        describe_call(target, &task, thread);
        if (deadline_passed() || task.state == 'Z')
            break;
        if (task.state == 'R' || !task.address) {
            read_stopped_thread(target, python, &task, thread);
            break;
        }
        if (read_sleeping_thread(target, python, &task, thread))
            break;
        if (looks == MAX_LOOKS) {
            add_note(thread, NOTE_INFERRED,
                     "thread %d woke while it was read, so its frames may not fit together", id);
            break;
        }
    }
    return thread;
}

/* Called before and after the interval, it leaves the difference. */
static void count_progress(json_t *threads)
{
    for_each_item(thread, threads) {
        pid_t id = (pid_t)get_int(thread, "id");
        int64_t bytes = task_number(id, "io", "rchar:") + task_number(id, "io", "wchar:");
        put_int(thread, "bytes", bytes - get_int(thread, "bytes"));
        put_int(thread, "busy_ms", task_number(id, "schedstat", "") / 1000000 - get_int(thread, "busy_ms"));
    }
}

static void resolve_sources(const struct target *target, const json_t *frames)
{
    for_each_item(frame, frames) {
        const char *file = get_text(frame, "file");
        AUTO_FREE char *path = *file && *file != '<' ? target_path(target, file) : NULL;
        put_text(frame, "file", path);
    }
}

static void look_at_threads(struct target *target, json_t *threads, json_t *facts)
{
    struct cpython python;
    bool has_python = cpython_init(&python, &target->host);
    if (has_python)
        put_text(object_at(facts, "environment"), "python", python.version);
    for_each_item(thread, threads) {
        json_object_update_new(
            thread, look_at_thread(target, has_python ? &python : NULL, (pid_t)get_int(thread, "id")));
        resolve_sources(target, get(thread, "script_frames"));
        report_add_frames(thread, thread);
    }
    if (deadline_passed())
        add_note(facts, NOTE_LIMIT, "time ran out (--timeout), so some threads lack frames or names");
}

/* A queue's feeder pickles all the time, so a checkpoint goes before it. */
static const json_t *choose_thread(const json_t *threads)
{
    const json_t *chosen = json_array_get(threads, 0);
    for_each_item(thread, threads)
        if (has_text(thread, "api") && (!has_text(chosen, "api") || text_is(chosen, "operation", "send")))
            chosen = thread;
    return chosen;
}

static void gather_notes(const json_t *threads, json_t *notes)
{
    AUTO_JSON json_t *said = new_object();
    for_each_item(thread, threads) {
        for_each_item(note, get(thread, "notes")) {
            if (!json_object_get(said, get_text(note, "text")))
                json_array_append(notes, note);
            put_bool(said, get_text(note, "text"), true);
        }
    }
}

/* A report takes the rank from this program's environment, where it must be the target's. */
static void adopt_rank(const struct target *target)
{
    static const char *const prefixes[] = {"RANK=", "WORLD_SIZE=", "SLURM_", "OMPI_COMM_WORLD_", "PMI_"};
    AUTO_FREE char *path = format_string("/proc/%d/environ", target->main.id);
    AUTO_TEXT struct text variables = {0};
    error_destroy(read_file(path, 4 << 20, &variables));
    for (size_t at = 0; at < variables.length; at += strlen(variables.data + at) + 1) {
        char *variable = variables.data + at, *equals = strchr(variable, '=');
        for (size_t i = 0; equals && i < COUNT_OF(prefixes); i++) {
            AUTO_FREE char *name = must(strndup(variable, equals - variable));
            if (starts_with(variable, prefixes[i]))
                setenv(name, equals + 1, true);
        }
    }
}

static void state_process(struct target *target, json_t *facts)
{
    struct timeval now;
    gettimeofday(&now, NULL);
    int64_t microseconds = now.tv_sec * 1000000 + now.tv_usec;
    json_t *process = object_at(facts, "process");
    put_int(process, "pid", target->main.id);
    put_int(process, "time_us", microseconds);
    put_int(process, "nonce", microseconds);
    put_int(process, "sequence", 1);
    put_text(facts, "operation", "snapshot");
    FILE *unwanted = fopen("/dev/null", "we");
    if (unwanted) {
        examine(&target->host, facts, unwanted);
        fclose(unwanted);
    }
}

struct error *snapshot(struct target *target, struct text *out)
{
    static const char *const lifted[] = {"api", "root", "value_stack", "script_frames", "native_frames"};
    AUTO_JSON json_t *facts = new_object();
    json_t *threads = array_at(object_at(facts, "snapshot"), "threads");
    size_t count;
    AUTO_FREE pid_t *ids = task_ids(target->main.id, &count);
    for (size_t i = 0; i < count; i++)
        put_int(push(threads, new_object()), "id", ids[i]);
    adopt_rank(target);
    state_process(target, facts);
    count_progress(threads);
    sleep_microseconds(1000L * INTERVAL_MS);
    count_progress(threads);
    look_at_threads(target, threads, facts);

    const json_t *chosen = choose_thread(threads);
    if (!has_text(chosen, "state"))
        return error_create("process %d has ended", target->main.id);
    put_int(get(facts, "snapshot"), "interval_ms", INTERVAL_MS);
    put_int(get(facts, "snapshot"), "chosen", get_int(chosen, "id"));
    for (size_t i = 0; i < COUNT_OF(lifted); i++)
        put_copy(facts, lifted[i], get(chosen, lifted[i]));
    gather_notes(threads, array_at(facts, "notes"));

    AUTO_TEXT struct text answer = {0};
    publish(facts, &answer);
    const char *after_receipt = strchr(text_string(&answer), '\n');
    text_append(out, after_receipt ? after_receipt + 1 : "");
    return NULL;
}
