/*
 * Walks a pickle's graph and says which entry holds each tensor and global, as a path that Python's
 * user would type.
 */
#include <ctype.h>

#include "tools/checkpoint/tensors.h"

enum {
    ENTRIES_PER_GLOBAL = 5,
    /* A container that several entries share is listed under this many; any other object under one. */
    VISITS_PER_CONTAINER = 4,
    STEPS_BETWEEN_CLOCKS = 4096,
};

struct walk {
    struct survey *survey;
    struct pickle *pickle;
    const struct pickle_place *place;
    struct text path;
    size_t depth, steps;
    bool in_tensor, stopped;
};

static void visit(struct walk *walk, ref value);

static bool goes_on(struct walk *walk)
{
    if (++walk->steps % STEPS_BETWEEN_CLOCKS == 0 && !walk->stopped)
        walk->stopped = survey_out_of_time(walk->survey);
    return !walk->stopped;
}

static json_t *list_global(struct survey *survey, const char *module, const char *name)
{
    json_t *global = survey_named(survey, "globals", name);
    if (global && !get(global, "module")) {
        put_text(global, "module", module);
        put_int(global, "uses", 0);
        array_at(global, "entries");
    }
    return global;
}

static void use_global(struct walk *walk, json_t *global)
{
    if (!global)
        return;
    add_to(global, "uses", 1);
    if (get_count(global, "entries") < ENTRIES_PER_GLOBAL &&
        survey_keeps_path(walk->survey, walk->path.length))
        list_add(get(global, "entries"), text_string(&walk->path));
}

static json_t *global_of(struct walk *walk, ref value)
{
    if (kind_of(walk->pickle, value) != NODE_GLOBAL)
        return NULL;
    return list_global(walk->survey, walk->pickle->nodes[value].text, name_of(walk->pickle, value));
}

