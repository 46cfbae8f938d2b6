#include "tools/report/build/settings.h"

#include "include/check.h"
#include "include/protect.h"
#include "include/timeout.h"

enum { DEFAULT_MAX_REPORTS = 1000, LARGEST_MAX_REPORTS = 1000000 };

const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool variable_is(const char *name, const char *expected)
{
    return variable(name) && equal(variable(name), expected);
}

static void add_variable(json_t *variables, const char *entry)
{
    const char *equals = strchr(entry, '=');
    if (!equals || !equals[1])
        return;
    AUTO_FREE char *name = must(strndup(entry, equals - entry));
    json_object_set_new_nocheck(variables, name, must(json_string_nocheck(equals + 1)));
}

json_t *own_variables(void)
{
    json_t *variables = new_object();
    for (char **entry = environ; entry && *entry; entry++)
        add_variable(variables, *entry);
    return variables;
}

json_t *parse_variables(const struct text *entries)
{
    json_t *variables = new_object();
    for (size_t at = 0; at < entries->length; at += strlen(entries->data + at) + 1)
        add_variable(variables, entries->data + at);
    return variables;
}

const char *settings_folder(void)
{
    const char *folder = variable("SERIALDIAG_DIR");
    return folder ? folder : DEFAULT_FOLDER;
}

const char *settings_temporary_folder(void)
{
    const char *folder = variable("TMPDIR");
    return folder ? folder : "/tmp";
}

/* 0 if the text is no count. */
static size_t parse_count(const char *text)
{
    size_t count = text && !text[strspn(text, "0123456789")] ? strtoull(text, NULL, 10) : 0;
    return count <= LARGEST_MAX_REPORTS ? count : 0;
}

size_t settings_max_reports(void)
{
    size_t count = parse_count(variable("SERIALDIAG_MAX_REPORTS"));
    return count ? count : DEFAULT_MAX_REPORTS;
}

bool settings_redact(void)
{
    return !variable_is("SERIALDIAG_REDACT", "0");
}

static bool is_timeout(const char *text)
{
    return timeout_parse(text) != 0;
}

static bool is_switch(const char *text)
{
    return equal(text, "0") || equal(text, "1");
}

static bool is_protect_switch(const char *text)
{
    return equal(text, "0") || protect_is_on(text);
}

static bool is_count(const char *text)
{
    return parse_count(text) != 0;
}

json_t *settings_complaints(void)
{
    static const struct {
        const char *name;
        bool (*is_valid)(const char *text);
        const char *expected;
        int fallback;
    } settings[] = {
        {"SERIALDIAG_TIMEOUT", is_timeout, "a number of seconds from 0.1 to 3600", TIMEOUT_DEFAULT_MS / 1000},
        {"SERIALDIAG_DISABLE", is_switch, "0 or 1", 0},
        {"SERIALDIAG_PROTECT", is_protect_switch, "0 or 1", 0},
        {"SERIALDIAG_REDACT", is_switch, "0 or 1", 1},
        {"SERIALDIAG_MAX_REPORTS", is_count, "a number from 1 to 1000000", DEFAULT_MAX_REPORTS},
    };
    json_t *complaints = new_array();
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *value = variable(settings[i].name);
        if (!value || settings[i].is_valid(value))
            continue;
        AUTO_FREE char *complaint = format_string("%s=%s is not %s; using %d", settings[i].name, value,
                                                  settings[i].expected, settings[i].fallback);
        push(complaints, new_text(complaint));
    }
    const char *check = variable("SERIALDIAG_CHECK");
    if (check && check_level_parse(check) == CHECK_UNKNOWN) {
        AUTO_FREE char *complaint =
            format_string("SERIALDIAG_CHECK=%s is not off, names or values; using names", check);
        push(complaints, new_text(complaint));
    }
    return complaints;
}
