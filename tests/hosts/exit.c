/* Launches while the process exits. With an argument, another thread is then in a kernel that never ends. */
#include "host.h"
#include <pthread.h>
#include <sched.h>

/* The chosen block waits for a count that the others have gone past. */
static volatile uint32_t words[2] = {100, 0};

static void *launch_for_ever(void *state)
{
    uint32_t how = 0;
    launch("fail", 3, 1, (void *[]){&how, &state});
    abort();
}

static void launch_last(void)
{
    say(3, "bye\n", NULL);
}

int main(int argc, char **argv)
{
    (void)argv;
    atexit(launch_last);
    workers();
    if (argc > 1) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, launch_for_ever, (void *)words) == 0);
        while (words[0] != 102)
            sched_yield();
    }
    return 0;
}
