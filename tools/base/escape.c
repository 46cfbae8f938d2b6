#include "tools/base/escape.h"

/* Controls, marks that hide or reorder text, and what XML forbids. */
static bool is_invisible(uint32_t c)
{
    return (c >= 0x80 && c < 0xa0) || c == 0x061c || c == 0x200b || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2060 && c <= 0x2069) || c == 0xfeff || c == 0xfffe ||
           c == 0xffff || (c >= 0xe0000 && c <= 0xe007f);
}

/* Runners trim Unicode's spaces too, so whatever is not ASCII counts as one. */
static bool line_is_blank_before(const struct text *text, size_t at)
{
    while (at && (text->data[at - 1] == ' ' || text->data[at - 1] & 0x80))
        at--;
    return !at || text->data[at - 1] == '\n';
}

/* Runners obey "::" after any indentation, and these anywhere in a line. */
static const char *const OPENINGS[] = {"##[", "##vso[", "##teamcity["};

static bool opens_ci_command(const struct text *text, const char *rest)
{
    for (size_t i = 0; *rest == '#' && i < COUNT_OF(OPENINGS); i++)
        if (starts_with(rest, OPENINGS[i]))
            return true;
    return starts_with(rest, "::") && line_is_blank_before(text, text->length);
}

/* Two strings that are harmless apart can form a command where they meet. */
static bool completes_ci_command(const struct text *text, char c)
{
    for (size_t i = 0; c == '[' && i < COUNT_OF(OPENINGS); i++) {
        size_t length = strlen(OPENINGS[i]) - 1;
        if (text->length >= length && memcmp(text->data + text->length - length, OPENINGS[i], length) == 0)
            return true;
    }
    return c == ':' && text->length && text->data[text->length - 1] == ':' &&
           line_is_blank_before(text, text->length - 1);
}

void text_append_inert(struct text *text, const char *string)
{
    for (size_t left = strlen(string); left;) {
        uint32_t c = 0;
        size_t length = utf8_decode(string, left, &c);
        if (length && (c == '\n' || c == '\r' || c == '\t'))
            text_printf(text, "\\%c", c == '\n' ? 'n' : c == '\r' ? 'r' : 't');
        else if (!length || c < ' ' || c == 0x7f || opens_ci_command(text, string) ||
                 completes_ci_command(text, *string))
            text_printf(text, "\\x%02x", (uint8_t)*string);
        else if (is_invisible(c))
            text_printf(text, c > 0xffff ? "\\U%08x" : "\\u%04x", c);
        else
            text_append_bytes(text, string, length);
        length = length ? length : 1;
        string += length;
        left -= length;
    }
}

void text_append_elided(struct text *text, const char *string, size_t limit)
{
    size_t length = strlen(string);
    if (length <= limit) {
        text_append_inert(text, string);
        return;
    }
    size_t head = limit / 2, tail = length - limit / 2;
    while (head && (string[head] & 0xc0) == 0x80)
        head--;
    while ((string[tail] & 0xc0) == 0x80)
        tail++;
    AUTO_FREE char *elided = format_string("%.*s ... %s", (int)head, string, string + tail);
    text_append_inert(text, elided);
}

void text_append_xml(struct text *text, const char *inert)
{
    for (; *inert; inert++) {
        if (strchr("<>&\"", *inert))
            text_printf(text, "&#%d;", *inert);
        else
            text_append_char(text, *inert);
    }
}

void text_append_lines(struct text *text, const char *lines, size_t limit)
{
    size_t length = strlen(lines);
    if (length <= limit) {
        text_append(text, lines);
        return;
    }
    const char *head_end = lines + limit / 2, *tail = lines + length - limit / 2;
    while (head_end > lines && head_end[-1] != '\n')
        head_end--;
    while (*tail && tail[-1] != '\n')
        tail++;
    size_t left_out = 0;
    for (const char *at = head_end; at < tail; at++)
        left_out += *at == '\n';
    text_append_bytes(text, lines, head_end - lines);
    text_printf(text, "[%zu line%s left out; the JSON report has all]\n%s", left_out, plural(left_out), tail);
}
