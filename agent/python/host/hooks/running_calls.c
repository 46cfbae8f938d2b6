#include "agent/python/host/hooks/running_calls.h"

#include <unistd.h>

#include "agent/core/fixed_string.h"
#include "agent/python/common/input.h"
#include "agent/python/host/failure/reentry.h"
#include "agent/python/operation.h"

enum { CALL_CAPACITY = 32, OLD_FRAME_LOCALS = 5 };

static struct running_call calls[CALL_CAPACITY];
/* Slots from here on have never been used, and their pages stay untouched. */
static _Atomic int used;
static struct lock lock;

#define for_each_running_call(call) for (struct running_call *call = calls; call < calls + used; call++)

static long instruction_of(PyObject *frame)
{
    if (frame && PyFrame_GetLasti)
        return PyFrame_GetLasti(frame);
    OWNED PyObject *offset = frame ? PyObject_GetAttrString(frame, "f_lasti") : NULL;
    PyErr_Clear();
    return int_of(offset, -1);
}

/* The caller is running again, and has not yet moved on. */
static bool has_just_returned(const struct running_call *call)
{
    PyObject *running = PyEval_GetFrame();
    /* 3.11.0 releases a frame before it takes it off the stack, and makes a new object for it here. */
    if (python.minor == 11 && running && running != call->caller && running != call->frame)
        running = frame_caller(running);
    return call->thread == current_thread() && running == call->caller &&
           instruction_of(running) == call->caller_instruction;
}

static void end(struct running_call *call, bool returned)
{
    call->marker = NULL;
    operations_call_ends(call, returned);
    call->owner = 0;
}

static void on_frame_released(PyObject *marker)
{
    KEEP_ERRNO;
    struct running_call *call = PyCapsule_GetPointer(marker, NULL);
    if (call->marker == marker && call->owner == getpid())
        end(call, Py_IsInitialized() && !PyErr_Occurred() && has_just_returned(call));
}

/* Stands in a frame's `f_trace`, and passes events on to the program's own tracer, if that was there. */
static PyObject *forward_event(PyObject *held, void *arguments, void *b, void *c, void *d)
{
    (void)b, (void)c, (void)d;
    PyObject *tracer = dict_item(held, "tracer");
    if (tracer != Py_None) {
        OWNED PyObject *next = PyObject_CallObject(tracer, arguments);
        if (!next || (next != Py_None && PyDict_SetItemString(held, "tracer", next) != 0))
            return NULL;
    }
    Py_IncRef(Py_None);
    return Py_None;
}

static bool mark_as_tracer(PyObject *frame, PyObject *marker)
{
    static struct py_method_def forwarder = {"serialdiag", forward_event, METH_VARARGS, NULL};
    OWNED PyObject *tracer = PyObject_GetAttrString(frame, "f_trace");
    OWNED PyObject *held = tracer ? Py_BuildValue("{sOsO}", "tracer", tracer, "marker", marker) : NULL;
    OWNED PyObject *function = held ? PyCFunction_NewEx(&forwarder, held, NULL) : NULL;
    return function && PyObject_SetAttrString(frame, "f_trace", function) == 0;
}

/*
 * Before 3.10, a frame that has an `f_trace` reports a wrong line. There the marker is an attribute of the
 * mapping that locals() fills, which a frame normally makes only on demand.
 */
static bool mark_in_locals(PyObject *frame, PyObject *marker)
{
    void **slot = object_word(frame, OLD_FRAME_LOCALS);
    PyObject *mapping = PyObject_CallObject(PyODict_Type, NULL);
    if (!mapping || PyObject_SetAttrString(mapping, "marker", marker) != 0) {
        Py_DecRef(mapping);
        return false;
    }
    PyObject *before = *slot;
    if (before)
        Py_DecRef(PyObject_CallMethod(mapping, "update", "(O)", before));
    *slot = mapping;
    Py_DecRef(before);
    return true;
}

static struct running_call *claim_slot(void)
{
    if (!lock_acquire(&lock))
        return NULL;
    int process = getpid(), index = 0;
    while (index < used && calls[index].owner == process)
        index++;
    struct running_call *call = index < CALL_CAPACITY ? &calls[index] : NULL;
    if (call) {
        call->owner = process;
        call->thread = current_thread();
        call->marker = NULL;
        used = index < used ? used : index + 1;
    }
    lock_release(&lock);
    return call;
}

static void begin(const struct frame *frame, const struct watched_call *row)
{
    struct running_call *call = claim_slot();
    if (!call)
        return;
    enum role role = call_takes(row, ROLE_FILE) ? ROLE_FILE : ROLE_FOLDER;
    *call->path = '\0';
    string_add(call->path, sizeof call->path,
               known_path(frame_local(frame, call_parameter(row, role, frame))));
    call->row = row;
    call->frame = frame->object;
    call->caller = frame_caller(frame->object);
    call->caller_instruction = instruction_of(frame_caller(frame->object));
    OWNED PyObject *marker = PyCapsule_New(call, NULL, on_frame_released);
    if (marker && (python.minor >= 10 ? mark_as_tracer : mark_in_locals)(frame->object, marker)) {
        call->marker = marker;
        operations_call_begins(call);
    } else {
        call->owner = 0;
    }
    PyErr_Clear();
}

static bool is_known(const PyObject *frame)
{
    for_each_running_call(call)
        if (call->marker && call->frame == frame)
            return true;
    return false;
}

static void end_failed_calls(void)
{
    for_each_running_call(call)
        if (call->marker && call->thread == current_thread() && call->owner == getpid() &&
            !frame_is_running(call->frame))
            end(call, false);
}

static const struct watched_call *save_of(const struct frame *frame)
{
    const struct watched_call *row = call_of(frame, WATCH_WRITE | WATCH_SAVE | WATCH_RANKS);
    return row && same_text(row->operation, "save") ? row : NULL;
}

/* Such a save can lose no file, and pickling makes one for every tensor. */
static bool saves_to_memory(const struct frame *frame, const struct watched_call *row)
{
    return same_text(type_name(frame_local(frame, call_parameter(row, ROLE_FILE, frame))), "BytesIO");
}

/* It writes each tensor with a torch.save of its own, which is not worth telling of. */
static bool is_in_distributed_save(void)
{
    for_each_running_call(call)
        if (call->marker && call->row->watches & WATCH_RANKS && frame_is_running(call->frame))
            return true;
    return false;
}

void running_calls_notice(int reach)
{
    KEEP_ERRNO;
    if (is_in_distributed_save())
        return;
    PyObject *found[FOLDER_REACH];
    int count = 0;
    struct frame frame;
    for (PyObject *at = PyEval_GetFrame(); at && reach-- && !is_known(at); at = frame_caller(at)) {
        if (!may_be_call(code_name(frame_code(at))))
            continue;
        frame_read_names(at, &frame);
        const struct watched_call *row = save_of(&frame);
        if (row && !saves_to_memory(&frame, row))
            found[count++] = at;
    }
    struct hook_scope scope;
    if (count)
        end_failed_calls();
    if (!count || !hook_scope_begin(&scope))
        return;
    while (count--) {
        frame_read(found[count], &frame);
        begin(&frame, save_of(&frame));
    }
    hook_scope_end(&scope);
}
