/*
 * The pickle machine's stack, and the loop that runs it.
 */
#include "tools/base/deadline.h"
#include "tools/checkpoint/pickle_machine.h"

enum { FIRST_CAPACITY = 64, STEPS_BETWEEN_CLOCKS = 4096 };

void machine_push(struct machine *machine, struct refs *refs, ref value)
{
    if (refs->count == refs->capacity) {
        machine->pickle->memory += (refs->capacity + FIRST_CAPACITY) * sizeof(ref);
        refs->capacity = refs->capacity * 2 + FIRST_CAPACITY;
        refs->items = must(reallocarray(refs->items, refs->capacity, sizeof(ref)));
    }
    refs->items[refs->count++] = value;
}

bool stack_give(struct machine *machine, ref value)
{
    machine_push(machine, &machine->stack, value);
    return true;
}

size_t stack_height(const struct machine *machine)
{
    const struct refs *marks = &machine->marks;
    return machine->stack.count - (marks->count ? marks->items[marks->count - 1] : 0);
}

bool stack_take(struct machine *machine, int wanted, struct refs *values)
{
    size_t count = wanted == SINCE_MARK ? stack_height(machine) : (size_t)wanted;
    if (wanted == SINCE_MARK ? !machine->marks.count : count > stack_height(machine))
        return false;
    machine->marks.count -= wanted == SINCE_MARK;
    machine->stack.count -= count;
    *values = (struct refs){count ? machine->stack.items + machine->stack.count : NULL, count, count};
    return true;
}

bool stack_peek(const struct machine *machine, ref *top)
{
    if (!stack_height(machine))
        return false;
    *top = machine->stack.items[machine->stack.count - 1];
    return true;
}

static bool read_operand(struct machine *machine, const struct opcode *opcode)
{
    struct cursor *cursor = machine->cursor;
    if (opcode->operand == NOTHING)
        return true;
    if (opcode->operand == LINE)
        return cursor_line(cursor, machine->text, sizeof machine->text, &machine->length);
    if (!cursor_unsigned(cursor, opcode->width, &machine->number))
        return false;
    if (opcode->operand == NUMBER)
        return true;
    machine->length = lesser(machine->number, PICKLE_TEXT_KEPT);
    return cursor_read(cursor, machine->text, machine->length) &&
           cursor_skip(cursor, machine->number - machine->length);
}

static void step(struct machine *machine)
{
    struct pickle *pickle = machine->pickle;
    uint64_t code;
    pickle->last_opcode_at = machine->cursor->at;
    if (!cursor_unsigned(machine->cursor, 1, &code) || !read_operand(machine, &pickle_opcodes[code]))
        pickle->outcome = PICKLE_CUT;
    else if (!pickle_opcodes[code].run || !pickle_opcodes[code].run(machine, pickle_opcodes[code].parameter))
        pickle->outcome = PICKLE_MALFORMED;
    else if (pickle->memory > LIMIT_PICKLE_MEMORY)
        pickle->outcome = PICKLE_TOO_LARGE;
    else
        pickle->used[code] = true;
}

void pickle_init(struct pickle *pickle, struct cursor *cursor)
{
    *pickle = (struct pickle){0};
    while (pickle->count < FIRST_FREE_REF)
        pickle_new(pickle, NODE_ATOM);
    struct machine machine = {.pickle = pickle, .cursor = cursor};
    for (size_t steps = 1; !machine.stopped && !pickle->outcome; steps++) {
        step(&machine);
        /* A long line that the deadline interrupts looks like a cut. */
        if ((pickle->outcome == PICKLE_CUT || steps % STEPS_BETWEEN_CLOCKS == 0) && deadline_passed())
            pickle->outcome = PICKLE_OUT_OF_TIME;
    }
    if (!machine.stopped && machine.stack.count)
        pickle->root = machine.stack.items[0];
    free(machine.stack.items);
    free(machine.marks.items);
    free(machine.memo.items);
}
