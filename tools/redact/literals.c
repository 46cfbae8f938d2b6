/* String literals and comments in source lines, and what error messages quote. */
#include "tools/redact/masks.h"

enum {
    MAX_HARMLESS_BYTES = 3,
    MAX_LITERALS = 256,
    MIN_BARE_LITERAL = 6,
    MIN_SECRET_DIGITS = 6,
    MIN_PASSWORD_BYTES = 7
};

/* What PyTorch's and Python's own calls take and their messages quote. */
static const char VOCABULARY[] =
    "cuda cuda:0 cuda:1 cuda:2 cuda:3 cuda:4 cuda:5 cuda:6 cuda:7 meta spawn fork forkserver gloo nccl utf-8 "
    "utf8 ascii latin1 latin-1 bytes strict forward main state_dict model optimizer module weights_only "
    "map_location pickle_module torch numpy tensor list dict tuple float bool none nonetype type object "
    "function method generator storage file read readline write seek true false binary filename storages not "
    "found " MASK;

/* The word before or after a quoted name that says it is one. */
static const char INTRODUCTIONS[] =
    "attribute named class type function method operator op argument parameter "
    "module submodule object global variable field name get pickle";
static const char CONCLUSIONS[] = "object objects attribute type class instance instances codec";

struct literal {
    const char *open, *text, *close, *end;
};

static size_t length_of(const struct literal *literal)
{
    return literal->close - literal->text;
}

/* A literal that is not closed runs to the end of its line. */
static struct literal read_literal(const char *open)
{
    size_t quotes = open[1] == *open && open[2] == *open ? 3 : 1;
    const char *at = open + quotes;
    while (*at && *at != '\n' && strncmp(at, open, quotes) != 0)
        at += *at == '\\' && at[1] ? 2 : 1;
    return (struct literal){open, open + quotes, at, *at == *open ? at + quotes : at};
}

static bool consists_of_names(const struct knowledge *knowledge, const struct literal *literal)
{
    for (const char *at = literal->text; at < literal->close;) {
        size_t length = name_length(at);
        if (*at & 0x80 ||
            (length && !set_has(knowledge->names, at, length) && !is_listed(at, length, VOCABULARY)))
            return false;
        at += length ? length : 1;
    }
    return true;
}

static bool is_harmless(const struct knowledge *knowledge, const struct literal *literal)
{
    size_t length = length_of(literal), query = strcspn(literal->text, "?");
    bool is_special = length > 4 && starts_with(literal->text, "__") && starts_with(literal->close - 2, "__");
    /* mask_credentials() takes a URL's query. */
    if (query > length || !memmem(literal->text, query, "://", 3))
        query = length;
    return length <= MAX_HARMLESS_BYTES + (*literal->text == '\\') || is_special ||
           is_listed(literal->text, length, VOCABULARY) || is_file_name(literal->text, query) ||
           consists_of_names(knowledge, literal);
}

static void append_literal(struct knowledge *knowledge, const struct literal *literal, bool stays,
                           struct text *out)
{
    if (stays) {
        text_append_bytes(out, literal->open, literal->end - literal->open);
        return;
    }
    if (json_object_size(knowledge->literals) < MAX_LITERALS)
        set_add(knowledge->literals, literal->text, length_of(literal));
    text_printf(out, "%.*s" MASK "%.*s", (int)(literal->text - literal->open), literal->open,
                (int)(literal->end - literal->close), literal->close);
}

/* The nearest character before `at` that is no space, or NULL. */
static const char *before(const char *start, const char *at)
{
    while (at > start && at[-1] == ' ')
        at--;
    return at > start ? at - 1 : NULL;
}

/* {"key": ...} or table["key"] */
static bool is_key(const char *start, const struct literal *literal)
{
    const char *opener = before(start, literal->open);
    if (name_length(literal->text) != length_of(literal))
        return false;
    if (*literal->end == ':')
        return !opener || *opener == '{' || *opener == ',';
    return *literal->end == ']' && opener && opener > start && *opener == '[' &&
           (is_name_character(opener[-1]) || opener[-1] == ']' || opener[-1] == ')');
}

static size_t comment_marker_length(const char *file, const char *at)
{
    if (ends_with(file, ".lua"))
        return starts_with(at, "--") || starts_with(at, "[[") || starts_with(at, "[=") ? 2 : 0;
    const char *dot = strrchr(file, '.');
    if (dot && is_listed(dot + 1, strlen(dot + 1), "c cc cpp cxx cu h hpp"))
        return starts_with(at, "//") || starts_with(at, "/*") ? 2 : 0;
    return *at == '#';
}

/* Long whole numbers may be PINs, and long fractions weights. */
static size_t secret_number_length(const char *at)
{
    size_t length = strspn(at, "0123456789.");
    return isdigit((unsigned char)*at) && length >= MIN_SECRET_DIGITS ? length : 0;
}

/* A line that closes a long string begins inside it. */
static bool may_begin_inside_string(const char *line)
{
    const char *quotes = strstr(line, "\"\"\"");
    quotes = quotes ? quotes : strstr(line, "'''");
    return quotes && read_literal(quotes).end == read_literal(quotes).close;
}

