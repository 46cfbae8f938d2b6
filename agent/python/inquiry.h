/*
 * Turns one recognized failure into an examined capture. Called in the host, during a visit.
 */
#ifndef AGENT_PYTHON_INQUIRY_H
#define AGENT_PYTHON_INQUIRY_H

#include "agent/python/ledger.h"

struct inquiry {
    struct incident incident;
    const struct operation *operation;
    struct recognition found;
    struct remembered_call remembered;
};

void inquiry_init(struct inquiry *inquiry, enum sighting seen, PyObject *exception, PyObject *traceback);
void inquiry_deinit(struct inquiry *inquiry);

/* Offers the incident to the operations. False if none takes it. */
bool inquiry_recognize(struct inquiry *inquiry);

uint64_t inquiry_signature(const struct inquiry *inquiry);

/* The caller owns the capture, which is NULL if there is no memory. */
struct capture *inquiry_examine(struct inquiry *inquiry);

/* Adds Python's facts to a native failure's. `operation` may be NULL. */
void inquiry_add_to(struct inquiry *inquiry, struct capture *capture);

/* Leaves examining and reporting to a clone and a thread. False if they cannot be had. */
bool inquiry_report_in_background(struct inquiry *inquiry);

/* States the versions of Python, PyTorch and NumPy in `environment`. */
void state_versions(struct capture *capture);

#endif
