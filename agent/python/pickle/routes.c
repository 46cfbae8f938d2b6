#include "agent/python/pickle/routes.h"

#include "agent/python/pickle/pool.h"

// clang-format off
#define SAVE(package, function, api, file) {package, function, "save", api, "save", EXAMINE_NOW, false, file}
#define COPY(function) {"copy", function, "copy", "copy." function, "copy", EXAMINE_NOW, false, NULL}
#define SEND(package, function, api, name, wraps) {package, function, "send", api, name, EXAMINE_NOW, wraps, NULL}
#define FEED(package, api, name, wraps) {package, "_feed", "send", api, name, REPORT_IN_BACKGROUND, wraps, NULL}
#define COLLECTIVE(function) SEND("torch.distributed", function, "torch.distributed." function, "collective", false)

static const struct route torch_save =
    {"torch.serialization", "save", "save", "torch.save", "save", REPORT_NOW, false, "f"};
static const struct route export_save =
    {"torch.export", "save", "export", "torch.export.save", "save", EXAMINE_NOW, false, NULL};
static const struct route unawaited_task =
    {"", "_handle_tasks", "send", "Pool.apply_async", "unawaited", REPORT_NOW, true, NULL};
// clang-format on

static const struct route deep_copy = COPY("deepcopy");
static const struct route shallow_copy = COPY("copy");
static const struct route executor_task = FEED("", "ProcessPoolExecutor", "task", true);
static const struct route loader_batch = FEED("", "DataLoader", "batch", true);

static const struct route direct_routes[] = {
    [PICKLE_DUMP] = SAVE("", "", "pickle.dump", NULL),
    [PICKLE_DUMPS] = SAVE("", "", "pickle.dumps", NULL),
    [PICKLER_DUMP] = SAVE("", "", "Pickler.dump", NULL),
};

/* The outermost of these that the frames show is what the user called. */
static const struct route routes[] = {
    SAVE("pickle", "_dump", "pickle.dump", "file"),
    SAVE("pickle", "_dumps", "pickle.dumps", NULL),
    SAVE("dill", "dump", "dill.dump", "file"),
    SAVE("dill", "dumps", "dill.dumps", NULL),
    SAVE("cloudpickle", "dump", "cloudpickle.dump", "file"),
    SEND("cloudpickle", "dumps", "cloudpickle.dumps", "cloudpickle", false),
    SAVE("joblib.numpy_pickle", "dump", "joblib.dump", "filename"),
    SAVE("joblib.hashing", "hash", "joblib.hash", NULL),
    {"numpy", "save", "save", "numpy.save", "save", EXAMINE_NOW, true, NULL},
    SAVE("torch.package", "save_pickle", "PackageExporter.save_pickle", NULL),
    SEND("multiprocessing.reduction", "dumps", "multiprocessing", "message", false),
    SEND("multiprocessing.connection", "send", "Connection.send", "message", false),
    SEND("multiprocessing.queues", "put", "SimpleQueue.put", "message", false),
    FEED("multiprocessing.queues", "Queue.put", "queue", false),
    FEED("loky", "joblib.Parallel", "task", true),
    SEND("multiprocessing.managers", "_callmethod", "multiprocessing.Manager", "message", true),
    SEND("multiprocessing.pool", "_handle_tasks", "multiprocessing.Pool", "task", true),
    SEND("multiprocessing.pool", "worker", "multiprocessing.Pool", "result", true),
    SEND("concurrent.futures", "_sendback_result", "ProcessPoolExecutor", "result", true),
    SEND("loky", "_sendback_result", "joblib.Parallel", "result", true),
    SEND("multiprocessing.process", "start", "Process.start", "start", true),
    SEND("multiprocessing.pool", "__init__", "multiprocessing.Pool", "start", true),
    SEND("concurrent.futures", "submit", "ProcessPoolExecutor", "start", true),
    SEND("torch.multiprocessing", "start_processes", "torch.multiprocessing.start_processes", "start", true),
    SEND("torch.multiprocessing", "spawn", "torch.multiprocessing.spawn", "start", true),
    SEND("torch.utils.data.dataloader", "__init__", "DataLoader", "loader", true),
    SEND("torch.distributed", "_object_to_tensor", "torch.distributed", "collective", false),
    SEND("torch.distributed.rpc", "serialize", "torch.distributed.rpc", "message", true),
    COLLECTIVE("all_gather_object"),
    COLLECTIVE("gather_object"),
    COLLECTIVE("broadcast_object_list"),
    COLLECTIVE("scatter_object_list"),
    COLLECTIVE("send_object_list"),
};

/* Ray, joblib and others carry their own copies of cloudpickle and loky. `multiprocess` is a copy too. */
static bool in_any_copy_of(const struct frame *frame, const char *package)
{
    if (in_package(package, "multiprocessing") && in_package(frame->module, "multiprocess"))
        return in_package(frame->module + strlen("multiprocess"), package + strlen("multiprocessing"));
    bool is_copied = same_text(package, "cloudpickle") || same_text(package, "loky");
    const char *start = is_copied ? strstr(frame->module, package) : frame->module;
    return start && in_package(start, package);
}

