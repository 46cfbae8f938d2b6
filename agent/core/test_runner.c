#include "agent/core/test_runner.h"

struct test_runner test_runner;
