#include "agent/python/api/stack.h"

#include <stdlib.h>

#include "agent/python/api/cells.h"

/* Reading these through their attributes would raise audit events in the host. */
enum { TRACEBACK_NEXT = 0, TRACEBACK_FRAME = 1, TRACEBACK_INSTRUCTION = 2 };
enum { OLD_FRAME_BACK = 1, OLD_FRAME_CODE = 2, OLD_FRAME_GLOBALS = 4 };
enum { TRACEBACK_LIMIT = 1 << 20 };

static PyObject *traceback_next(PyObject *traceback)
{
    return *object_word(traceback, TRACEBACK_NEXT);
}

static int traceback_line(PyObject *traceback)
{
    OWNED PyObject *line = PyObject_GetAttrString(traceback, "tb_lineno");
    PyErr_Clear();
    return (int)int_of(line, 0);
}

static int traceback_instruction(PyObject *traceback)
{
    int instruction;
    memcpy(&instruction, object_word(traceback, TRACEBACK_INSTRUCTION), sizeof instruction);
    return instruction;
}

/* A new reference, or NULL. */
static PyObject *frame_part(PyObject *frame, PyObject *(*getter)(PyObject *), size_t old_word)
{
    if (python.minor >= 11)
        return getter(frame);
    PyObject *part = *object_word(frame, old_word);
    Py_IncRef(part);
    return part;
}

/* Every frame of every exception that is shown is read, so the member is looked up only once. */
static const char *code_text(PyObject *code, const char *name, ssize_t *offset)
{
    if (!*offset)
        *offset = member_offset(class_attribute(PyCode_Type, name));
    return text_of(*(PyObject **)((char *)code + *offset));
}

const char *code_name(PyObject *code)
{
    static ssize_t offset;
    return code_text(code, "co_name", &offset);
}

PyObject *code_variables(PyObject *code)
{
    PyObject *names =
        PyCode_GetVarnames ? PyCode_GetVarnames(code) : PyObject_GetAttrString(code, "co_varnames");
    if (!names)
        PyErr_Clear();
    return names;
}

void frame_read_names(PyObject *object, struct frame *frame)
{
    static ssize_t file_offset;
    OWNED PyObject *code = frame_part(object, PyFrame_GetCode, OLD_FRAME_CODE);
    OWNED PyObject *globals = frame_part(object, PyFrame_GetGlobals, OLD_FRAME_GLOBALS);
    *frame = (struct frame){
        .object = object,
        .code = code,
        .globals = globals,
        .module = text_of(dict_item(globals, "__name__")),
        .function = code_name(code),
        .file = code_text(code, "co_filename", &file_offset),
    };
}

void frame_read(PyObject *object, struct frame *frame)
{
    frame_read_names(object, frame);
    frame->line = PyFrame_GetLineNumber(object);
}

PyObject *frame_code(PyObject *frame)
{
    OWNED PyObject *code = frame_part(frame, PyFrame_GetCode, OLD_FRAME_CODE);
    return code;
}

PyObject *frame_caller(PyObject *frame)
{
    OWNED PyObject *caller = frame_part(frame, PyFrame_GetBack, OLD_FRAME_BACK);
    return caller;
}

bool frame_is_running(const PyObject *frame)
{
    for (PyObject *at = PyEval_GetFrame(); at; at = frame_caller(at))
        if (at == frame)
            return true;
    return false;
}

const char *running_module(void)
{
    return text_of(dict_item(PyEval_GetGlobals(), "__name__"));
}

const char *frame_first_parameter(const struct frame *frame)
{
    OWNED PyObject *names = code_variables(frame->code);
    return text_of(item_at(names, 0));
}

static void place(struct stack *stack, int index, PyObject *object)
{
    Py_IncRef(object);
    frame_read(object, &stack->frames[index]);
}

void stack_init(struct stack *stack, PyObject *traceback)
{
    stack->frames = malloc(STACK_CAPACITY * sizeof *stack->frames);
    if (traceback == Py_None || !stack->frames)
        traceback = NULL;
    size_t length = 0;
    for (PyObject *at = traceback; at && length < TRACEBACK_LIMIT; at = traceback_next(at))
        length++;
    stack->left_out = length > STACK_INNER + STACK_OUTER ? length - STACK_INNER - STACK_OUTER : 0;
    stack->count = stack->unwound = (int)(length - stack->left_out);

    int index = stack->count;
    for (size_t seen = 0; index > 0; seen++, traceback = traceback_next(traceback)) {
        if (seen >= STACK_OUTER && seen < STACK_OUTER + stack->left_out)
            continue;
        PyObject *object = *object_word(traceback, TRACEBACK_FRAME);
        Py_IncRef(object);
        frame_read_names(object, &stack->frames[--index]);
        stack->frames[index].line = traceback_line(traceback);
        stack->instruction = traceback_instruction(traceback);
    }
}

void stack_init_running(struct stack *stack)
{
    stack_init(stack, NULL);
    stack_add_running(stack);
}