static bool is_on(const struct route *route, const struct frame *frame)
{
    return same_text(frame->function, route->function) && in_any_copy_of(frame, route->package);
}

/* A frame that passes the object on. A forked worker's frames go on into its parent's, which do not. */
static bool is_plumbing(const struct frame *frame)
{
    static const char *const packages[] = {
        "pickle", "dill", "cloudpickle", "joblib", "multiprocessing", "concurrent", "torch", "loky", "numpy",
    };
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        if (in_any_copy_of(frame, packages[i]))
            return !same_text(frame->function, "_bootstrap");
    return false;
}

static const struct route *route_of(const struct frame *frame, const struct route *inner)
{
    if (is_on(&torch_save, frame))
        return &torch_save;
    if (is_on(&export_save, frame))
        return &export_save;
    /* torch.save keeps its own name and timing, whichever pool or pickler is outside it. */
    for (size_t row = 0; inner != &torch_save && row < COUNT_OF(routes); row++)
        if (is_on(&routes[row], frame))
            return &routes[row];
    return NULL;
}

static void follow_route(const struct stack *stack, struct journey *journey)
{
    for (int i = journey->start; i < stack->count && is_plumbing(&stack->frames[i]); i++) {
        const struct route *route = route_of(&stack->frames[i], journey->route);
        if (route) {
            journey->route = route;
            journey->entry = i;
        }
    }
}

/* All queues share one feeder, so only the item tells whose it is. */
static void refine_feeder(PyObject *item, struct journey *journey)
{
    if (is_a(item, "concurrent.futures", "_CallItem"))
        journey->route = &executor_task;
    else if (is_loader_worker() && item_count(item) == 2 && is_kind(item_at(item, 0), TYPE_INT))
        journey->route = &loader_batch;
}

/* The compiler tries to pickle and copy many things for its caches, and logs what it does without. */
static bool is_compilers(const struct frame *frame)
{
    return has_prefix(frame->module, "torch._") &&
           (frame_is(frame, "torch._dynamo", NULL) || frame_is(frame, "torch._inductor", NULL) ||
            frame_is(frame, "torch._functorch", NULL));
}

static struct journey journey_by(enum method method, int frame, const struct route *route)
{
    return (struct journey){
        .method = method, .start = frame, .route = route, .entry = frame, .pickling = true};
}

static bool find_c_pickler(const struct incident *incident, struct journey *journey)
{
    const struct stack *stack = &incident->stack;
    *journey = journey_by(BY_C_PICKLER, incident->call.caller, &direct_routes[incident->call.function]);
    journey->entry = -1;
    for (int i = journey->start; i < stack->count && is_plumbing(&stack->frames[i]); i++)
        if (is_compilers(&stack->frames[i]))
            return false;
    follow_route(stack, journey);
    if (journey->route->timing == REPORT_IN_BACKGROUND)
        refine_feeder(incident->call.object, journey);
    else if (same_text(journey->route->function, "_handle_tasks") && is_unawaited(incident->call.object))
        journey->route = &unawaited_task;
    return true;
}

static bool find_in_frames(const struct stack *stack, struct journey *journey)
{
    if (stack->unwound == 0 || is_compilers(&stack->frames[stack->unwound - 1]))
        return false;
    /* A __reduce__ or __deepcopy__ may start another of these, so the outermost is the user's. */
    for (int i = stack->count - 1; i >= 0; i--) {
        const struct frame *frame = &stack->frames[i];
        if (is_on(&deep_copy, frame) || is_on(&shallow_copy, frame)) {
            *journey = is_on(&deep_copy, frame) ? journey_by(BY_DEEPCOPY, i, &deep_copy)
                                                : journey_by(BY_SHALLOW_COPY, i, &shallow_copy);
            return true;
        }
        if (frame_is(frame, "pickle", "dump")) {
            *journey = journey_by(BY_PYTHON_PICKLER, i, &direct_routes[PICKLER_DUMP]);
            follow_route(stack, journey);
            return true;
        }
    }
    int saver = stack_outermost(stack, torch_save.package, torch_save.function);
    *journey = journey_by(BY_C_PICKLER, saver, &torch_save);
    journey->pickling = false;
    return saver >= 0;
}

bool journey_find(const struct incident *incident, struct journey *journey)
{
    enum pickle_function function = incident->call.function;
    if (function >= PICKLE_DUMP && function <= PICKLER_DUMP)
        return find_c_pickler(incident, journey);
    if (incident->seen != SEEN_SHOWN || !find_in_frames(&incident->stack, journey))
        return false;
    /* A recursion of the program's own may happen to end in a copy. */
    return !is_instance(incident->exception, *PyExc_RecursionError) || !incident->stack.left_out ||
           journey->start >= STACK_INNER;
}
