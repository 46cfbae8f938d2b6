/*
 * A last word before the process aborts. libtorch often turns an error into std::terminate().
 */
#ifndef AGENT_SIGNALS_ABORT_H
#define AGENT_SIGNALS_ABORT_H

/* From now on, SIGABRT runs `last_words` on the aborting thread, and then takes its former course. */
void abort_watch(void (*last_words)(void));

#endif
