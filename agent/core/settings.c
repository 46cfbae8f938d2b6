#include "agent/core/settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "include/protect.h"
#include "include/timeout.h"

static THREAD_LOCAL char *const *own_environment;

void settings_read_from(char *const *environment)
{
    own_environment = environment;
}

static const char *variable(const char *name)
{
    size_t length = strlen(name);
    for (char *const *entry = own_environment; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return own_environment ? NULL : getenv(name);
}

static const char *setting(const char *name)
{
    KEEP_ERRNO;
    const char *value = getauxval(AT_SECURE) ? NULL : variable(name);
    return value && *value ? value : NULL;
}

bool settings_disabled(void)
{
    const char *value = setting("SERIALDIAG_DISABLE");
    return (value && strcmp(value, "1") == 0) || !glibc_version();
}

bool settings_protect(void)
{
    const char *value = setting("SERIALDIAG_PROTECT");
    return value && protect_is_on(value) && !settings_disabled();
}

int64_t settings_timeout_ms(void)
{
    const char *value = setting("SERIALDIAG_TIMEOUT");
    int64_t ms = value ? timeout_parse(value) : 0;
    return ms ? ms : TIMEOUT_DEFAULT_MS;
}

enum check_level settings_check(void)
{
    const char *value = setting("SERIALDIAG_CHECK");
    enum check_level level = value ? check_level_parse(value) : CHECK_NAMES;
    return level == CHECK_UNKNOWN ? CHECK_NAMES : level;
}

bool settings_in_test(void)
{
    return variable("PYTEST_CURRENT_TEST") != NULL;
}

const char *settings_folder(void)
{
    return setting("SERIALDIAG_DIR");
}

const char *settings_reporter(void)
{
    return setting("SERIALDIAG_REPORTER");
}
