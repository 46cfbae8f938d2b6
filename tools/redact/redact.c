#include "tools/redact/redact.h"

#include "tools/redact/masks.h"
#include "tools/report/settings.h"

enum kind {
    OURS,    /* chosen by serialdiag, and read by programs */
    NAME,    /* a path, a type, a key, a file */
    SOURCE,  /* a line of the user's program */
    MESSAGE, /* written by the program or its libraries */
    PROSE,   /* our sentences, which may quote any of those */
    HOST,
};

/* One string of the value, and where it stands. */
struct site {
    enum kind kind;
    const json_t *owner;
    json_t *string;
};

struct redaction {
    struct knowledge knowledge;
    struct site *sites;
    size_t site_count;
};

static void redaction_init(struct redaction *redaction, const json_t *foreign_variables)
{
    *redaction = (struct redaction){0};
    struct knowledge *knowledge = &redaction->knowledge;
    knowledge_init(knowledge);
    AUTO_JSON json_t *own = own_variables();
    const json_t *sources[] = {own, foreign_variables};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        learn_secret_variables(knowledge, sources[i]);
        learn_people(knowledge, sources[i]);
    }
}

static void redaction_deinit(struct redaction *redaction)
{
    knowledge_deinit(&redaction->knowledge);
    free(redaction->sites);
}

static enum kind kind_of(const char *member, const char *string)
{
    static const struct {
        enum kind kind;
        const char *members;
    } kinds[] = {
        {SOURCE, "source"},
        {MESSAGE, "message"},
        {HOST, "host"},
        {NAME, "path holder step type holder_type root function module file repository_file"},
    };
    size_t length = strlen(member);
    if (!strpbrk(string, " /") &&
        is_listed(member, length, "operation id cause kind language label build_id fingerprint time run"))
        return OURS;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (is_listed(member, length, kinds[i].members))
            return kinds[i].kind;
    return strchr(string, ' ') ? PROSE : NAME;
}

/* The rules that suit any string. The caller frees the result. */
static char *mask_shapes(const struct knowledge *knowledge, enum kind kind, const char *string)
{
    AUTO_TEXT struct text without_known = {0}, without_shaped = {0}, without_named = {0};
    mask_known_secrets(knowledge, string, &without_known);
    mask_credentials(text_string(&without_known), &without_shaped);
    if (kind != SOURCE)
        mask_named_values(text_string(&without_shaped), &without_named);
    const char *rest = text_string(kind == SOURCE ? &without_shaped : &without_named);

    struct text masked = {0};
    if (kind == HOST)
        mask_host_name(knowledge, rest, &masked);
    else
        mask_people(knowledge, rest, &masked);
    return text_take(&masked);
}

/* Keys that hold users' text are renamed, and keep their order. */
static void mask_keys(const struct knowledge *knowledge, json_t *object)
{
    AUTO_JSON json_t *renamed = new_object();
    bool changed = false;
    const char *key;
    json_t *member;
    json_object_foreach(object, key, member) {
        AUTO_FREE char *masked = mask_shapes(knowledge, NAME, key);
        AUTO_FREE char *numbered = format_string("%s %zu", masked, json_object_size(renamed));
        changed |= !equal(masked, key);
        put(renamed, json_object_get(renamed, masked) ? numbered : masked, json_incref(member));
    }
    if (changed) {
        json_object_clear(object);
        json_object_update(object, renamed);
    }
}

static void gather(struct redaction *redaction, const json_t *owner, const char *member, json_t *value,
                   bool has_users_keys)
{
    if (json_is_string(value)) {
        redaction->sites = grow(redaction->sites, redaction->site_count, sizeof *redaction->sites);
        redaction->sites[redaction->site_count++] =
            (struct site){kind_of(member, as_text(value)), owner, value};
    }
    for_each_item(item, value)
        gather(redaction, owner, member, item, has_users_keys);
    if (has_users_keys)
        mask_keys(&redaction->knowledge, value);
    const char *key;
    json_t *child;
    json_object_foreach(value, key, child)
        gather(redaction, value, key, child, has_users_keys || equal(key, "details") || equal(key, "file"));
}

/* Where our sentence begins to quote an error, as in "its __getstate__ raised ValueError: ...". */
static const char *quoted_error(const char *prose)
{
    static const char *const endings[] = {"Error: ", "Exception: ", "Error(", "Exception("};
    const char *first = prose + strlen(prose);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        const char *found = strstr(prose, endings[i]);
        first = found && found < first ? found : first;
    }
    return first;
}

/* The source of PyTorch and of the standard library is public already. */
static bool is_public_code(const json_t *frame)
{
    const char *file = get_text(frame, "file");
    return get(frame, "language") && !get_bool(frame, "user") &&
           (contains(file, "-packages/torch/") ||
            (contains(file, "/lib/python3") && !contains(file, "-packages/")));
}

static void mask_sentences(struct knowledge *knowledge, enum kind kind, const char *original,
                           struct text *out)
{
    AUTO_TEXT struct text unraised = {0};
    mask_raised(knowledge, original, &unraised);
    const char *string = text_string(&unraised);
    const char *message = kind == MESSAGE ? string : quoted_error(string);
    AUTO_FREE char *prose = must(strndup(string, message - string));
    mask_quotations(knowledge, prose, out);
    AUTO_TEXT struct text without_tensors = {0};
    mask_tensor_values(message, &without_tensors);
    mask_message(knowledge, text_string(&without_tensors), out);
}

static void mask_site(struct knowledge *knowledge, const struct site *site)
{
    /* First, because a secret may hold a quote, or a word that would stay. */
    AUTO_TEXT struct text known = {0};
    mask_known_secrets(knowledge, as_text(site->string), &known);

    AUTO_TEXT struct text text = {0};
    if (site->kind == MESSAGE || site->kind == PROSE)
        mask_sentences(knowledge, site->kind, text_string(&known), &text);
    else if (site->kind == SOURCE && !is_public_code(site->owner))
        mask_source(knowledge, get_text(site->owner, "file"), text_string(&known), &text);
    else
        text_append(&text, text_string(&known));
    AUTO_FREE char *masked = mask_shapes(knowledge, site->kind, text_string(&text));
    AUTO_JSON json_t *valid = new_text(masked);
    json_string_set_nocheck(site->string, as_text(valid));
}

void redact_foreign(json_t *value, const json_t *variables)
{
    if (!settings_redact())
        return;
    AUTO(redaction_deinit) struct redaction redaction;
    redaction_init(&redaction, variables);
    mask_command(&redaction.knowledge, get(value, "command"));
    learn_raise(&redaction.knowledge, value);
    gather(&redaction, NULL, "", value, false);
    /* Each kind is judged by what those before it have taught. */
    for (enum kind kind = NAME; kind <= HOST; kind++) {
        for (struct site *site = redaction.sites; site < redaction.sites + redaction.site_count; site++) {
            if (site->kind != kind)
                continue;
            mask_site(&redaction.knowledge, site);
            if (kind == NAME)
                learn_words(redaction.knowledge.names, as_text(site->string));
        }
    }
    if (get(value, "redacted"))
        put_bool(value, "redacted", true);
}

void redact(json_t *value)
{
    redact_foreign(value, NULL);
}

void redact_saved(json_t *report)
{
    if (json_is_false(get(report, "redacted")))
        redact(report);
}

char *redact_string(const char *string)
{
    AUTO(redaction_deinit) struct redaction redaction;
    redaction_init(&redaction, NULL);
    return settings_redact() ? mask_shapes(&redaction.knowledge, PROSE, string) : must(strdup(string));
}