void stack_deinit(struct stack *stack)
{
    while (stack->count > 0)
        Py_DecRef(stack->frames[--stack->count].object);
    free(stack->frames);
}

void stack_add_callers(struct stack *stack)
{
    while (stack->count > 0) {
        PyObject *outermost = stack->frames[stack->count - 1].object;
        OWNED PyObject *caller = frame_part(outermost, PyFrame_GetBack, OLD_FRAME_BACK);
        if (!caller)
            return;
        if (stack->count == STACK_CAPACITY) {
            stack->left_out++;
            return;
        }
        place(stack, stack->count++, caller);
    }
}

void stack_add_running(struct stack *stack)
{
    PyObject *running = PyEval_GetFrame();
    if (!running || !stack->frames)
        return;
    place(stack, stack->count++, running);
    stack_add_callers(stack);
}

/* Borrowed from the exception, or NULL. */
static PyObject *innermost_traceback(PyObject *exception)
{
    OWNED PyObject *traceback = PyException_GetTraceback(exception);
    if (!traceback || traceback == Py_None)
        return NULL;
    PyObject *last = traceback;
    for (size_t length = 0; traceback_next(last) && length < TRACEBACK_LIMIT; length++)
        last = traceback_next(last);
    return last;
}

PyObject *raising_frame(PyObject *exception, int *line)
{
    PyObject *last = innermost_traceback(exception);
    if (!last)
        return NULL;
    *line = traceback_line(last);
    return *object_word(last, TRACEBACK_FRAME);
}

PyObject *raising_instruction(PyObject *exception, int *instruction)
{
    PyObject *last = innermost_traceback(exception);
    if (!last)
        return NULL;
    *instruction = traceback_instruction(last);
    return *object_word(last, TRACEBACK_FRAME);
}

PyObject *catching_frame(PyObject *exception)
{
    OWNED PyObject *traceback = PyException_GetTraceback(exception);
    return traceback && traceback != Py_None ? *object_word(traceback, TRACEBACK_FRAME) : NULL;
}

bool frame_is(const struct frame *frame, const char *package, const char *function)
{
    return (!function || same_text(frame->function, function)) && in_package(frame->module, package);
}

int stack_innermost(const struct stack *stack, const char *package, const char *function)
{
    for (int i = 0; i < stack->count; i++)
        if (frame_is(&stack->frames[i], package, function))
            return i;
    return -1;
}

int stack_index_of(const struct stack *stack, const PyObject *object)
{
    int i = 0;
    while (i < stack->count && stack->frames[i].object != object)
        i++;
    return i;
}

bool caught_within(PyObject *exception, const struct stack *stack, int entry)
{
    int catcher = stack_index_of(stack, catching_frame(exception));
    return catcher < stack->count && catcher <= entry;
}

enum code_owner owner_of_code(const char *module, const char *file)
{
    return code_owner(module, file, text_of(module_global("os", "__file__")));
}

bool is_user_code(const char *module, const char *file)
{
    return owner_of_code(module, file) == CODE_USER;
}

bool frame_is_user(const struct frame *frame)
{
    return is_user_code(frame->module, frame->file);
}

int stack_user_frame(const struct stack *stack, int start)
{
    for (int i = start < 0 ? 0 : start; i < stack->count; i++)
        if (frame_is_user(&stack->frames[i]))
            return i;
    return -1;
}

const struct frame *stack_line(const struct stack *stack, int entry, uint64_t *key)
{
    int user = stack_user_frame(stack, entry);
    const struct frame *frame = stack->count ? &stack->frames[user < 0 ? 0 : user] : NULL;
    *key = frame ? hash_word(hash_text(HASH_SEED, frame->file), frame->line) : 0;
    return frame;
}

uint64_t stack_hash(const struct stack *stack, uint64_t hash)
{
    for (int i = 0; i < stack->count; i++)
        hash = hash_word(hash_word(hash, (uintptr_t)stack->frames[i].code), stack->frames[i].line);
    return hash;
}

static void record_place(const struct frame *frame, struct capture *capture)
{
    fact_text(capture, "function", frame->function);
    fact_text(capture, "file", frame->file);
    if (frame->line > 0)
        fact_int(capture, "line", frame->line);
    cell_record_source(frame->file, frame->line, capture);
}

void stack_record(const struct stack *stack, struct capture *capture)
{
    for (int i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        fact_item(capture, "script_frames");
        fact_text(capture, "language", "python");
        record_place(frame, capture);
        fact_text(capture, "module", *frame->module ? frame->module : NULL);
        if (frame_is_user(frame))
            fact_bool(capture, "user", true);
        fact_end(capture);
    }
    if (stack->left_out)
        fact_note(capture, NOTE_LIMIT, "the Python stack is very deep, so some of its frames are left out");
}

void frame_record_location(const struct frame *frame, struct capture *capture)
{
    fact_object(capture, "location");
    record_place(frame, capture);
    fact_end(capture);
}
