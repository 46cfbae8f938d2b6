#include "tools/store/locked.h"

#include <errno.h>
#include <fcntl.h>

enum { ATTEMPTS = 200, PAUSE_US = 2000 };

struct error *open_locked(const char *path, int *descriptor)
{
    *descriptor = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0666);
    if (*descriptor < 0)
        return error_from_errno("%s", path);
    for (int i = 0; i < ATTEMPTS; i++) {
        struct flock whole = {.l_type = F_WRLCK};
        if (fcntl(*descriptor, F_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES))
            break;
        usleep(PAUSE_US);
    }
    return NULL;
}
