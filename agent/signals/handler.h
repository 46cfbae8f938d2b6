/*
 * The handlers of the fatal signals, and their place among the host's own.
 *
 * A handler that was there before still gets every signal, with its own mask and flags. It gets it first,
 * since it may resolve the fault, unless the fault is sure to be fatal. Signal-safe.
 */
#ifndef AGENT_SIGNALS_HANDLER_H
#define AGENT_SIGNALS_HANDLER_H

/* Does nothing for a signal that is ignored, or that is the agent's already. */
void handlers_install(void);

/* From now on a fault that has no handler of the host's has none of the agent's either. */
void handlers_spare_defaults(void);

#endif
