#include "agent/python/api/catalogue.h"

const struct watched_call watched_calls[] = {
#include "include/calls.def"
};
const size_t watched_call_count = COUNT_OF(watched_calls);

static uint8_t name_hash(const char *function)
{
    return (uint8_t)hash_text(HASH_SEED, function);
}

/* Calls that succeed look frames up too, and to visit each of the large rows would miss the cache. */
static const uint8_t *row_hashes(void)
{
    static uint8_t hashes[COUNT_OF(watched_calls)];
    static _Atomic bool is_filled;
    if (!is_filled) {
        for_each_call(call)
            hashes[call - watched_calls] = name_hash(call->function);
        is_filled = true;
    }
    return hashes;
}

bool may_be_call(const char *function)
{
    return memchr(row_hashes(), name_hash(function), watched_call_count) != NULL;
}

const struct watched_call *call_of(const struct frame *frame, enum watch watch)
{
    const uint8_t *hashes = row_hashes(), *end = hashes + watched_call_count;
    uint8_t hash = name_hash(frame->function);
    for (const uint8_t *at = hashes; (at = memchr(at, hash, end - at)); at++) {
        const struct watched_call *call = &watched_calls[at - hashes];
        if (call->watches & watch && call_has_name(call, frame->module, frame->function) &&
            call_has_form(call, frame_first_parameter(frame)))
            return call;
    }
    return NULL;
}

int innermost_call(const struct stack *stack, enum watch watch)
{
    for (int i = 0; i < stack->count; i++)
        if (call_of(&stack->frames[i], watch))
            return i;
    return -1;
}

int outermost_call(const struct stack *stack, enum watch watch)
{
    int i = stack->count - 1;
    while (i >= 0 && !call_of(&stack->frames[i], watch))
        i--;
    return i;
}

const struct watched_call *call_find(const struct stack *stack, int start, enum watch watch, int *entry)
{
    const struct watched_call *chosen = NULL;
    *entry = -1;
    for (int i = start; i < stack->count && !(chosen && frame_is_user(&stack->frames[i])); i++) {
        const struct watched_call *call = call_of(&stack->frames[i], watch);
        if (call_outranks(call, chosen)) {
            chosen = call;
            *entry = i;
        }
    }
    return chosen;
}

const char *call_parameter(const struct watched_call *call, enum role role, const struct frame *frame)
{
    const struct parameter *parameter = &call->parameters[role];
    if (!parameter->position)
        return parameter->name;
    OWNED PyObject *names = code_variables(frame->code);
    for (ssize_t i = 0; i < item_count(names); i++)
        if (same_text(text_of(item_at(names, i)), parameter->name))
            return parameter->name;
    OWNED PyObject *count = PyObject_GetAttrString(frame->code, "co_argcount");
    PyErr_Clear();
    return parameter->position <= int_of(count, 0) ? text_of(item_at(names, parameter->position - 1)) : "";
}

PyObject *call_unwrap_ranks(PyObject *exception)
{
    PyObject *failures = item_at(builtin_member(exception, "args"), 1), *rank, *failure;
    ssize_t at = 0;
    if (!is_kind(failures, TYPE_DICT) || !PyDict_Next(failures, &at, &rank, &failure) ||
        !is_kind(item_at(failure, 0), TYPE_EXCEPTION))
        return NULL;
    for_each_call(call)
        if (call->unwrapping == UNWRAP_RANKS && in_package(class_module(type_of(exception)), call->package))
            return item_at(failure, 0);
    return NULL;
}

bool call_holds_for_ranks(PyObject *frame)
{
    if (!frame)
        return false;
    struct frame catcher;
    frame_read(frame, &catcher);
    for_each_call(call)
        if (call->unwrapping == UNWRAP_RANKS && in_package(catcher.module, call->package))
            return true;
    return false;
}
