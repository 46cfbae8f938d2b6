// A plugin that handles a full disk on a stack of its own making, which no unwinder can follow to its end.
#include <cerrno>
#include <cstdio>
#include <ucontext.h>

static ucontext_t outside, fiber;

static void work()
{
    // The word after the saved frame pointer is the return address.
    static_cast<long *>(__builtin_frame_address(0))[1] = 0xdead;
    try {
        errno = ENOSPC;
        throw 1;
    } catch (int) {
        std::puts("caught");
    }
    setcontext(&outside);
}

extern "C" int run(const char *)
{
    static char stack[256 << 10];
    getcontext(&fiber);
    fiber.uc_stack = {stack, 0, sizeof stack};
    makecontext(&fiber, work, 0);
    return swapcontext(&outside, &fiber);
}
