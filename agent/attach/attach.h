/*
 * Makes an agent that was opened into a running process (include/attachment.h) work as a preloaded one.
 *
 * It is opened RTLD_GLOBAL, so later libraries find most of its hooks by themselves. The calls that are
 * bound already, or that an earlier library wins, are redirected in their callers' tables.
 */
#ifndef AGENT_ATTACH_ATTACH_H
#define AGENT_ATTACH_ATTACH_H

/* To be called as each library is initialized, which is under the loader's lock. */
void attach_notice_library(void);

#endif
