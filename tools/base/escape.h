/*
 * Keeps users' text from acting on whatever displays it.
 */
#ifndef TOOLS_BASE_ESCAPE_H
#define TOOLS_BASE_ESCAPE_H

#include "tools/base/text.h"

/*
 * Appends the string as one inert line for a terminal or a CI log: control characters, invisible marks,
 * malformed UTF-8 and the openings of CI commands are spelled out.
 */
void text_append_inert(struct text *text, const char *string);

/* The same, from at most `limit` bytes of the string. It keeps both ends, where a path says most. */
void text_append_elided(struct text *text, const char *string, size_t limit);

/* Appends inert text, which may span lines, for an XML element or attribute. */
void text_append_xml(struct text *text, const char *inert);

/* Appends the first and the last of the lines, in little more than `limit` bytes, and counts the others. */
void text_append_lines(struct text *text, const char *lines, size_t limit);

#endif
