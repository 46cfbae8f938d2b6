/*
 * Keeps users' text from acting on whatever displays it.
 */
#ifndef TOOLS_BASE_ESCAPE_H
#define TOOLS_BASE_ESCAPE_H

#include "tools/base/text.h"

/*
 * Appends the string as one inert line for a terminal or a CI log: control characters, marks that
 * reorder text, malformed UTF-8 and the openings of CI commands are spelled out.
 */
void text_append_inert(struct text *text, const char *string);

#endif
