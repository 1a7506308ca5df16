// Stands in for cuDNN and CUPTI, as they behave without NVIDIA's driver.
#include <stdlib.h>

int cudnnCreate(void **handle) { return 1001; }
int cudnnGetVersion(void) { return 91000; }
int cuptiSubscribe(void) { abort(); }
int cuptiGetDeviceId(void) { abort(); }
int cuptiGetResultString(void) { abort(); }

// Not one of CUPTI's names.
int cupti_calls = 7;
