/*
 * Lists the places at which a walk's faults are held, and states them. For the clone only.
 *
 * The fact `suspects[]` starts with the one that raised the host's error. Each has:
 *
 *   kind             refused, name, getattr, non-leaf, scripted, malformed, oversized, chain, changed or
 *                    unexamined
 *   path, within     the steps that can be typed, and any beyond them
 *   type, module     of the object; with `within`, `container` is the type of the one at `path`
 *   holder           {path, type, module}
 *   owner            {path, type, attribute, users}: the object in whose attribute the holder lies
 *   alias            {name, path}: a variable of the user's on the path, if the root has no name
 *   match            "exact" or "type" if its error is like the host's; "certain" if the frames show it
 *   hindrance, link, length   as in graph.h
 *
 * and whichever of these apply (evidence.c); `users` says that the code is the user's own:
 *
 *   named            {what, name, module, lookup, found, metaclass, bound_to, wrapper, users, file, line}
 *   raised           {type, function, users, file, line}
 *   getattr          {raises, of_module, file, line}    generator   {name, file, line}
 *   method           {path, name, owner}           captured    {by, name, file, line}
 *   model            {path, type}
 *   parametrized[]   {name, by}
 *   recomputed       {by, path, name}
 *   file_name, module_name, grad_fn
 */
#ifndef AGENT_PYTHON_PICKLE_SUSPECTS_H
#define AGENT_PYTHON_PICKLE_SUSPECTS_H

#include "agent/python/pickle/rules.h"
#include "agent/python/pickle/trail.h"
#include "agent/python/stack.h"

enum match { MATCH_NONE, MATCH_TYPE, MATCH_EXACT, MATCH_CERTAIN };

struct suspect {
    const struct fault *fault;
    struct trail trail;
    size_t holder;
    enum match match;
};

struct suspects {
    struct suspect *items;
    size_t count, left_out;
};

/* How well the best of the faults so far accounts for the host's error. */
enum match best_match(const struct walk *walk);

struct suspects suspects_list(struct walk *walk);

/* Paths start at step `start`, which all trails share. Aliases come from `stack`, if given, from `outside`
 * on. */
void suspects_state(const struct suspects *suspects, size_t start, const struct stack *stack, int outside,
                    struct capture *capture);

void state_evidence(const struct suspect *suspect, size_t start, struct capture *capture);

#endif
