/*
 * States a walk's suspects. For the clone only.
 *
 * The fact `suspects[]` starts with the one that raised the host's error. Each has:
 *
 *   kind             refused, name, getattr, non-leaf, scripted, malformed, oversized, chain, changed or
 *                    unexamined
 *   path, within     the steps that can be typed, and any beyond them
 *   type, module     of the object, and `users`;
 *                    with `within`, `container` is the type of the one at `path`
 *   holder           {path, type, module, users}
 *   owner            {path, type, attribute, users}: the object in whose attribute the holder lies
 *   alias            {name, path}: a variable of the user's on the path, if the root has no name
 *   match            "exact" or "type" if its error is like the host's; "certain" if the frames show it
 *   hindrance, link, length   as in graph.h
 *
 * and whichever of these apply (evidence.c); `users` says that the code is the user's own:
 *
 *   named            {what, name, module, lookup, found, metaclass, bound_to, wrapper, users, file, line}
 *   raised           {type, function, users, file, line}
 *   getattr          {method, raises, slotted, of_module, file, line}; no `raises` if it answers falsely
 *   generator        {name, file, line}
 *   method           {path, name, owner}
 *   captured         {by, name, file, line}
 *   model            {path, type}
 *   parametrized[]   {name, by}
 *   recomputed       {by, path, name}
 *   file_name, module_name, layout, grad_fn, converted_parameter
 */
#ifndef AGENT_PYTHON_PICKLE_STATEMENT_H
#define AGENT_PYTHON_PICKLE_STATEMENT_H

#include "agent/python/pickle/suspects.h"

/*
 * Paths start at step `start`, which all trails share. If `stack` is given, aliases come from its frames,
 * from `outside` on.
 */
void state_suspects(const struct suspects *suspects, size_t start, const struct stack *stack, int outside,
                    struct capture *capture);

/* Parts of that, in files of their own. */
void state_evidence(const struct suspect *suspect, size_t start, struct capture *capture);
void state_name(PyObject *named, PyObject *object, struct capture *capture);

/* States the `file` and `line` at which a code object, which may be NULL, begins. */
void state_definition(PyObject *code, struct capture *capture);

#endif
