#include "tools/base/version.h"

#include <ctype.h>
#include <stdlib.h>

int version_parse(const char *text)
{
    char *end;
    if (!isdigit((unsigned char)*text))
        return 0;
    long major = strtol(text, &end, 10);
    if (*end != '.' || !isdigit((unsigned char)end[1]))
        return 0;
    long minor = strtol(end + 1, &end, 10);
    return major < 1000 && minor < 1000 ? VERSION(major, minor) : 0;
}
