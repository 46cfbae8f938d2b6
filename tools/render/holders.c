#include "tools/render/holders.h"

static struct holder holder_of(const json_t *report, const json_t *culprit)
{
    const char *root = has_text(report, "root") ? get_text(report, "root") : "<root>";
    const char *path = get_text(culprit, "path"), *outer = get_text(culprit, "holder");
    const char *aliased = get_text(culprit, "alias.path");
    bool has_alias = has_text(culprit, "alias.name") && starts_with(outer, aliased);
    struct holder holder = {.first = culprit, .count = 1};
    holder.name = has_alias ? format_string("%s%s", get_text(culprit, "alias.name"), outer + strlen(aliased))
                            : format_string("%s%s", root, outer);
    if (equal(path, outer)) {
        holder.what = get_text(culprit, has_text(culprit, "detail") ? "detail" : "type");
    } else {
        holder.what = get_text(culprit, "holder_type");
        holder.inner_path = starts_with(path, outer) ? path + strlen(outer) : path;
    }
    return holder;
}

void holders_init(struct holders *holders, const json_t *report)
{
    *holders = (struct holders){0};
    for_each_item(culprit, get(report, "culprits")) {
        size_t at = 0;
        while (at < holders->count &&
               !text_is(holders->items[at].first, "holder", get_text(culprit, "holder")))
            at++;
        if (at == MAX_HOLDERS)
            holders->left_out++;
        else if (at < holders->count)
            holders->items[at].count++;
        else
            holders->items[holders->count++] = holder_of(report, culprit);
    }
}

void holders_deinit(struct holders *holders)
{
    for (size_t i = 0; i < holders->count; i++)
        free(holders->items[i].name);
}
