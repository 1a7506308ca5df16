/* Forks 200 children, which each print a line from a kernel, while other threads launch and print. */
#include "host.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int is_done;

static void *keep_printing(void *line)
{
    while (!is_done)
        say(4, line, NULL);
    return NULL;
}

int main(void)
{
    pthread_t printers[2];
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&printers[i], NULL, keep_printing, "parent\n") == 0);
    for (int i = 0, status; i < 200; i++) {
        pid_t child = fork();
        if (child == 0) {
            /* A child that hangs must not outlive the test. */
            alarm(120);
            say(1, "child\n", NULL);
            exit(workers() == 3 ? 0 : 1);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    is_done = 1;
    for (int i = 0; i < 2; i++)
        pthread_join(printers[i], NULL);
    return 0;
}
