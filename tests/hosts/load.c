/* Makes 100,000 launches from 8 threads, and checks that the process does not grow with them. */
#include "host.h"
#include "usage.h"
#include <pthread.h>

enum { HOSTS = 8, WARM_UP = 200, LAUNCHES = 100000 };

static pthread_barrier_t turn;

/* Stands still while the main thread counts. */
static void pause_for_count(void)
{
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
}

static void launch_many(int count)
{
    for (int i = 0; i < count; i++) {
        workers();
        CHECK(i % 4 != 0 || launch("bounded", 1, 65, NULL) == PTXAOT_ERROR_INVALID_CONFIGURATION);
    }
    pause_for_count();
}

static void *host(void *unused)
{
    launch_many(WARM_UP);
    launch_many(LAUNCHES / HOSTS);
    return unused;
}

int main(void)
{
    pthread_t hosts[HOSTS];
    long heap[2], mapped[2], running[2];
    /* Else a worker's first allocation would map an arena, whenever that came. */
    mallopt(M_ARENA_MAX, 1);
    pthread_barrier_init(&turn, NULL, HOSTS + 1);
    for (int i = 0; i < HOSTS; i++)
        CHECK(pthread_create(&hosts[i], NULL, host, NULL) == 0);
    for (int i = 0; i < 2; i++) {
        pthread_barrier_wait(&turn);
        heap[i] = heap_bytes(), mapped[i] = mapped_bytes(), running[i] = threads();
        pthread_barrier_wait(&turn);
    }
    for (int i = 0; i < HOSTS; i++)
        pthread_join(hosts[i], NULL);
    fprintf(stderr, "growth: heap %ld, mappings %ld\n", heap[1] - heap[0], mapped[1] - mapped[0]);
    /* Each thread may add one workspace. The least that a launch could leak is 32 bytes. */
    CHECK(heap[1] - heap[0] < 16 * LAUNCHES && mapped[1] - mapped[0] < 24 * LAUNCHES);
    CHECK(running[1] == running[0]);
    CHECK(*(uint32_t *)ptxaot_module_global(&kernels_module, "calls", NULL) == 40 * (HOSTS * WARM_UP + LAUNCHES));
    return 0;
}
