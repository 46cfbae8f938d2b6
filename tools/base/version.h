/*
 * Versions of PyTorch, Python and NumPy as numbers that compare.
 */
#ifndef TOOLS_BASE_VERSION_H
#define TOOLS_BASE_VERSION_H

#define VERSION(major, minor) ((major)*1000 + (minor))

/* "2.5.1+cu124" is VERSION(2, 5). 0 if the text is no version. */
int version_parse(const char *text);

#endif
