#include "tools/base/escape.h"

static bool is_invisible(uint32_t c)
{
    return (c >= 0x80 && c < 0xa0) || c == 0x061c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static bool line_is_blank_so_far(const struct text *text)
{
    size_t at = text->length;
    while (at && text->data[at - 1] == ' ')
        at--;
    return !at || text->data[at - 1] == '\n';
}

/* Runners obey "::" after any indentation, and "##[" or "##vso[" anywhere in a line. */
static bool opens_ci_command(const struct text *text, const char *rest)
{
    return starts_with(rest, "##[") || starts_with(rest, "##vso[") ||
           (starts_with(rest, "::") && line_is_blank_so_far(text));
}

void text_append_inert(struct text *text, const char *string)
{
    for (size_t left = strlen(string); left;) {
        uint32_t c = 0;
        size_t length = utf8_decode(string, left, &c);
        if (length && (c == '\n' || c == '\r' || c == '\t'))
            text_printf(text, "\\%c", c == '\n' ? 'n' : c == '\r' ? 'r' : 't');
        else if (!length || c < ' ' || c == 0x7f || opens_ci_command(text, string))
            text_printf(text, "\\x%02x", (uint8_t)*string);
        else if (is_invisible(c))
            text_printf(text, "\\u%04x", c);
        else
            text_append_bytes(text, string, length);
        length = length ? length : 1;
        string += length;
        left -= length;
    }
}
