#include "agent/python/matchers.h"

#include <limits.h>

#include "agent/python/stack.h"

enum { INSTRUCTION_BYTES = 2, INSTRUCTIONS_AHEAD = 32 };

/* What an instruction does with the text. */
enum use { KEEPS, PASSES_ON, TESTS };

static enum use use_by_method(const char *name)
{
    if (same_text(name, "startswith") || same_text(name, "endswith") || same_text(name, "find"))
        return TESTS;
    return same_text(name, "lower") || same_text(name, "casefold") || same_text(name, "strip") ? PASSES_ON
                                                                                               : KEEPS;
}

static enum use use_by(const char *instruction, unsigned argument, PyObject *code)
{
    static const struct {
        const char *prefix;
        enum use use;
    } uses[] = {
        {"CONTAINS_OP", TESTS}, {"COMPARE_OP", TESTS},     {"POP_JUMP", TESTS},
        {"TO_BOOL", TESTS},     {"CACHE", PASSES_ON},      {"PRECALL", PASSES_ON},
        {"CALL", PASSES_ON},    {"LOAD_CONST", PASSES_ON}, {"LOAD_COMMON_CONSTANT", PASSES_ON},
    };
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (has_prefix(instruction, uses[i].prefix))
            return uses[i].use;
    if (!same_text(instruction, "LOAD_METHOD") && !same_text(instruction, "LOAD_ATTR"))
        return KEEPS;
    /* From 3.12 on the argument's lowest bit is a flag. */
    ssize_t index = python.minor >= 12 ? argument >> 1 : argument;
    return use_by_method(text_of(item_at(builtin_member(code, "co_names"), index)));
}

/* `"word" in str(error)` and the like. Instructions are known by name, since each release renumbers them. */
static bool goes_on_to_test(const struct frame *frame)
{
    PyObject *names = module_global("opcode", "opname");
    OWNED PyObject *position = names ? PyObject_GetAttrString(frame->object, "f_lasti") : NULL;
    OWNED PyObject *bytecode = position ? PyObject_GetAttrString(frame->code, "co_code") : NULL;
    PyErr_Clear();
    if (!is_kind(bytecode, TYPE_BYTES) || int_of(position, -1) < 0)
        return false;
    const unsigned char *bytes = (const unsigned char *)PyBytes_AsString(bytecode);
    ssize_t at = int_of(position, 0) + INSTRUCTION_BYTES;
    enum use use = PASSES_ON;
    unsigned argument = 0;
    for (int i = 0; use == PASSES_ON && i < INSTRUCTIONS_AHEAD && at + 1 < PyBytes_Size(bytecode); i++) {
        const char *instruction = text_of(item_at(names, bytes[at]));
        argument = argument << CHAR_BIT | bytes[at + 1];
        at += INSTRUCTION_BYTES;
        if (same_text(instruction, "EXTENDED_ARG"))
            continue;
        use = use_by(instruction, argument, frame->code);
        argument = 0;
    }
    return use == TESTS;
}

static bool is_test_framework(const struct frame *frame)
{
    return frame_is(frame, "unittest.case", "__exit__") || frame_is(frame, "_pytest", "match") ||
           frame_is(frame, "_pytest", "stringify_exception") ||
           frame_is(frame, "_pytest", "_stringify_exception");
}

/* It asks whether an exception has a cause, which is how the agent knows that it is about to print it. */
static bool is_printer(const struct frame *frame)
{
    return frame_is(frame, "traceback", NULL);
}

bool shown_to_a_matcher(void)
{
    PyObject *running = PyEval_GetFrame();
    if (!running)
        return false;
    struct frame frame;
    frame_read(running, &frame);
    return is_test_framework(&frame) || (!is_printer(&frame) && goes_on_to_test(&frame));
}
