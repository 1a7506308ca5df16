/* One block fails in each way while the others wait for it, and the next launch works. */
#include "host.h"

static int fail(uint32_t how)
{
    uint32_t words[2] = {0, 0}, *state = words;
    int status = launch("fail", 4, 64, (void *[]){&how, &state});
    CHECK(words[0] == 3 && words[1] == (status == 0));
    return status;
}

int main(void)
{
    for (uint32_t how = 1; how <= 4; how++) {
        report(fail(how));
        CHECK(fail(0) == 0);
    }
    int untouched = 7;
    const int *arguments[] = {&untouched};
    say(1, "%n %hhn %99999999999d %1$s %", arguments);
    printf(" %d\n", untouched);
    return 0;
}
