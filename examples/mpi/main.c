/* Spreads heat over a plate, of which each MPI rank has a strip of rows. Before each step, neighbours exchange
 * the rows at their edges. Kernels work on the host's memory, so MPI sends straight from their arrays. */
#include "heat.ptx.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 301, COLUMNS = 500, PITCH = COLUMNS + 2, STEPS = 100 };

/* Some rows of the plate, with one more above and below: a neighbour's, or the plate's fixed border. */
typedef struct {
    int first, rows;
    float *now, *next;
} Strip;

static void fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static Strip new_strip(int first, int end)
{
    int cells = (end - first + 2) * PITCH;
    Strip strip = {first, end - first, malloc(cells * sizeof(float)), malloc(cells * sizeof(float))};
    if (strip.now == NULL || strip.next == NULL)
        fail("out of memory");
    for (int i = 0; i < cells; i++)
        strip.now[i] = strip.next[i] = (float)((first + i / PITCH) * (i % PITCH) % 101);
    return strip;
}

static void free_strip(Strip *strip)
{
    free(strip->now);
    free(strip->next);
}

static void advance(Strip *strip)
{
    float *done = strip->next;
    strip->next = strip->now;
    strip->now = done;
}

static void exchange_halos(Strip *strip, int above, int below)
{
    float *top = strip->now + PITCH, *bottom = strip->now + strip->rows * PITCH;
    MPI_Sendrecv(top, PITCH, MPI_FLOAT, above, 0, bottom + PITCH, PITCH, MPI_FLOAT, below, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(bottom, PITCH, MPI_FLOAT, below, 0, top - PITCH, PITCH, MPI_FLOAT, above, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static void step_by_kernel(Strip *strip)
{
    ptxaot_dim3 block = {32, 8, 1}, grid = {(COLUMNS + 31) / 32, (strip->rows + 7) / 8, 1};
    if (heat_launch_step(grid, block, 0, strip->rows, COLUMNS, strip->now, strip->next) != PTXAOT_SUCCESS)
        fail(ptxaot_last_error());
    advance(strip);
}

static void step_by_loops(Strip *strip)
{
    const float *now = strip->now;
    for (int row = 1; row <= strip->rows; row++)
        for (int i = row * PITCH + 1; i <= row * PITCH + COLUMNS; i++)
            strip->next[i] = 0.25f * (now[i - PITCH] + now[i + PITCH] + now[i - 1] + now[i + 1]);
    advance(strip);
}

/* Counts the strip's cells that differ from those of the whole plate, computed with no kernel and no MPI. */
static int count_wrong(const Strip *strip)
{
    Strip plate = new_strip(0, ROWS);
    for (int step = 0; step < STEPS; step++)
        step_by_loops(&plate);
    int wrong = 0;
    for (int i = PITCH; i < (strip->rows + 1) * PITCH; i++)
        wrong += strip->now[i] != plate.now[strip->first * PITCH + i];
    free_strip(&plate);
    return wrong;
}

int main(int argc, char **argv)
{
    /* The runtime's workers are threads, which never call MPI. */
    int provided, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > ROWS)
        fail("there are more ranks than rows");

    Strip strip = new_strip(rank * ROWS / ranks, (rank + 1) * ROWS / ranks);
    for (int step = 0; step < STEPS; step++) {
        exchange_halos(&strip, rank > 0 ? rank - 1 : MPI_PROC_NULL, rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL);
        step_by_kernel(&strip);
    }

    int wrong = count_wrong(&strip);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks, %d steps: %d cells differ from the reference\n", ranks, STEPS, wrong);
    free_strip(&strip);
    MPI_Finalize();
    return wrong != 0;
}
