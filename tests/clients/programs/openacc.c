#include <openacc.h>
#include <stdio.h>

int main(void)
{
    long sum = 0;
#pragma acc parallel loop reduction(+ : sum)
    for (int i = 0; i < 10000; i++)
        sum += acc_on_device(acc_device_nvidia) ? i : 0;
    printf("%ld on the device\n", sum);
}
