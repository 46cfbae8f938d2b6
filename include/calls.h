/*
 * The form of a row in the catalogue of watched calls (calls.def), and how a frame is matched with one.
 *
 * A row holds its texts in arrays, because every process that starts would have to relocate each pointer.
 * A text that a row does not give is empty.
 */
#ifndef SERIALDIAG_CALLS_H
#define SERIALDIAG_CALLS_H

#include "include/modules.h"

/* The kinds of failure that a call is watched for. Each has its own code, which asks for its rows. */
enum watch {
    WATCH_WRITE = 1 << 0,      /* the system or libtorch refuses what it saves */
    WATCH_LOAD = 1 << 1,       /* it cannot read its file */
    WATCH_STATE_DICT = 1 << 2, /* what it is given does not fit its object */
    WATCH_PICKLE = 1 << 3,     /* a pickler fails beneath it */
    WATCH_COPY = 1 << 4,       /* it cannot copy its object */
    WATCH_TRACE = 1 << 5,      /* it cannot trace, compile or export its object */
    WATCH_REMOVAL = 1 << 6,    /* the program asks for it by name, and torch.jit no longer has it */
    WATCH_RANKS = 1 << 7,      /* it raises the errors of its ranks as one */
    WATCH_CRASH = 1 << 8,      /* the process crashes or is looked at while it runs */
    WATCH_RESTORE = 1 << 9,    /* it restores a checkpoint of many parts, through other calls */
    WATCH_SAVE = 1 << 10,      /* a library's save, mostly of a folder: whatever fails beneath it ends it */
    WATCH_TENSORS = 1 << 11,   /* safetensors refuses what it is given */
    WATCH_RECEIVE = 1 << 12,   /* it cannot fetch a tensor from the process that sent it */
    WATCH_RESUME = 1 << 13,    /* it is the first to use an optimizer that a load has restored */
};

enum role {
    ROLE_OBJECT,     /* what is saved, copied, traced or filled */
    ROLE_FILE,       /* a path or an open file */
    ROLE_FOLDER,     /* the folder that is saved to */
    ROLE_METADATA,   /* what safetensors keeps beside the tensors */
    ROLE_BYTES,      /* a file's contents */
    ROLE_DEVICE,     /* where loaded tensors go */
    ROLE_INPUTS,     /* a trace's example inputs, or the state dict that fills the object */
    ROLE_KEYWORDS,   /* the example inputs that go by name */
    ROLE_MISSING,    /* the keys that the state dict lacks */
    ROLE_UNEXPECTED, /* the keys that the object lacks */
    ROLE_COUNT
};

/* Of nested calls the outer one names the failure, unless the inner one has the higher priority. */
enum call_priority { PRIORITY_NORMAL, PRIORITY_HIGH };

/* Where the error that says what went wrong is, if it is not the one that the call raises. */
enum unwrapping {
    UNWRAP_NOTHING,
    /* The call logs it, tries an older format, and raises the error of that attempt. */
    UNWRAP_LOGGED,
    /* The second argument of an exception from the call's package maps ranks to (error, frames). */
    UNWRAP_RANKS,
};

/* What a pickler's failure costs even if the program swallows the error, so that it is reported at once. */
enum loss { LOSES_NOTHING, LOSES_DATA, LOSES_QUEUED_ITEM };

enum engine {
    ENGINE_NONE,
    ENGINE_TRACER,
    ENGINE_COMPILER,
    ENGINE_EXPORT,
    ENGINE_CONVERTER,
    ENGINE_SERIALIZER,
    ENGINE_SYMBOLIC
};

enum { RELEASE_CAPACITY = 8 };

struct parameter {
    char name[32];
    /* From 1, counting `self`. It finds the parameter if a release renames it. 0 if only the name holds. */
    int position;
    char since[RELEASE_CAPACITY];
};

struct watched_call {
    unsigned watches; /* enum watch */
    char function[40], package[40];
    char api[56], operation[8]; /* the report's fields of these names */
    struct parameter parameters[ROLE_COUNT];
    enum call_priority priority;
    enum unwrapping unwrapping;
    /* The releases of the top-level package in which `doctor` expects it. It is watched in any release. */
    char since[RELEASE_CAPACITY], until[RELEASE_CAPACITY];

    /* For WATCH_TRACE. */
    enum engine engine;

    /* For WATCH_PICKLE: the fact `pickling.route`, which tells the reporter why the object was pickled. */
    char route[16];
    enum loss loss;
    /* The library puts the user's object into tuples and objects of its own. */
    bool wraps;

    /* For WATCH_RESTORE: the fact `restore.reads`. A call without it only names those beneath it. */
    char reads[12];
    /* The parameter by which the user chooses the checkpoint to resume from. */
    char resume_argument[24];

    bool is_method;
};

/* The agent and the reporter each define these, from calls.def. */
extern const struct watched_call watched_calls[];
extern const size_t watched_call_count;

#define for_each_call(call)                                                                                  \
    for (const struct watched_call *call = watched_calls; call < watched_calls + watched_call_count; call++)

/* A frame runs the call if this holds and call_has_form() does. */
static inline bool call_has_name(const struct watched_call *call, const char *module, const char *function)
{
    return strcmp(function, call->function) == 0 && in_any_copy_of(module, call->package);
}

/* The first variable tells a method from a function of the same name. Python 3.8 hides some in `*args`. */
static inline bool call_has_form(const struct watched_call *call, const char *first_variable)
{
    return call->is_method == (strcmp(first_variable, "self") == 0 || strcmp(first_variable, "cls") == 0 ||
                               strcmp(first_variable, "args") == 0);
}

#endif
