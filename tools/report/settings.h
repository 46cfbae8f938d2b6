/*
 * The reporter's settings, from the environment. A bad value counts as the default.
 */
#ifndef TOOLS_REPORT_SETTINGS_H
#define TOOLS_REPORT_SETTINGS_H

#include "tools/base/json.h"

/* Any variable's value; NULL if it is unset or empty. */
const char *variable(const char *name);

/* SERIALDIAG_DIR */
const char *settings_folder(void);

/* SERIALDIAG_MAX_REPORTS */
size_t settings_max_reports(void);

/* SERIALDIAG_REDACT */
bool settings_redact(void);

/* A new array with a sentence for each bad setting, the agent's included. */
json_t *settings_complaints(void);

#endif
