/*
 * The forms in which people read a report. Each takes any report of a known schema, trusts nothing in
 * it, and keeps its text from acting on whatever displays it.
 */
#ifndef TOOLS_REPORT_RENDER_H
#define TOOLS_REPORT_RENDER_H

#include "tools/base/json.h"

/* The few lines for a terminal or a log. */
void render_summary(const json_t *report, struct text *out);

/* One more line in the summary's style. */
void render_labelled(const char *label, const char *text, struct text *out);

/* One line for each frame, innermost first, with recursion folded. */
void render_frames(const json_t *frames, struct text *out);

/* One line for each value from the root to the first culprit. */
void render_value_stack(const json_t *report, struct text *out);

/* The body of an issue. */
void render_markdown(const json_t *report, struct text *out);

#endif
