// Runs the parts that the arguments name, or all that a correct program can pass.

#include "support.h"

#include <cstring>

void vectors(), matrices(), factorizations(), light(), order(), refusals(), wild_pointer(), race();

int main(int count, char **arguments) {
    struct {
        const char *name;
        void (*run)();
        bool is_default;
    } parts[] = {
        {"vectors", vectors, true}, {"matrices", matrices, true},   {"factorizations", factorizations, true},
        {"light", light, true},     {"order", order, true},         {"refusals", refusals, true},
        {"race", race, false},      {"wild_pointer", wild_pointer, false},
    };
    OK(cublasCreate(&handle));
    for (auto part : parts) {
        bool is_wanted = count == 1 && part.is_default;
        for (int i = 1; i < count; i++) is_wanted |= !strcmp(arguments[i], part.name);
        if (is_wanted) part.run();
    }
    OK(cublasDestroy(handle));
    puts("passed");
}
