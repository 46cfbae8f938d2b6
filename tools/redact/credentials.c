/* Secrets that give themselves away: by their shape, by the name that they go under, or by the environment.
 */
#include "tools/redact/masks.h"

#define VALUE_ENDS " \t\r\n&,;)]}'\"`"

enum {
    MIN_SECRET_BYTES = 6,
    /* Unbroken runs of letters and digits: after a provider's prefix, and without one. */
    MIN_PREFIXED_RUN = 12,
    MIN_RANDOM_RUN = 32,
    MIN_RANDOM_VARIABLE = 16,
};

static const char ALPHANUMERIC[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/* Steps back over the last word of snake_case, kebab-case or camelCase, and returns its length. */
static size_t last_word(const char *name, size_t *end)
{
    while (*end && !isalpha((unsigned char)name[*end - 1]))
        --*end;
    size_t stop = *end;
    while (*end && isalpha((unsigned char)name[*end - 1])) {
        --*end;
        if (*end && isupper((unsigned char)name[*end]) && islower((unsigned char)name[*end - 1]))
            break;
    }
    return stop - *end;
}

static bool ends_in_listed(const char *word, size_t length, const char *list)
{
    for (size_t start = 0; start < length; start++)
        if (is_listed(word + start, length - start, list))
            return true;
    return false;
}

bool names_a_secret(const char *name, size_t length)
{
    size_t size = last_word(name, &length);
    const char *word = name + length;
    size_t before_size = last_word(name, &length);
    const char *before = name + length;
    if (is_listed(word, size, "token"))
        return !is_listed(before, before_size,
                          "eos bos pad unk sep cls mask start end stop next last first new special added "
                          "image video audio class dist per single num max unexpected");
    if (is_listed(word, size, "key"))
        return is_listed(before, before_size,
                         "api access secret private signing encryption license account auth app ssh client "
                         "master subscription wandb openai");
    return is_listed(word, size, "pass pwd pw pat auth dsn cookie creds authorization") ||
           (size < 32 && ends_in_listed(word, size,
                                        "password passwd passphrase secret secrets token apikey accesskey "
                                        "credential credentials"));
}

static size_t longest_run(const char *word, size_t length, const char **start)
{
    size_t longest = 0;
    for (size_t at = 0, run; at < length; at += run + 1) {
        run = strspn(word + at, ALPHANUMERIC);
        if (run > longest) {
            longest = run;
            *start = word + at;
        }
    }
    return longest;
}

/* CamelCase has runs of three to ten small letters; random text has runs of two, or no capitals at all. */
static bool reads_as_words(const char *run, size_t length)
{
    size_t small = 0, runs = 0, digits = 0;
    for (size_t i = 0; i < length; i++) {
        bool is_small = islower((unsigned char)run[i]);
        small += is_small;
        runs += is_small && (!i || !islower((unsigned char)run[i - 1]));
        digits += isdigit((unsigned char)run[i]) != 0;
    }
    return small * 10 >= runs * 27 && small <= runs * 10 && small * 2 > length && digits * 5 < length;
}

static bool has_any(const char *run, size_t length, int (*is_of_class)(int))
{
    for (size_t i = 0; i < length; i++)
        if (is_of_class((unsigned char)run[i]))
            return true;
    return false;
}

/* Hexadecimal is left alone: commits, checksums and the folders of model caches are written in it. */
static bool looks_random(const char *run, size_t length)
{
    return has_any(run, length, isupper) && has_any(run, length, islower) && has_any(run, length, isdigit) &&
           !reads_as_words(run, length);
}

static size_t token_length(const char *at, const char *also)
{
    size_t length = 0;
    while (is_name_character(at[length]) || (at[length] && strchr(also, at[length])))
        length++;
    return length;
}

static size_t provider_token_length(const char *at)
{
    static const char *const prefixes[] = {
        "hf_",         "api_org_",  "ghp_",   "gho_", "ghs_",      "ghu_",     "ghr_",
        "github_pat_", "glpat-",    "glcbt-", "sk-",  "sk_",       "rk_live_", "xoxb-",
        "xoxp-",       "xoxa-",     "AKIA",   "ASIA", "AIza",      "ya29.",    "pypi-",
        "npm_",        "dckr_pat_", "nvapi-", "gsk_", "wandb_v1_", "dapi",     "eyJ"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (*at != *prefixes[i] || !starts_with(at, prefixes[i]))
            continue;
        const char *tail = at + strlen(prefixes[i]), *run = tail;
        size_t length = token_length(tail, equal(prefixes[i], "eyJ") ? "-." : "-");
        size_t longest = longest_run(tail, length, &run);
        /* These begin ordinary names too: hf_AutoModelForCausalLM, sk_preprocessing. */
        bool is_common = strchr("hsnd", *at) != NULL;
        bool is_name = longest < 30 && (reads_as_words(run, longest) ||
                                        (!has_any(run, longest, isupper) && !has_any(run, longest, isdigit)));
        if (longest >= MIN_PREFIXED_RUN && !(is_common && is_name))
            return tail + length - at;
    }
    return 0;
}

/* The length of the secret that starts this word, or 0. */
static size_t shaped_secret_length(const char *start, const char *at)
{
    size_t length = provider_token_length(at), run = strspn(at, ALPHANUMERIC);
    if (length)
        return length;
    bool mangled = at > start && at[-1] == '_';
    if (run >= MIN_RANDOM_RUN && !mangled && looks_random(at, run))
        return run;
    bool after_bearer = at - start >= 7 && strncasecmp(at - 7, "Bearer ", 7) == 0;
    length = after_bearer ? strcspn(at, VALUE_ENDS) : 0;
    return length >= MIN_SECRET_BYTES ? length : 0;
}

/* The length of the account that follows a URL's "://", or 0. Passwords are not always escaped. */
static size_t account_length(const char *authority)
{
    size_t url = strcspn(authority, " \t\r\n'\""), host = strcspn(authority, "/ \t\r\n'\"");
    const char *colon = memchr(authority, ':', host);
    bool has_password = colon && colon + 1 + strspn(colon + 1, "0123456789") != authority + host;
    const char *last = memrchr(authority, '@', has_password ? url : host);
    return last ? last - authority : 0;
}

/* A signed URL's secret is in its query, and a webhook's in its path. Returns how much it has dealt with. */
static size_t mask_url(const char *authority, struct text *out)
{
    size_t account = account_length(authority);
    const char *rest = authority + account;
    size_t length = strcspn(rest, " \t\r\n'\"`>"), path = strcspn(rest, "?# \t\r\n'\"`>");
    /* One URL can wrap another, which then gets its own turn. */
    const char *inner = memmem(rest, path, "://", 3);
    if (inner)
        length = path = inner - rest;
    text_append(out, account ? MASK : "");
    AUTO_FREE char *place = must(strndup(rest, path));
    const char *hook = contains(place, "hook") ? strchr(place, '/') : NULL;
    if (hook && !is_file_name(place, path))
        text_printf(out, "%.*s/" MASK, (int)(hook - place), place);
    else
        mask_credentials(place, out);
    bool has_parameters =
        rest[path] == '?' ? length > path + 1 : memchr(rest + path, '=', length - path) != NULL;
    if (!has_parameters)
        return account + path;
    text_printf(out, "%c" MASK, rest[path]);
    return account + length - (strchr(":,.)", rest[length - 1]) != NULL);
}

static size_t private_key_length(const char *at)
{
    if (!starts_with(at, "-----BEGIN "))
        return 0;
    const char *end = strstr(at, "-----END "), *last = end ? strstr(end + 5, "-----") : NULL;
    return last ? (size_t)(last + 5 - at) : strlen(at);
}

void mask_credentials(const char *string, struct text *out)
{
    for (const char *at = string; *at;) {
        size_t run = strspn(at, ALPHANUMERIC);
        size_t secret = run ? shaped_secret_length(string, at) : private_key_length(at);
        if (secret) {
            text_append(out, MASK);
            at += secret;
        } else if (starts_with(at, "://")) {
            text_append(out, "://");
            at += 3 + mask_url(at + 3, out);
        } else {
            text_append_bytes(out, at, run ? run : 1);
            at += run ? run : 1;
        }
    }
}

/* Where the value of `name=value`, `"name": "value"` or `--name value` starts, or NULL. */
static const char *value_of(const char *name, size_t length)
{
    const char *at = name + length;
    if (starts_with(name, "--") && *at == ' ')
        return at + 1;
    at += *at == '\'' || *at == '"';
    at += strspn(at, " ");
    if ((*at != '=' && *at != ':') || at[1] == *at)
        return NULL;
    return at + 1 + strspn(at + 1, " ");
}

static size_t value_length(const char *value)
{
    if (*value == '\'' || *value == '"')
        return 1 + strcspn(value + 1, (char[]){*value, '\n', '\0'});
    size_t length = strcspn(value, VALUE_ENDS);
    if (is_listed(value, length, "None True False ... " MASK))
        return 0;
    if (is_listed(value, length, "Basic Bearer token") && value[length] == ' ')
        length += 1 + strcspn(value + length + 1, VALUE_ENDS);
    return length;
}

void mask_named_values(const char *string, struct text *out)
{
    for (const char *at = string; *at;) {
        size_t name = token_length(at, "-");
        const char *value = name ? value_of(at, name) : NULL;
        /* In "model.auth: Lock", what follows an attribute is its type. */
        bool is_attribute = at > string && at[-1] == '.' && at[name] == ':';
        size_t length = value && !is_attribute && names_a_secret(at, name) ? value_length(value) : 0;
        if (length) {
            text_append_bytes(out, at, value - at + (*value == '\'' || *value == '"'));
            text_append(out, MASK);
            at = value + length;
        } else {
            text_append_bytes(out, at, name ? name : 1);
            at += name ? name : 1;
        }
    }
}

void learn_secret(struct knowledge *knowledge, const char *value, size_t length)
{
    if (length >= MIN_SECRET_BYTES && !is_listed(value, length, "enabled disabled default"))
        set_add(knowledge->secrets, value, length);
}

static bool variable_is_secret(const char *name, size_t length, const char *value)
{
    /* These say where a secret is kept. */
    if (*value == '/' && (is_listed(name, length, "PWD") || access(value, F_OK) == 0))
        return false;
    size_t last = length, size = last_word(name, &last);
    if (is_listed(name + last, size, "key"))
        return true;
    for (size_t end = length; end; last_word(name, &end))
        if (names_a_secret(name, end))
            return end == length ||
                   !is_listed(name + last, size, "file path dir name type user username mode");
    size_t run = strspn(value, ALPHANUMERIC);
    return run >= MIN_RANDOM_VARIABLE && !value[run + strspn(value + run, "=")] && looks_random(value, run);
}

void learn_environment(struct knowledge *knowledge)
{
    for (char **entry = environ; *entry; entry++) {
        const char *value = strchr(*entry, '=');
        if (!value++)
            continue;
        if (variable_is_secret(*entry, value - 1 - *entry, value))
            learn_secret(knowledge, value, strlen(value));
        const char *url = strstr(value, "://");
        size_t account = url ? account_length(url + 3) : 0;
        const char *colon = account ? memchr(url + 3, ':', account) : NULL;
        if (colon)
            learn_secret(knowledge, colon + 1, url + 3 + account - colon - 1);
    }
}

void mask_known_secrets(const struct knowledge *knowledge, const char *string, struct text *out)
{
    /* Marked first, because one secret may overlap another. */
    size_t length = strlen(string);
    AUTO_FREE bool *hidden = allocate(length, sizeof *hidden);
    const char *secret;
    json_t *unused;
    json_object_foreach(knowledge->secrets, secret, unused)
        for (const char *found = string; (found = strstr(found, secret)); found += strlen(secret))
            memset(hidden + (found - string), true, strlen(secret));
    for (size_t at = 0; at < length; at++) {
        if (!hidden[at])
            text_append_char(out, string[at]);
        else if (!at || !hidden[at - 1])
            text_append(out, MASK);
    }
}
