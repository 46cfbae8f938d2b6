/*
 * Keeps failures cheap when they come in thousands. Thread-safe and signal-safe.
 *
 * A signature hashes what is cheap to know: the call site, the error's text, the object's address.
 * Equal signatures do not prove equal failures, so a signature is trusted only after it has led to the
 * same fingerprint three times running, and is examined again whenever its count doubles.
 */
#ifndef AGENT_CORE_REPEATS_H
#define AGENT_CORE_REPEATS_H

#include "agent/core/facts.h"

/* True if the failure has been counted in an earlier report and needs nothing more. */
bool repeats_absorb(uint64_t signature);

/*
 * Examining a failure that the program may yet handle quietly is a bet. Such bets get half a second
 * plus 1% of the time since the first: ask before one, and charge what it took.
 */
bool quiet_budget_allows(void);
void quiet_budget_charge(int64_t milliseconds);

/* For core/failure.c: states what the reporter needs to find an earlier report, and keeps its receipt. */
void repeats_state(struct capture *capture);
void repeats_record(uint64_t signature, const char *fingerprint, const char *path);

#endif
