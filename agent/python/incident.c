#include "agent/python/incident.h"

#include "agent/core/failure.h"
#include "agent/core/interpreter.h"
#include "agent/core/repeats.h"
#include "agent/core/settings.h"
#include "agent/python/inquiry.h"
#include "agent/python/summaries.h"

enum { CHAIN_LIMIT = 16 };

static THREAD_LOCAL bool visiting;

bool visit_begin(struct visit *visit)
{
    if (visiting || !Py_IsInitialized() || settings_disabled())
        return false;
    visiting = true;
    visit->error_number = errno;
    PyErr_Fetch(&visit->type, &visit->value, &visit->traceback);
    return true;
}

void visit_end(struct visit *visit)
{
    PyErr_Restore(visit->type, visit->value, visit->traceback);
    errno = visit->error_number;
    visiting = false;
}

static bool recognize(struct inquiry *inquiry)
{
    inquiry->operation = operations_recognize(&inquiry->incident, &inquiry->found);
    return inquiry->operation != NULL;
}

/* Not an interrupt or an exit; nor a lack of memory, which is no time to clone the process. */
static bool is_failure(PyObject *exception)
{
    return is_instance(exception, *PyExc_Exception) && !is_instance(exception, *PyExc_MemoryError);
}

/* Whether the operation's own frames caught `earlier`, so that what they raise next is the same failure. */
static bool caught_within(PyObject *earlier, const struct stack *stack, int entry)
{
    PyObject *catcher = catching_frame(earlier);
    for (int i = 0; i <= entry && i < stack->count; i++)
        if (stack->frames[i].object == catcher)
            return true;
    return false;
}

static void report(struct capture *capture)
{
    failure_publish(capture);
    summary_print(capture);
}

/* True if `earlier` or one of its origins is this same failure, which has now had its report. */
static bool reported_as(PyObject *earlier, const struct inquiry *inquiry)
{
    for (int i = 0; earlier && i < CHAIN_LIMIT; i++, earlier = exception_origin(earlier)) {
        if (!caught_within(earlier, &inquiry->incident.stack, inquiry->found.entry))
            continue;
        ledger_match(earlier);
        struct capture *capture = ledger_take(earlier);
        if (capture) {
            ledger_mark_told(earlier);
            report(capture);
        }
        if (ledger_is_told(earlier))
            return true;
    }
    return false;
}

static void report_now(struct inquiry *inquiry)
{
    ledger_mark_told(inquiry->incident.exception);
    if (repeats_absorb(inquiry_signature(inquiry)))
        return;
    if (inquiry->found.timing == REPORT_IN_BACKGROUND && inquiry_report_in_background(inquiry))
        return;
    struct capture *capture = inquiry_examine(inquiry);
    if (capture) {
        failure_publish(capture);
        summary_print_later(capture);
    }
}

static struct sighted sight(const PyObject *object)
{
    return (struct sighted){object, object ? type_of(object) : NULL};
}

static void remember(struct inquiry *inquiry)
{
    const struct pickle_call *call = &inquiry->incident.call;
    struct remembered_call remembered = {
        .function = call->function,
        .protocol = call->protocol,
        .caller = call->caller,
        .self = sight(call->self),
        .object = sight(call->object),
        .file = sight(call->file),
        .site = stack_hash(&inquiry->incident.stack, HASH_SEED),
        .distinction = inquiry->found.distinction,
    };
    struct capture *capture = NULL;
    if (inquiry->found.timing == EXAMINE_NOW &&
        ledger_worth_a_bet(remembered.site, inquiry_signature(inquiry))) {
        int64_t start = now_ms();
        capture = inquiry_examine(inquiry);
        remembered.stake_ms = now_ms() - start;
        quiet_budget_charge(remembered.stake_ms);
    }
    ledger_remember(inquiry->incident.exception, &remembered, capture);
}

void incident_raised(struct visit *visit, const struct pickle_call *call)
{
    PyErr_NormalizeException(&visit->type, &visit->value, &visit->traceback);
    if (!is_failure(visit->value))
        return;
    struct inquiry inquiry;
    inquiry_init(&inquiry, SEEN_RAISED, visit->value, visit->traceback);
    inquiry.incident.call = *call;
    inquiry.incident.call.caller = inquiry.incident.stack.unwound;
    stack_add_running(&inquiry.incident.stack);
    if (recognize(&inquiry) && !ledger_is_told(visit->value)) {
        if (inquiry.found.timing >= REPORT_NOW)
            report_now(&inquiry);
        else
            remember(&inquiry);
    }
    inquiry_deinit(&inquiry);
}

/* A test that expects an error and matches its message has not failed. */
static bool shown_to_a_matcher(void)
{
    PyObject *running = PyEval_GetFrame();
    if (!running)
        return false;
    struct frame frame;
    frame_read(running, &frame);
    return frame_is(&frame, "unittest.case", "__exit__") || frame_is(&frame, "_pytest", "match") ||
           frame_is(&frame, "_pytest", "stringify_exception") ||
           frame_is(&frame, "_pytest", "_stringify_exception");
}

