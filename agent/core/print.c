#include "agent/core/print.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "agent/core/agent.h"
#include "agent/core/kernel.h"
#include "agent/core/test_runner.h"

/* How long a pipe that nobody empties may hold the host up. */
enum { PATIENCE_MS = 2000 };

static long write_patiently(int descriptor, const char *text, size_t size)
{
    int64_t deadline = now_ms() + PATIENCE_MS;
    for (int64_t left; size && (left = deadline - now_ms()) > 0;) {
        if (KERNEL(SYS_poll, (&(struct pollfd){descriptor, POLLOUT, 0}), 1, left) <= 0)
            continue;
        long count = KERNEL(SYS_write, descriptor, text, size < PIPE_BUF ? size : PIPE_BUF);
        if (count < 0 && count != -EAGAIN)
            return count;
        text += count > 0 ? count : 0;
        size -= count > 0 ? count : 0;
    }
    return 0;
}

void print_to_stderr(const char *text)
{
    int descriptor = *text && test_runner.uncaptured_stderr ? test_runner.uncaptured_stderr() : 2;
    /* An inherited stream is never close-on-exec: this one was closed, and a file has taken its number. */
    if (descriptor == 2 && KERNEL(SYS_fcntl, 2, F_GETFD) != 0)
        return;
    uint64_t mask = signals_block_all();
    long error = write_patiently(descriptor, text, strlen(text));
    if (error == -EPIPE || error == -EFBIG)
        signal_take(error == -EPIPE ? SIGPIPE : SIGXFSZ, 0);
    signals_restore(mask);
}
