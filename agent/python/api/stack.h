/*
 * The Python frames of a failure, innermost first: those of its traceback, then their callers.
 *
 * A stack holds references to its frames until stack_deinit(), and its texts last as long. Everything
 * here needs the GIL and is safe in the host. All of a frame's variables are read in the clone (names.h).
 */
#ifndef AGENT_PYTHON_API_STACK_H
#define AGENT_PYTHON_API_STACK_H

#include "agent/core/facts.h"
#include "agent/python/api/values.h"
#include "include/code_owner.h"

/* A longer traceback loses its middle: the failure is at one end, and the user's call at the other. */
enum { STACK_INNER = 64, STACK_OUTER = 96, STACK_CAPACITY = 256 };

struct frame {
    PyObject *object, *code, *globals;
    const char *module, *function, *file;
    int line;
};

struct stack {
    int count;
    /* How many of the frames are the traceback's. The last of those caught the exception. */
    int unwound;
    /* The offset of the instruction that raised it, in the innermost frame's bytecode. */
    int instruction;
    size_t left_out;
    /* On the heap, since a thread may have only 32 KiB of stack. NULL, and no frames, without memory. */
    struct frame *frames;
};

/* `traceback` may be NULL. */
void stack_init(struct stack *stack, PyObject *traceback);
/* A stack of this thread's running frames. */
void stack_init_running(struct stack *stack);
void stack_deinit(struct stack *stack);

/* Appends the running frames of this thread. */
void stack_add_running(struct stack *stack);
/* Appends the callers of the outermost frame so far. */
void stack_add_callers(struct stack *stack);

/* Fills in one frame, borrowing from `object`. */
void frame_read(PyObject *object, struct frame *frame);
/* The same without the line, which takes long to find in a long function. For the hooks of healthy calls. */
void frame_read_names(PyObject *object, struct frame *frame);

/* The second returns a new reference to `co_varnames`, or NULL. The code keeps the names in it alive. */
const char *code_name(PyObject *code);
PyObject *code_variables(PyObject *code);

/* The code of a running frame, and the frame that called it or NULL. Both are borrowed. */
PyObject *frame_code(PyObject *frame);
PyObject *frame_caller(PyObject *frame);
/* Whether this thread's stack has a frame at that address. */
bool frame_is_running(const PyObject *frame);
/* The module of the innermost running frame. This is cheaper than asking for the frame. */
const char *running_module(void);

/* One variable of a function, borrowed; or NULL. Unlike `f_locals`, this keeps nothing alive. */
PyObject *frame_local(const struct frame *frame, const char *name);

/* Its name, which tells a method from a function of the same name. */
const char *frame_first_parameter(const struct frame *frame);

/* The frames at the two ends of an exception's traceback, or NULL. */
PyObject *raising_frame(PyObject *exception, int *line);
PyObject *raising_instruction(PyObject *exception, int *instruction);
PyObject *catching_frame(PyObject *exception);

/* Whether the frame's module is in the package, and, unless `function` is NULL, it runs that function. */
bool frame_is(const struct frame *frame, const char *package, const char *function);
/* The index of the innermost such frame, or -1. */
int stack_innermost(const struct stack *stack, const char *package, const char *function);
/* The index of that frame object, or the stack's count. */
int stack_index_of(const struct stack *stack, const PyObject *object);
/* Whether one of the frames up to `entry` has caught the exception. */
bool caught_within(PyObject *exception, const struct stack *stack, int entry);

/* code_owner(), with this interpreter's standard library. */
enum code_owner owner_of_code(const char *module, const char *file);
bool is_user_code(const char *module, const char *file);
bool frame_is_user(const struct frame *frame);
/* The index of the innermost frame of the user's, from `start` outwards, or -1. */
int stack_user_frame(const struct stack *stack, int start);

/* The line to which the budget charges a call at `entry`, with its key; NULL if there is no frame. */
const struct frame *stack_line(const struct stack *stack, int entry, uint64_t *key);

uint64_t stack_hash(const struct stack *stack, uint64_t hash);

/* Records `script_frames`. */
void stack_record(const struct stack *stack, struct capture *capture);
/* Records `location`, where the innermost frame of the user's is not the one to show. */
void frame_record_location(const struct frame *frame, struct capture *capture);

#endif
