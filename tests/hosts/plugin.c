/* A shared library that holds the runtime, and uses all that it keeps for a process or a thread. */
#include "host.h"

void use_runtime(void)
{
    /* A library that stayed loaded would remember. */
    CHECK(*(uint32_t *)ptxaot_module_global(&kernels_module, "calls", NULL) == 0);
    workers();
    say(2, "", NULL);
    CHECK(launch("missing", 1, 1, NULL) != 0);
}