/* The failure's own thread may have had no line of the user's, as a pool's has not. */
static void locate_from_traceback(const struct stack *stack, struct capture *capture)
{
    int user = stack_user_frame(stack, 0);
    if (user >= 0 && stack_innermost(stack, "threading", NULL) < 0 &&
        (stack_innermost(stack, "multiprocessing", NULL) >= 0 ||
         stack_innermost(stack, "concurrent", NULL) >= 0))
        frame_state_location(&stack->frames[user], capture);
}

/* Returns whether the exception is a failure of some operation. */
static bool report_shown(struct inquiry *inquiry)
{
    struct incident *incident = &inquiry->incident;
    PyObject *exception = incident->exception;
    bool recognized = recognize(inquiry);
    if (recognized) {
        stack_add_callers(&incident->stack);
        recognized = recognize(inquiry);
    }
    bool internal =
        recognized && incident->stack.unwound > 0 && inquiry->found.entry >= incident->stack.unwound - 1;
    if (internal || shown_to_a_matcher())
        return true;

    struct capture *capture = ledger_take(exception);
    if (!capture && !recognized)
        return false;
    ledger_mark_told(exception);
    ledger_site_shown(inquiry->remembered.site);
    quiet_budget_charge(-inquiry->remembered.stake_ms);
    if (capture)
        locate_from_traceback(&incident->stack, capture);
    else if (!reported_as(exception_origin(exception), inquiry) &&
             !repeats_absorb(inquiry_signature(inquiry)))
        capture = inquiry_examine(inquiry);
    if (capture)
        report(capture);
    return true;
}

static bool consider(PyObject *exception)
{
    ledger_match(exception);
    if (ledger_is_told(exception)) {
        summaries_print();
        return true;
    }
    OWNED PyObject *traceback = PyException_GetTraceback(exception);
    if (!traceback || !is_failure(exception))
        return false;
    struct inquiry inquiry;
    inquiry_init(&inquiry, SEEN_SHOWN, exception, traceback);
    if (ledger_recall(exception, &inquiry.remembered))
        inquiry.incident.call = (struct pickle_call){
            inquiry.remembered.function, .protocol = inquiry.remembered.protocol,
            .caller = inquiry.remembered.caller, .late = true, .distinction = inquiry.remembered.distinction};
    bool settled = report_shown(&inquiry);
    inquiry_deinit(&inquiry);
    return settled;
}

/* `raise ... from` shows the failure in other words, even if it is `from None`. */
static PyObject *reworded_origin(PyObject *exception)
{
    PyObject *origin = exception_origin(exception);
    return origin && builtin_member(exception, "__suppress_context__") == Py_True ? origin : NULL;
}

void incident_shown(PyObject *exception)
{
    for (int i = 0; exception && i < CHAIN_LIMIT && !consider(exception); i++)
        exception = reworded_origin(exception);
}

static void take_over(struct inquiry *inquiry, struct capture *capture)
{
    OWNED PyObject *type = NULL;
    OWNED PyObject *handled = NULL;
    OWNED PyObject *traceback = NULL;
    PyErr_GetExcInfo(&type, &handled, &traceback);
    const struct frame *raiser = &inquiry->incident.stack.frames[0];
    if (recognize(inquiry) && is_kind(handled, TYPE_EXCEPTION) && reported_as(handled, inquiry)) {
        capture_destroy(capture);
        ledger_expect(raiser, NULL);
        return;
    }
    /* Past the budget libtorch has not examined it either, and a load can as well be examined when shown. */
    if (!capture->urgent && !quiet_budget_allows() && inquiry->operation &&
        same_text(inquiry->found.operation, "load")) {
        capture_destroy(capture);
        return;
    }
    int64_t start = now_ms();
    inquiry_add_to(inquiry, capture);
    if (!capture->urgent)
        quiet_budget_charge(now_ms() - start);
    bool urgent = capture->urgent;
    ledger_expect(raiser, urgent ? NULL : capture);
    if (urgent) {
        failure_publish(capture);
        summary_print_later(capture);
    }
}

static bool adopt_with_gil(struct capture *capture)
{
    struct visit visit;
    if (!PyEval_GetFrame() || !visit_begin(&visit))
        return false;
    struct inquiry inquiry;
    inquiry_init(&inquiry, SEEN_NATIVE, NULL, NULL);
    stack_add_running(&inquiry.incident.stack);
    take_over(&inquiry, capture);
    inquiry_deinit(&inquiry);
    visit_end(&visit);
    return true;
}

/* Without the GIL the catcher is not one of PyTorch's bindings, and waiting for it could deadlock. */
static bool adopt(struct capture *capture)
{
    return Py_IsInitialized() && PyGILState_GetThisThreadState() && PyGILState_Check() &&
           adopt_with_gil(capture);
}

static void last_words(bool adopted_is_fatal)
{
    summaries_print_all();
    struct capture *capture = adopted_is_fatal ? ledger_take_expected() : NULL;
    if (capture)
        failure_report(capture);
}

void incidents_start(void)
{
    static const struct interpreter cpython = {.adopt = adopt, .last_words = last_words};
    ledger_start();
    interpreter_register(&cpython);
}