/* The class of a NumPy dtype, from the code that it is pickled with. */
static const char *numpy_dtype_class(const char *code)
{
    static const char *const classes[][2] = {
        {"f2", "Float16"},   {"f4", "Float32"},    {"f8", "Float64"},     {"f16", "LongDouble"},
        {"i1", "Int8"},      {"i2", "Int16"},      {"i4", "Int32"},       {"i8", "Int64"},
        {"u1", "UInt8"},     {"u2", "UInt16"},     {"u4", "UInt32"},      {"u8", "UInt64"},
        {"b1", "Bool"},      {"c8", "Complex64"},  {"c16", "Complex128"}, {"c32", "CLongDouble"},
        {"O", "Object"},     {"U", "Str"},         {"S", "Bytes"},        {"V", "Void"},
        {"M", "DateTime64"}, {"m", "TimeDelta64"},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (classes[i][0][1] ? equal(code, classes[i][0]) : *code == *classes[i][0])
            return classes[i][1];
    return NULL;
}

static void imply(struct walk *walk, const char *module, const char *name, const char *suffix)
{
    AUTO_FREE char *full_name = format_string("%s.%s%s", module, name, suffix);
    bool is_new = !json_object_get(get(walk->survey->named, "globals"), full_name);
    json_t *global = list_global(walk->survey, module, full_name);
    if (global && is_new)
        put_bool(global, "implied", true);
    use_global(walk, global);
}

/* weights_only checks the type of whatever is given a state, and these calls return one of another name. */
static void imply_result_type(struct walk *walk, ref call)
{
    const char *callee = name_of(walk->pickle, call);
    if (equal(callee, "numpy.dtype")) {
        const char *class = numpy_dtype_class(text_of(walk->pickle, argument_of(walk->pickle, call, 0)));
        if (class)
            imply(walk, "numpy.dtypes", class, "DType");
    } else if (equal(callee, "numpy.random._pickle.__randomstate_ctor")) {
        imply(walk, "numpy.random.mtrand", "RandomState", "");
    }
}

static void append_key(struct text *text, const struct pickle *pickle, ref key, int depth)
{
    static const char *const atoms[FIRST_FREE_REF] = {"None", "False", "True", "<float>", "<int>", "<bytes>"};
    switch (kind_of(pickle, key)) {
    case NODE_ATOM:
        text_append(text, atoms[key]);
        break;
    case NODE_INTEGER:
        text_printf(text, "%" PRId64, integer_of(pickle, key));
        break;
    case NODE_BYTES:
    case NODE_TEXT:
        text_append(text, kind_of(pickle, key) == NODE_BYTES ? "b" : "");
        text_append_literal(text, pickle->nodes[key].text, pickle->nodes[key].count);
        break;
    case NODE_TUPLE:
        text_append_char(text, '(');
        for (size_t i = 0; i < count_of(pickle, key); i++) {
            text_append(text, i ? ", " : "");
            if (depth || i == 8) {
                text_append(text, "...");
                break;
            }
            append_key(text, pickle, item_of(pickle, key, i), depth + 1);
        }
        text_append(text, count_of(pickle, key) == 1 ? ",)" : ")");
        break;
    default:
        text_printf(text, "<%s>", *name_of(pickle, key) ? name_of(pickle, key) : "object");
    }
}

static bool is_leaf(const struct pickle *pickle, ref value)
{
    return kind_of(pickle, value) < NODE_GLOBAL;
}

/* Visits the value under the step that was added to the path since it had this length. */
static void visit_step(struct walk *walk, size_t length, ref value)
{
    visit(walk, value);
    text_truncate(&walk->path, length);
}

static void visit_items(struct walk *walk, ref container)
{
    for (size_t i = 0, length = walk->path.length; i < count_of(walk->pickle, container) && goes_on(walk);
         i++) {
        ref item = item_of(walk->pickle, container, i);
        if (is_leaf(walk->pickle, item))
            continue;
        text_printf(&walk->path, "[%zu]", i);
        visit_step(walk, length, item);
    }
}

static void visit_entry(struct walk *walk, ref key, ref value)
{
    size_t length = walk->path.length;
    if (walk->place->is_main && !length && !walk->in_tensor) {
        AUTO_TEXT struct text name = {0};
        if (kind_of(walk->pickle, key) == NODE_TEXT)
            text_append(&name, text_of(walk->pickle, key));
        else
            append_key(&name, walk->pickle, key, 0);
        json_t *keys = array_at(walk->survey->description, "keys");
        if (json_array_size(keys) < LIMIT_TENSORS && survey_keeps_path(walk->survey, name.length))
            push(keys, new_text(text_string(&name)));
    }
    if (is_leaf(walk->pickle, key) && is_leaf(walk->pickle, value))
        return;
    text_append_char(&walk->path, '[');
    append_key(&walk->path, walk->pickle, key, 0);
    text_append_char(&walk->path, ']');
    visit(walk, key);
    visit_step(walk, length, value);
}

static void visit_entries(struct walk *walk, ref dict)
{
    for (size_t i = 0; i < count_of(walk->pickle, dict) && goes_on(walk); i += 2)
        visit_entry(walk, item_of(walk->pickle, dict, i), item_of(walk->pickle, dict, i + 1));
}

/* Whether the node may be walked now. If so, it stays open until leave(). */
static bool enter(struct walk *walk, ref value, unsigned most_visits)
{
    struct node *node = &walk->pickle->nodes[value];
    if (node->is_open || node->visits >= most_visits)
        return false;
    if (walk->depth == LIMIT_DEPTH) {
        survey_limit(walk->survey, "its values nest more than %d deep", LIMIT_DEPTH);
        return false;
    }

    node->visits++;
    node->is_open = true;
    walk->depth++;
    return true;
}

static void leave(struct walk *walk, ref value)
{
    walk->pickle->nodes[value].is_open = false;
    walk->depth--;
}

static bool is_ordered_dict(const struct pickle *pickle, ref value)
{
    return kind_of(pickle, value) >= NODE_CALL && equal(name_of(pickle, value), "collections.OrderedDict");
}

/* A module's parameters, buffers and children are typed as if they were its own attributes. */
static void visit_attributes(struct walk *walk, ref dict)
{
    struct pickle *pickle = walk->pickle;
    if (kind_of(pickle, dict) != NODE_DICT || !enter(walk, dict, VISITS_PER_CONTAINER))
        return;
    for (size_t i = 0, length = walk->path.length; i < count_of(pickle, dict) && goes_on(walk); i += 2) {
        const char *name = text_of(pickle, item_of(pickle, dict, i));
        ref value = item_of(pickle, dict, i + 1);
        bool is_table = equal(name, "_modules") || equal(name, "_parameters") || equal(name, "_buffers");
        ref table = is_ordered_dict(pickle, value) ? item_of(pickle, value, CALL_KEYS) : value;
        if (is_table && kind_of(pickle, table) == NODE_DICT) {
            visit_attributes(walk, table);
        } else if (!is_leaf(pickle, value)) {
            text_printf(&walk->path, isdigit((uint8_t)*name) ? "[%s]" : ".%s", name);
            visit_step(walk, length, value);
        }
    }
    leave(walk, dict);
}

/* Arguments and private states have no names, so what they hold counts as held by the object itself. */
static void visit_parts(struct walk *walk, ref tuple, bool is_state)
{
    struct pickle *pickle = walk->pickle;
    if (is_state && kind_of(pickle, tuple) == NODE_DICT) {
        visit_attributes(walk, tuple);
    } else if (kind_of(pickle, tuple) != NODE_TUPLE) {
        visit(walk, tuple);
    } else if (enter(walk, tuple, VISITS_PER_CONTAINER)) {
        for (size_t i = 0; i < count_of(pickle, tuple) && goes_on(walk); i++)
            visit_parts(walk, item_of(pickle, tuple, i), is_state);
        leave(walk, tuple);
    }
}

static void list_tensor(struct walk *walk, const struct tensor *tensor)
{
    json_t *shape = new_array();
    for (size_t i = 0; i < lesser(count_of(walk->pickle, tensor->shape), LIMIT_DIMENSIONS); i++)
        push(shape, json_integer(integer_of(walk->pickle, item_of(walk->pickle, tensor->shape, i))));
    const struct storage *storage = &tensor->storage;
    json_t *listed = survey_tensor(walk->survey, text_string(&walk->path), tensor->dtype, shape,
                                   *storage->device ? storage->device : NULL);
    if (!listed) {
        walk->stopped = true;
        return;
    }
    put_text(listed, "layout", tensor->layout);
    if (tensor->syntax)
        survey_named(walk->survey, "syntax", tensor->syntax);
    if (*storage->key)
        put_format(listed, "record", "%s%s", walk->place->storage_folder, storage->key);
}

static void visit_call_parts(struct walk *walk, ref call, bool is_tensor)
{
    struct pickle *pickle = walk->pickle;
    ref arguments = item_of(pickle, call, CALL_ARGUMENTS), pairs = item_of(pickle, arguments, 0);
    if (is_ordered_dict(pickle, call) && kind_of(pickle, pairs) == NODE_LIST) {
        /* As Python 2 pickles it. */
        if (enter(walk, pairs, VISITS_PER_CONTAINER)) {
            for (size_t i = 0; i < count_of(pickle, pairs) && goes_on(walk); i++) {
                ref pair = item_of(pickle, pairs, i);
                visit_entry(walk, item_of(pickle, pair, 0), item_of(pickle, pair, 1));
            }
            leave(walk, pairs);
        }
    } else if (kind_of(pickle, call) == NODE_INSTANCE && !is_tensor) {
        visit(walk, arguments); /* a named tuple */
    } else {
        visit_parts(walk, arguments, is_tensor);
    }
    visit(walk, item_of(pickle, call, CALL_KEYS));
    visit(walk, item_of(pickle, call, CALL_ITEMS));
    visit_parts(walk, item_of(pickle, call, CALL_STATE), true);
}

static void visit_call(struct walk *walk, ref call)
{
    struct pickle *pickle = walk->pickle;
    struct tensor tensor;
    bool was_in_tensor = walk->in_tensor,
         is_tensor = was_in_tensor || tensor_from_pickle(pickle, call, &tensor);
    if (is_tensor && !was_in_tensor)
        list_tensor(walk, &tensor);
    json_t *callee = global_of(walk, item_of(pickle, call, CALL_CALLEE));
    use_global(walk, callee);
    if (!enter(walk, call, is_ordered_dict(pickle, call) ? VISITS_PER_CONTAINER : 1))
        return;
    if (!callee)
        visit(walk, item_of(pickle, call, CALL_CALLEE));
    else if (item_of(pickle, call, CALL_KEYS) || item_of(pickle, call, CALL_ITEMS))
        put_text(callee, "filled", item_of(pickle, call, CALL_KEYS) ? "keys" : "items");
    if (item_of(pickle, call, CALL_STATE))
        imply_result_type(walk, call);
    walk->in_tensor = is_tensor;
    visit_call_parts(walk, call, is_tensor);
    walk->in_tensor = was_in_tensor;
    leave(walk, call);
}

static void visit(struct walk *walk, ref value)
{
    enum node_kind kind = kind_of(walk->pickle, value);
    if (kind == NODE_GLOBAL) {
        use_global(walk, global_of(walk, value));
    } else if (kind >= NODE_CALL) {
        visit_call(walk, value);
    } else if (kind >= NODE_TUPLE && enter(walk, value, VISITS_PER_CONTAINER)) {
        if (kind == NODE_DICT)
            visit_entries(walk, value);
        else if (kind == NODE_PERSISTENT)
            visit_parts(walk, item_of(walk->pickle, value, 0), false);
        else
            visit_items(walk, value);
        leave(walk, value);
    }
}

/* Loading imports every global and restores every storage, even those that the root does not keep. */
static void list_loose_nodes(struct walk *walk)
{
    for (ref value = FIRST_FREE_REF; value < walk->pickle->count && goes_on(walk); value++) {
        struct storage storage;
        global_of(walk, value);
        if (!storage_from_pickle(walk->pickle, value, &storage))
            continue;
        uint64_t bytes = size_product(storage.count, storage.dtype ? storage.dtype->size : 1);
        AUTO_FREE char *record = format_string("%s%s", walk->place->storage_folder, storage.key);
        survey_once(walk->survey, "devices", storage.device);
        if (!*storage.key)
            add_to(walk->survey->description, "tensor_bytes", bytes);
        else if (!equal(storage.device, "meta"))
            survey_storage(walk->survey, record, bytes);
    }
}

static const char *type_name(const struct pickle *pickle, ref value)
{
    static const char *const atoms[FIRST_FREE_REF] = {"NoneType", "bool", "bool",
                                                      "float",    "int",  "bytearray"};
    static const char *const kinds[] = {"",      "int",  "str", "bytes", "type",
                                        "tuple", "list", "set", "dict",  "storage"};
    struct tensor tensor;
    if (tensor_from_pickle(pickle, value, &tensor))
        return "torch.Tensor";
    if (equal(name_of(pickle, value), "copyreg._reconstructor"))
        return name_of(pickle, argument_of(pickle, value, 0));
    enum node_kind kind = kind_of(pickle, value);
    return kind == NODE_ATOM ? atoms[value] : kind >= NODE_CALL ? name_of(pickle, value) : kinds[kind];
}

static void list_opcodes(json_t *description, const struct pickle *pickle)
{
    json_t *summary = object_at(description, "pickle");
    unsigned protocol = pickle->protocol;
    if (!pickle->used[0x80])
        protocol = pickle->used['q'] || pickle->used['K'] || pickle->used['X'];
    if (!get(summary, "protocol"))
        put_int(summary, "protocol", protocol);
    for (size_t code = 0; code < COUNT_OF(pickle->used); code++)
        if (pickle->used[code])
            list_add(array_at(summary, "opcodes"), pickle_opcode_name(code));
}

void survey_pickle(struct survey *survey, struct pickle *pickle, const struct pickle_place *place)
{
    struct walk walk = {.survey = survey, .pickle = pickle, .place = place};
    text_append(&walk.path, place->path);
    if (place->is_main && !pickle->outcome)
        put_text(survey->description, "root", type_name(pickle, pickle->root));
    list_opcodes(survey->description, pickle);
    list_loose_nodes(&walk);
    visit(&walk, pickle->root);
    text_deinit(&walk.path);
}

bool survey_pickle_outcome(struct survey *survey, const struct pickle *pickle)
{
    if (pickle->outcome == PICKLE_CUT)
        survey_truncated(survey, "its pickle", 0);
    else if (pickle->outcome == PICKLE_MALFORMED)
        survey_damage(survey, "corrupt", "its pickle stops making sense at byte %" PRIu64,
                      pickle->last_opcode_at);
    else if (pickle->outcome == PICKLE_TOO_LARGE)
        survey_limit(survey, "its pickle has more values than fit in %d MB", LIMIT_PICKLE_MEMORY / 1000000);
    else if (pickle->outcome == PICKLE_OUT_OF_TIME)
        survey_out_of_time(survey);
    return pickle->outcome == PICKLE_WHOLE;
}
