/* Prints which version of level.ptx runs, or why none can. */
#include "host.h"

int main(void)
{
    float x = 1 + 0x1p-13f, *cell = &x;
    int status = launch("square_less_one", 1, 1, (void *[]){&cell});
    if (status != 0)
        report(status);
    else
        puts(x == 0x1p-12f ? "v2" : x == 0x1p-12f + 0x1p-26f ? "v3" : "wrong");
    return 0;
}
