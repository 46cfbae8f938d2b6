#include "agent/core/interpreter.h"

static const struct interpreter *_Atomic current;

void interpreter_register(const struct interpreter *interpreter)
{
    current = interpreter;
}

const struct interpreter *interpreter_current(void)
{
    return current;
}
