#include "scale.h"

#include <cstdio>

int main() {
    std::vector<float> values(1000, 1.5f);
    const char *where = scale(values, 4);
    std::printf("%g, %s\n", values.back(), where);
}
