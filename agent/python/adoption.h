/*
 * Takes over the failures of a libtorch that Python has called (core/interpreter.h), so that each gives one
 * report with both stacks.
 */
#ifndef AGENT_PYTHON_ADOPTION_H
#define AGENT_PYTHON_ADOPTION_H

/* May be repeated. */
void adoption_start(void);

#endif
