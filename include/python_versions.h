/*
 * The CPython releases whose layouts the agent knows. It stays out of any other, and `serialdiag doctor`
 * says so. Run the tests on a new release before raising the limit.
 */
#ifndef SERIALDIAG_PYTHON_VERSIONS_H
#define SERIALDIAG_PYTHON_VERSIONS_H

enum { PYTHON_MAJOR = 3, PYTHON_OLDEST_MINOR = 6, PYTHON_NEWEST_MINOR = 15 };

#endif
