#include "tools/report/redact.h"

#include <ctype.h>

#define MASK "<masked>"

enum { MIN_SECRET_BYTES = 6, MIN_TOKEN_TAIL = 12 };

/* Each rule returns how much of the string at `at` it has dealt with, or 0. */
typedef size_t rule(const char *start, const char *at, struct text *out);

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-';
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (is_word(at[length]))
        length++;
    return length;
}

static bool starts_word(const char *start, const char *at)
{
    return at == start || !is_word(at[-1]);
}

static bool names_a_secret(const char *name, size_t length)
{
    static const char *const endings[] = {"token",       "secret",     "password",     "passwd",
                                          "api_key",     "api-key",    "apikey",       "access_key",
                                          "access-key",  "secret_key", "private_key",  "credential",
                                          "credentials", "signature",  "authorization"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && strncasecmp(name + length - size, endings[i], size) == 0)
            return true;
    }
    return false;
}

static size_t mask_home(const char *start, const char *at, struct text *out)
{
    if (*at != '/' || !starts_word(start, at))
        return 0;
    const char *home = getenv("HOME");
    size_t length = 0;
    if (home && strlen(home) > 1 && starts_with(at, home) && !is_word(at[strlen(home)]))
        length = strlen(home) - ends_with(home, "/");
    else if (starts_with(at, "/home/") && at[strlen("/home/")])
        length = strlen("/home/") + strcspn(at + strlen("/home/"), "/ \t\n'\":");
    text_append(out, length ? "~" : "");
    return length;
}

/* Only as a folder or an account: as a bare word, a name such as "test" would take half the report. */
static size_t mask_user(const char *start, const char *at, struct text *out)
{
    const char *user = at > start && at[-1] == '/' ? getenv("USER") : NULL;
    if (!user || !*user || !starts_with(at, user) || is_word(at[strlen(user)]) || at[strlen(user)] == '.')
        return 0;
    text_append(out, "<user>");
    return strlen(user);
}

static size_t mask_url_account(const char *start, const char *at, struct text *out)
{
    (void)start;
    if (!starts_with(at, "://"))
        return 0;
    const char *last = memrchr(at + 3, '@', strcspn(at + 3, "/ \t\n'\""));
    text_append(out, last ? "://" MASK : "");
    return last ? last - at : 0;
}

static size_t mask_known_token(const char *start, const char *at, struct text *out)
{
    static const char *const prefixes[] = {"hf_", "ghp_",  "gho_",  "ghs_", "ghu_", "github_pat_", "glpat-",
                                           "sk-", "xoxb-", "xoxp-", "AKIA", "ASIA", "AIza",        "eyJ"};
    for (size_t i = 0; starts_word(start, at) && i < COUNT_OF(prefixes); i++) {
        if (!starts_with(at, prefixes[i]))
            continue;
        size_t length = word_length(at);
        bool random = strcspn(at + strlen(prefixes[i]), "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") <
                      length - strlen(prefixes[i]);
        if (!random || length < strlen(prefixes[i]) + MIN_TOKEN_TAIL)
            return 0;
        while (equal(prefixes[i], "eyJ") && at[length] == '.')
            length += 1 + word_length(at + length + 1);
        text_append(out, MASK);
        return length;
    }
    return 0;
}

/* token=VALUE, "password": "VALUE", --api-key VALUE */
static size_t mask_named_value(const char *start, const char *at, struct text *out)
{
    size_t name = starts_word(start, at) ? word_length(at) : 0;
    if (!name || !names_a_secret(at, name))
        return 0;
    const char *value = at + name + strspn(at + name, "'\" ");
    if (*value == '=' || *value == ':')
        value += 1 + strspn(value + 1, " ");
    else if (*at == '-' && at[name] == ' ')
        value = at + name + 1;
    else
        return 0;
    bool quoted = *value == '\'' || *value == '"';
    size_t length = quoted ? strcspn(value + 1, (char[]){*value, '\0'}) : strcspn(value, " \t\n&,;)'\"");
    if (!length)
        return 0;
    text_append_bytes(out, at, value + quoted - at);
    text_append(out, MASK);
    return value + quoted + length - at;
}

static void replace_all(struct text *text, const char *secret)
{
    struct text result = {0};
    const char *rest = text_string(text);
    for (const char *found; (found = strstr(rest, secret)); rest = found + strlen(secret)) {
        text_append_bytes(&result, rest, found - rest);
        text_append(&result, MASK);
    }
    text_append(&result, rest);
    text_deinit(text);
    *text = result;
}

static void mask_secret_variables(struct text *text)
{
    for (char **variable = environ; *variable; variable++) {
        const char *value = strchr(*variable, '=');
        if (value && strlen(value + 1) >= MIN_SECRET_BYTES && contains(text_string(text), value + 1) &&
            names_a_secret(*variable, value - *variable))
            replace_all(text, value + 1);
    }
}

char *redact_string(const char *string)
{
    static rule *const rules[] = {mask_home, mask_user, mask_url_account, mask_known_token, mask_named_value};
    AUTO_TEXT struct text source = {0};
    text_append(&source, string);
    mask_secret_variables(&source);

    struct text out = {0};
    for (const char *at = source.data; *at;) {
        size_t taken = 0;
        for (size_t i = 0; !taken && i < COUNT_OF(rules); i++)
            taken = rules[i](source.data, at, &out);
        if (!taken)
            text_append_char(&out, *at);
        at += taken ? taken : 1;
    }
    return text_take(&out);
}

void redact(json_t *value)
{
    if (json_is_string(value)) {
        AUTO_FREE char *masked = redact_string(as_text(value));
        AUTO_JSON json_t *valid = new_text(masked);
        json_string_set(value, as_text(valid));
    }
    for_each_item(item, value)
        redact(item);
    const char *name;
    json_t *member;
    json_object_foreach(value, name, member)
        redact(member);
}
