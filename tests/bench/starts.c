/* starts ROUNDS PRELOAD PRELOAD: starts /bin/true under each of the two, and prints each round's times. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double time_start(const char *preload)
{
    char setting[4096];
    snprintf(setting, sizeof setting, "LD_PRELOAD=%s", preload);
    double start = seconds();
    pid_t child;
    if (posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, (char *[]){setting, NULL}) !=
        0)
        exit(1);
    waitpid(child, NULL, 0);
    return seconds() - start;
}

int main(int argc, char **argv)
{
    for (long rounds = argc == 4 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--) {
        /* Whichever goes first is a little slower, so they take turns. */
        double times[2] = {0};
        for (long turn = rounds; turn < rounds + 2; turn++)
            times[turn % 2] = time_start(argv[2 + turn % 2]);
        printf("%.9f %.9f\n", times[0], times[1]);
    }
    return 0;
}