void mask_source(struct knowledge *knowledge, const char *file, const char *line, struct text *out)
{
    if (may_begin_inside_string(line)) {
        text_append(out, MASK);
        return;
    }
    for (const char *at = line; *at;) {
        size_t marker = comment_marker_length(file, at), number = secret_number_length(at);
        size_t length = name_length(at);
        if (marker) {
            text_printf(out, "%.*s ...", (int)marker, at);
            return;
        }
        if (*at == '\'' || *at == '"') {
            struct literal literal = read_literal(at);
            append_literal(knowledge, &literal, is_harmless(knowledge, &literal) || is_key(line, &literal),
                           out);
            at = literal.end;
        } else if (number) {
            text_append(out, MASK);
            at += number;
        } else {
            text_append_bytes(out, at, length ? length : 1);
            at += length ? length : 1;
        }
    }
}

/* Not the apostrophe of "can't", but the quote of b'...'. */
static bool opens_quotation(const char *start, const char *at)
{
    if (*at != '\'' && *at != '"')
        return false;
    const char *word = at;
    while (word > start && is_name_character(word[-1]))
        word--;
    return word == at ? at == start || !strchr(")]`", at[-1]) : is_listed(word, at - word, "b r f u rb");
}

static bool follows_introduction(const char *start, const char *at)
{
    const char *last = before(start, at), *word = last ? last + 1 : start;
    if (last && follows(start, last + 1, "argument:"))
        return true;
    while (word > start && is_name_character(word[-1]))
        word--;
    return last && is_listed(word, last + 1 - word, INTRODUCTIONS);
}

/* _thread.lock, aten::add, main.<locals>.Net */
static bool is_qualified_name(const struct literal *literal)
{
    bool qualified = false;
    for (const char *at = literal->text; at < literal->close; at++) {
        if (!is_name_character(*at) && !strchr(".:<>", *at))
            return false;
        qualified |= *at == '.' || starts_with(at, "::") || *at == '<';
    }
    return qualified;
}

static bool quotes_a_name(const char *start, const struct literal *literal)
{
    const char *last = before(start, literal->open), *next = literal->end + strspn(literal->end, " ");
    size_t length = length_of(literal);
    bool is_value = last && (*last == '=' || (*last == ':' && last > start && strchr("'\"", last[-1])));
    if (is_value || memchr(literal->text, ' ', length))
        return false;
    return is_qualified_name(literal) || *literal->text == '/' || *literal->text == '<' ||
           is_key(start, literal) || follows_introduction(start, literal->open) ||
           is_listed(next, name_length(next), CONCLUSIONS);
}

/* The length of a source line's literal that the message repeats without its quotes, or 0. */
static size_t bare_literal_length(const struct knowledge *knowledge, const char *at)
{
    const char *literal;
    json_t *unused;
    json_object_foreach(knowledge->literals, literal, unused) {
        size_t length = *literal == *at && starts_with(at, literal) ? strlen(literal) : 0;
        bool is_prose = length && !literal[strspn(literal, "abcdefghijklmnopqrstuvwxyz")];
        if (length >= MIN_BARE_LITERAL && !is_prose && !strchr(literal, ' ') &&
            !is_name_character(at[length]))
            return length;
    }
    return 0;
}

/* A word of letters and digits that is no part of a path or a dotted name, no type and no address. */
static size_t password_length(const struct knowledge *knowledge, const char *start, const char *at)
{
    static const char *const types[] = {"float", "bfloat", "int", "uint", "qint", "quint", "complex", "0x"};
    if (at > start && (is_name_character(at[-1]) || strchr("-./:%\\", at[-1])))
        return 0;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (starts_with(at, types[i]))
            return 0;
    size_t length = 0, letters = 0, digits = 0;
    for (; is_name_character(at[length]) || (length && at[length] == '-'); length++) {
        letters += isalpha((unsigned char)at[length]) != 0;
        digits += isdigit((unsigned char)at[length]) != 0;
    }
    bool is_qualified = at[length] && strchr("./:(", at[length]) && is_name_character(at[length + 1]);
    bool is_layer =
        length > 2 && at[length - 1] == 'd' && digits == 1 && isdigit((unsigned char)at[length - 2]);
    if (length < MIN_PASSWORD_BYTES || letters < MIN_PASSWORD_BYTES / 2 || !digits || is_qualified ||
        is_layer)
        return 0;
    return consists_of_names(knowledge, &(struct literal){at, at, at + length, at + length}) ? 0 : length;
}

void mask_message(struct knowledge *knowledge, const char *message, struct text *out)
{
    for (const char *at = message; *at;) {
        size_t length = name_length(at), bare = password_length(knowledge, message, at);
        if (!bare && (at == message || at[-1] != '.'))
            bare = bare_literal_length(knowledge, at);
        if (opens_quotation(message, at)) {
            struct literal literal = read_literal(at);
            append_literal(knowledge, &literal,
                           is_harmless(knowledge, &literal) || quotes_a_name(message, &literal), out);
            at = literal.end;
        } else if (starts_with(at, " # ")) {
            /* TorchScript's errors quote source code, comments and all. */
            text_append(out, " # ...");
            at += strcspn(at, "\n");
        } else if (bare) {
            text_append(out, MASK);
            at += bare;
        } else {
            text_append_bytes(out, at, length ? length : 1);
            at += length ? length : 1;
        }
    }
}

void mask_quotations(const struct knowledge *knowledge, const char *prose, struct text *out)
{
    for (const char *at = prose; *at; at++) {
        text_append_char(out, *at);
        if (*at != '\'' && *at != '"')
            continue;
        struct literal literal = read_literal(at);
        if (set_has(knowledge->literals, literal.text, length_of(&literal)) &&
            !quotes_a_name(prose, &literal)) {
            text_printf(out, "%.*s" MASK, (int)(literal.text - at - 1), at + 1);
            at = literal.close - 1;
        }
    }
}
